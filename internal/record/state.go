package record

import (
	"time"

	"ralph/internal/prd"
)

// Version is the format of state.json that this release writes.
const Version = 2

// State is everything about a run that is not a story's text or status.
type State struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
	// Request is nil in a local run.
	Request *Request `json:"request,omitempty"`
	Branch  Branch   `json:"branch"`
	// Halt is why the run does not go on; nil while it runs and once it is finished.
	Halt *Halt `json:"halt,omitempty"`
	// Finish is set once every story has passed and the gates have passed on a clean checkout.
	Finish  *Finish           `json:"finish,omitempty"`
	Stories map[string]*Story `json:"stories"`
	// Spend and Seconds cover the whole run; Allowance covers the part since the last retry.
	Spend     Spend     `json:"spend"`
	Seconds   float64   `json:"seconds"`
	Allowance Allowance `json:"allowance"`
	Baseline  Baseline  `json:"baseline"`
	Health    Health    `json:"health"`
	// Hint is writers' advice for every story.
	Hint string `json:"hint,omitempty"`
	// Loop is set when the run repeats a RALPH.md package in place of stories.
	Loop *Loop `json:"loop,omitempty"`
	// Discussion is what has been said on the pull request and belongs to no story.
	Discussion Discussion `json:"discussion,omitzero"`
	CI         CI         `json:"ci,omitzero"`
	// Warnings are about the PRD and ralph.json.
	Warnings []string `json:"warnings,omitempty"`
	// RefusedHosts are those that the allowlist still lacks.
	RefusedHosts RefusedHosts `json:"refused_hosts,omitempty"`
}

// Request is who asked for a run on GitHub, and what has been answered.
type Request struct {
	Issue      int       `json:"issue"`
	Title      string    `json:"title"`
	Requester  string    `json:"requester"`
	LabelEvent int64     `json:"label_event,omitempty"`
	LabelledAt time.Time `json:"labelled_at"`
	// Body is the text that a writer vouched for.
	Body string `json:"body"`
	// Base is the branch that the stories ask for, if any.
	Base string `json:"base,omitempty"`
	// Source is the path of the stories in the repository, when the issue only points at them.
	Source string `json:"source,omitempty"`
	// View is how Source is read.
	View prd.View `json:"view,omitzero"`
	// Unread and Update ask the next worker to read Source, and to merge the base branch in.
	Unread      bool `json:"unread,omitempty"`
	Update      bool `json:"update,omitempty"`
	PullRequest int  `json:"pull_request,omitempty"`
	// Handled names the commands, reviews and CI failures that have had their effect.
	Handled []string `json:"handled,omitempty"`
	// Planning asks for a proposal or a check of the stories; Proposal is the answer.
	Planning *Planning `json:"planning,omitempty"`
	Proposal *Proposal `json:"proposal,omitempty"`
	// Unlisted asks the next worker to look for the issues that this one lists. Epic is set if there are any.
	Unlisted bool  `json:"unlisted,omitempty"`
	Epic     *Epic `json:"epic,omitempty"`
	// Withheld has a sentence for each comment or attachment of the issue that sessions do not get.
	Withheld []string     `json:"withheld,omitempty"`
	Edit     *Edit        `json:"edit,omitempty"`
	Earlier  []EarlierRun `json:"earlier,omitempty"`
}

// Planning is a request for a read-only session that has not run yet.
type Planning struct {
	// Check asks what each story leaves open, in place of a proposal.
	Check bool `json:"check,omitempty"`
	// Comment is the command that asked for the check, of the stories in PRD or at Source.
	Comment int64    `json:"comment,omitempty"`
	PRD     string   `json:"prd,omitempty"`
	Source  string   `json:"source,omitempty"`
	View    prd.View `json:"view,omitzero"`
	// Answers are what writers added to the issue's text.
	Answers []string `json:"answers,omitempty"`
	// USD is what the request's sessions have cost so far.
	USD float64 `json:"usd,omitempty"`
}

// Proposal is a planning session's answer: questions, or a PRD to approve.
type Proposal struct {
	Questions []string `json:"questions,omitempty"`
	// PRD is canonical JSON, exactly as it was shown.
	PRD        string    `json:"prd,omitempty"`
	Answers    []string  `json:"answers,omitempty"`
	At         time.Time `json:"at"`
	ApprovedBy string    `json:"approved_by,omitempty"`
	// Assumptions are what the planner took for granted.
	Assumptions []string `json:"assumptions,omitempty"`
}

// AutoApproved stands in ApprovedBy for a proposal that no person has approved. No login has a dot.
const AutoApproved = "plan.auto_approve"

// Branch is where the work goes.
type Branch struct {
	Name string `json:"name,omitempty"`
	Base string `json:"base,omitempty"`
	// Start is the newest commit of the base that the branch holds.
	Start string `json:"start,omitempty"`
	// Retargeted is set from a change of Base until a worker has followed it.
	Retargeted bool `json:"retargeted,omitempty"`
	// Head is the last commit that Ralph put on the branch or gated.
	Head string `json:"head,omitempty"`
}

// Allowance is what has been used of the limits that a retry renews.
type Allowance struct {
	Iterations int     `json:"iterations"`
	USD        float64 `json:"usd"`
	// BudgetUSD and MaxRounds are the limits that were last in force, for jobs that have no ralph.json at hand.
	BudgetUSD float64 `json:"budget_usd,omitempty"`
	MaxRounds int     `json:"max_rounds,omitempty"`
	// FinalRounds and CIRounds count the BUG stories filed for a red clean checkout and for red CI.
	FinalRounds int `json:"final_rounds,omitempty"`
	CIRounds    int `json:"ci_rounds,omitempty"`
	// BotRounds counts the times that trusted bots' comments were taken up.
	BotRounds int `json:"bot_rounds,omitempty"`
}

