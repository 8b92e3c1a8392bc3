package runview

import (
	"slices"
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

// Attempt is one try at a story or, with no Story, a stretch of work on the run as a whole.
type Attempt struct {
	Story   string    `json:"story,omitempty"`
	Number  int       `json:"attempt,omitempty"`
	Worker  string    `json:"worker"`
	Started time.Time `json:"started"`
	Steps   []*Step   `json:"steps,omitempty"`
	// Outcome is passed, failed, rejected, unconfirmed or blocked; for the run as a whole, the state that it entered.
	// It is empty until there is one, and Detail explains it.
	Outcome  string   `json:"outcome,omitempty"`
	Detail   string   `json:"detail,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Output is what explains a failure, such as the guards' objections.
	Output string `json:"output,omitempty"`
}

// RedGates returns the attempt's gates that failed, if only at first.
func (a *Attempt) RedGates() (red []record.Gate) {
	for _, s := range a.Steps {
		for _, g := range s.Gates {
			if g.Flaky || !g.Passed {
				red = append(red, g)
			}
		}
	}
	return red
}

// Step is a part of an attempt.
type Step struct {
	Name    event.Step    `json:"name"`
	Status  StepStatus    `json:"status"`
	Started time.Time     `json:"started"`
	Seconds float64       `json:"seconds"`
	Spend   record.Spend  `json:"spend,omitzero"`
	Gates   []record.Gate `json:"gates,omitempty"`
}

// StepStatus is how a step stands.
type StepStatus string

// The statuses of a step.
const (
	Active      StepStatus = "active"
	Ended       StepStatus = "ended"
	Failed      StepStatus = "failed"
	Interrupted StepStatus = "interrupted"
)

var outcomes = map[event.Kind]string{
	event.StoryPassed: "passed", event.AttemptFailed: "failed", event.BugFiled: "rejected", event.Replied: "replied",
	event.StoryUnconfirmed: "unconfirmed", event.StoryBlocked: "blocked",
}

// folder turns entries into attempts. Stories may interleave, and the oldest entries may be missing.
type folder struct {
	attempts []*Attempt
	// open holds each story's attempt that has no outcome yet; the key of the run as a whole is "".
	open   map[string]*Attempt
	worker string
}

func fold(entries []entry) []*Attempt {
	f := folder{attempts: []*Attempt{}, open: map[string]*Attempt{}}
	for _, e := range entries {
		switch e.Kind {
		case event.StepStarted:
			f.start(e)
		case event.SessionEnded, event.GateEnded:
			f.report(e)
		case event.Warning:
			f.warn(e)
		case stateChanged:
			f.change(e)
		default:
			f.conclude(e)
		}
	}
	return f.attempts
}

func (f *folder) begin(e entry) *Attempt {
	a := &Attempt{Story: e.Story, Number: e.Attempt, Worker: e.Worker, Started: e.At}
	f.attempts, f.open[e.Story] = append(f.attempts, a), a
	return a
}

func (f *folder) current(e entry) *Attempt {
	if a := f.open[e.Story]; a != nil {
		return a
	}
	return f.begin(e)
}

// last returns the attempt's latest step, or nil.
func (a *Attempt) last() *Step {
	if a == nil || len(a.Steps) == 0 {
		return nil
	}
	return a.Steps[len(a.Steps)-1]
}

// named returns the attempt's latest step of that name, or else its latest.
func (a *Attempt) named(name event.Step) *Step {
	for i := 1; a != nil && i <= len(a.Steps); i++ {
		if s := a.Steps[len(a.Steps)-i]; s.Name == name {
			return s
		}
	}
	return a.last()
}

// end ends the steps in progress.
func (a *Attempt) end(status StepStatus, at time.Time) {
	if a != nil {
		for _, s := range a.Steps {
			s.end(status, at)
		}
	}
}

// end ends a step that is in progress. When an interrupted one stopped is not known.
func (s *Step) end(status StepStatus, at time.Time) {
	if s.Status == Active {
		if s.Status = status; status != Interrupted {
			s.Seconds = at.Sub(s.Started).Seconds()
		}
	}
}

func (f *folder) endAll(status StepStatus, at time.Time) {
	for _, a := range f.open {
		a.end(status, at)
	}
}

func (f *folder) start(e entry) {
	if worker := e.Worker + e.Process; worker != f.worker {
		f.endAll(Interrupted, e.At)
		f.worker = worker
		clear(f.open)
	}
	if e.Story != "" {
		f.open[""].end(Ended, e.At)
		delete(f.open, "")
	}
	if e.Step == event.Session {
		f.open[e.Story].end(Interrupted, e.At)
		f.begin(e)
	}
	a := f.current(e)
	// The tester works beside the review.
	if e.Step != event.Acceptance {
		a.end(Ended, e.At)
	}
	a.Steps = append(a.Steps, &Step{Name: e.Step, Status: Active, Started: e.At})
}

func (f *folder) report(e entry) {
	a := f.open[e.Story]
	s := a.last()
	switch {
	case s == nil:
	case e.Gate != nil:
		s.Gates, s.Seconds = append(s.Gates, *e.Gate), e.At.Sub(s.Started).Seconds()
		if e.Gate.Blocking && !e.Gate.Passed {
			s.Status = Failed
		}
	default:
		s = a.named(e.Step)
		s.Spend.Add(e.Spend)
		s.Seconds = e.At.Sub(s.Started).Seconds()
		if s.end(Ended, e.At); e.CutShort {
			s.Status = Interrupted
		}
	}
}

func (f *folder) warn(e entry) {
	a := f.open[e.Story]
	if last := len(f.attempts) - 1; a == nil && last >= 0 && f.attempts[last].Story == e.Story {
		a = f.attempts[last]
	} else if a == nil {
		a = f.begin(e)
	}
	a.Warnings = append(a.Warnings, e.Text)
}

func (f *folder) change(e entry) {
	switch e.State {
	case record.Done:
		f.endAll(Ended, e.At)
	case record.Parked, record.Blocked:
		// These halts follow from a step of the whole run that got to its end.
		if slices.Contains([]record.HaltReason{record.HaltUnconfirmed, record.HaltBlocked, record.HaltProposal, record.HaltRedGates}, e.Reason) {
			f.open[""].end(Ended, e.At)
		}
		f.endAll(Interrupted, e.At)
	}
	f.open[""].end(Ended, e.At)
	a := f.begin(e)
	a.Outcome, a.Detail = string(e.State), e.Text
	delete(f.open, "")
}

func (f *folder) conclude(e entry) {
	outcome, known := outcomes[e.Kind]
	if !known {
		return
	}
	a := f.current(e)
	a.Outcome, a.Detail, a.Output = outcome, e.Text, e.Output
	a.end(Ended, e.At)
	for _, name := range e.RejectedBy {
		if s := a.named(name); s != nil {
			s.Status = Failed
		}
	}
	failed := e.Kind == event.AttemptFailed || e.Kind == event.BugFiled || e.Kind == event.StoryBlocked
	if s := a.last(); s != nil && failed && len(e.RejectedBy) == 0 {
		if s.Name == event.Acceptance && e.Step != event.Acceptance {
			s = a.named(event.Review)
		}
		s.Status = Failed
	}
	delete(f.open, e.Story)
}
