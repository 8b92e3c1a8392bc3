package record

import "slices"

// HaltedFor reports whether the run is halted for one of the reasons.
func (s *State) HaltedFor(reasons ...HaltReason) bool {
	return s.Halt != nil && slices.Contains(reasons, s.Halt.Reason)
}

// HaltWith halts the run, in place of any earlier halt. A nil halt changes nothing.
func (s *State) HaltWith(h *Halt) {
	if h != nil {
		s.Halt = h
	}
}

// LiftHalt lets the run go on with what is left of its allowance.
func (s *State) LiftHalt() { s.Halt = nil }

// Resume is LiftHalt for a run that has new work, so that the stories that were blocked before do not stop it again.
func (s *State) Resume() { s.Halt, s.Health.BlockedInARow = nil, 0 }

// Unfinish takes back the run's finish, so that it has to pass a clean checkout again.
func (s *State) Unfinish() { s.Finish = nil }

// renew is a retry's effect on the run as a whole.
func (s *State) renew() {
	if s.HaltedFor(HaltRedGates) {
		s.Baseline.AllowRed = true
	}
	if s.Halt != nil {
		s.Unfinish()
	}
	// A run that is going on still has its worker.
	s.Health = Health{Working: s.Health.Working && s.Halt == nil, StoriesSinceNotes: s.Health.StoriesSinceNotes}
	s.Allowance = Allowance{BudgetUSD: s.Allowance.BudgetUSD, MaxRounds: s.Allowance.MaxRounds}
	s.LiftHalt()
	s.Discussion.Release()
}

// Looping reports whether the run repeats a RALPH.md package that has rounds to go.
func (s *State) Looping() bool { return s.Loop != nil && !s.Loop.Ended }

// StartLoop makes the run repeat the RALPH.md package in dir. Unless afresh is set, an earlier loop goes on instead.
func (s *State) StartLoop(dir string, args map[string]string, afresh bool) {
	if afresh || s.Loop == nil {
		s.Loop = &Loop{Dir: dir, Args: args}
	}
	s.Loop.Ended, s.Loop.Idle = false, 0
	s.Unfinish()
}

// EndLoop lets no further round of a RALPH.md package start.
func (s *State) EndLoop() {
	if s.Loop != nil {
		s.Loop.Ended = true
	}
}

// Charge adds what a story's sessions cost to the story, the run and the allowance.
func (r *Record) Charge(id string, spend Spend) {
	r.State.Spend.Add(spend)
	r.State.Allowance.Use(spend.USD)
	if r.PRD.Story(id) != nil {
		r.Edit(id).Spend.Add(spend)
	}
}

// CatchUpSpend raises the run's spend to a total that was written down elsewhere, and reports whether it was behind.
// It is when a worker was killed during a session.
func (r *Record) CatchUpSpend(totalUSD float64) bool {
	const rounding = 0.0005
	lost := totalUSD - r.State.Spend.USD
	if lost > rounding {
		r.State.Spend.USD += lost
		r.State.Allowance.Use(lost)
	}
	return lost > rounding
}

// Use counts money against the budget.
func (a *Allowance) Use(usd float64) { a.USD += usd }

// CountSession counts an implementing session against max_iterations.
func (a *Allowance) CountSession() { a.Iterations++ }

// RefundSession takes back the count of a session that never got to work.
func (a *Allowance) RefundSession() { a.Iterations = max(0, a.Iterations-1) }

// SetLimits notes the limits that are in force.
func (a *Allowance) SetLimits(budgetUSD float64, maxRounds int) {
	a.BudgetUSD, a.MaxRounds = budgetUSD, maxRounds
}

// SetWorking notes whether a worker drives the run.
func (h *Health) SetWorking(working bool) { h.Working = working }

// CountCrash notes that a worker died or failed on the run.
func (h *Health) CountCrash() { h.Crashes++ }

// ResetCrashes notes that the run has got further since the last crash.
func (h *Health) ResetCrashes() { h.Crashes = 0 }

// CountOutage notes that the model's provider, or the disk, failed the run.
func (h *Health) CountOutage() { h.Outages++ }

// SetStoriesSinceNotes notes how many stories have changed code since one last added to AGENTS.md.
func (h *Health) SetStoriesSinceNotes(n int) { h.StoriesSinceNotes = n }

// ChargeTester is Charge for the independent tester's sessions, whose cost is also kept apart.
func (r *Record) ChargeTester(id string, spend Spend) {
	if r.Charge(id, spend); r.PRD.Story(id) != nil {
		r.Edit(id).TesterSpend.Add(spend)
	}
}