// Health counts the signs that a run is getting nowhere.
type Health struct {
	// Working is set while a worker drives the run, so finding it set means that one died.
	Working       bool `json:"working,omitempty"`
	Crashes       int  `json:"crashes,omitempty"`
	BlockedInARow int  `json:"blocked_in_a_row,omitempty"`
	// Outages counts the times in a row that the model's provider, or the disk, failed the run.
	Outages int `json:"outages,omitempty"`
	// StoriesSinceNotes counts the stories since one last added to AGENTS.md.
	StoriesSinceNotes int `json:"untaught,omitempty"`
}

// Loop is the state of a RALPH.md run.
type Loop struct {
	Dir    string            `json:"dir"`
	Args   map[string]string `json:"args,omitempty"`
	Rounds int               `json:"rounds"`
	// Idle counts the rounds in a row that changed nothing.
	Idle  int  `json:"idle,omitempty"`
	Ended bool `json:"ended,omitempty"`
}

// Spend is what sessions cost.
type Spend struct {
	USD      float64 `json:"usd"`
	Sessions int     `json:"sessions"`
	// Unpriced counts the sessions whose cost is unknown, and so is not in USD.
	Unpriced int `json:"unpriced,omitempty"`
	// Estimated counts the sessions whose cost in USD used a cautious price.
	Estimated    int   `json:"estimated,omitempty"`
	InputTokens  int64 `json:"input_tokens,omitempty"`
	CachedTokens int64 `json:"cached_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
}

// Add adds other to s.
func (s *Spend) Add(other Spend) {
	s.USD += other.USD
	s.Sessions += other.Sessions
	s.Unpriced += other.Unpriced
	s.Estimated += other.Estimated
	s.InputTokens += other.InputTokens
	s.CachedTokens += other.CachedTokens
	s.OutputTokens += other.OutputTokens
}

// HaltReason is why a run does not go on.
type HaltReason string

// The reasons to halt.
const (
	HaltStopped     HaltReason = "stopped"
	HaltUnlabelled  HaltReason = "unlabelled"
	HaltClosed      HaltReason = "closed"
	HaltMerged      HaltReason = "merged"
	HaltInvalidPRD  HaltReason = "invalid_prd"
	HaltEdited      HaltReason = "edited"
	HaltPreflight   HaltReason = "preflight"
	HaltRedGates    HaltReason = "red_gates"
	HaltBudget      HaltReason = "budget"
	HaltIterations  HaltReason = "iterations"
	HaltDailyBudget HaltReason = "daily_budget"
	HaltUsageLimit  HaltReason = "usage_limit"
	HaltAccount     HaltReason = "account"
	HaltDisk        HaltReason = "disk"
	HaltBlocked     HaltReason = "blocked"
	HaltUnconfirmed HaltReason = "unconfirmed"
	HaltChecks      HaltReason = "checks"
	HaltCrashes     HaltReason = "crashes"
	HaltFault       HaltReason = "fault"
	HaltProposal    HaltReason = "proposal"
)

// Halt says why a run does not go on, and what to do about it.
type Halt struct {
	Reason HaltReason `json:"reason"`
	// Message is plain text with the cause and any remedy other than a retry; it may hold `code` and users' words.
	Message string `json:"message"`
	// Output is a command's output or a list of errors, to be shown verbatim.
	Output string    `json:"output,omitempty"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at"`
	// Until is set when the run is parked and resumes by itself.
	Until time.Time `json:"until,omitzero"`
	// Provider is the model's provider that the run waits for, if it does. Credit tells an account that is out of
	// credit from one whose login is refused.
	Provider string `json:"provider,omitempty"`
	Credit   bool   `json:"credit,omitempty"`
	// Follows is set when another run met the provider's fault first, and tells people of it.
	Follows bool `json:"follows,omitempty"`
}

// NeedsPerson reports whether waiting is not enough. A run may need its operator, and still try again by itself.
func (h *Halt) NeedsPerson() bool {
	return h.Until.IsZero() || h.Reason == HaltDisk || h.Reason == HaltAccount && !h.Credit
}

// Finish is the evidence for a finished run as a whole.
type Finish struct {
	Head string    `json:"head"`
	At   time.Time `json:"at"`
	// Gates ran on a clean checkout of Head; empty when the project has none.
	Gates   []Gate  `json:"gates,omitempty"`
	Reading Reading `json:"reading"`
	// Notes and Unrun are about the branch's whole change: the base's tests on Head, signs of unfinished work, and the
	// lines that no test runs.
	Notes []Note `json:"notes,omitempty"`
	Unrun []Hunk `json:"unrun,omitempty"`
}

// Reading is where a person should look first.
type Reading struct {
	Hunks []Hunk `json:"hunks,omitempty"`
	// LockFiles, Generated and Moves count the changed files that are left out of Hunks.
	LockFiles int `json:"lock_files,omitempty"`
	Generated int `json:"generated,omitempty"`
	Moves     int `json:"moves,omitempty"`
	// Of Candidates source hunks, Tried were broken on purpose and Noticed made a gate fail.
	Candidates int `json:"candidates"`
	Tried      int `json:"tried"`
	Noticed    int `json:"noticed"`
	// Skipped says why no hunk was tried.
	Skipped string `json:"skipped,omitempty"`
}

// Hunk is a run of changed lines at the head, and why it deserves a look.
type Hunk struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	EndLine int    `json:"end_line"`
	Reason  string `json:"reason"`
	// Unnoticed is set when the gates stayed green with the hunk broken.
	Unnoticed bool `json:"unnoticed,omitempty"`
}
