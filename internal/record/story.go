package record

import (
	"fmt"
	"time"

	"ralph/internal/prd"
	"ralph/internal/prd/criterion"
	"ralph/internal/text/escape"
)

// Origin is what made Ralph add a story; it is empty for the PRD's own.
type Origin string

// The origins of a story.
const (
	FromReview   Origin = "review"
	FromFinal    Origin = "final"
	FromFeedback Origin = "feedback"
	// FromSuggestion is a story whose change a reviewer wrote out in full.
	FromSuggestion Origin = "suggestion"
	FromCI         Origin = "ci"
	FromMerge      Origin = "merge"
	FromLoop       Origin = "loop"
)

// Story is what has happened to one story.
type Story struct {
	Origin Origin `json:"origin,omitempty"`
	// Parent is the original story that a BUG story counts against.
	Parent string `json:"parent,omitempty"`
	// Waiting is the BUG story whose pass this story waits for.
	Waiting string `json:"waiting,omitempty"`
	// Failures and Rounds count failed attempts and BUG stories since the last retry; Attempts counts all.
	Failures int `json:"failures,omitempty"`
	Rounds   int `json:"rounds,omitempty"`
	Attempts int `json:"attempts,omitempty"`
	// Commits counts those that carry the story's trailer.
	Commits int `json:"commits,omitempty"`
	// Feedback is why the last attempt failed.
	Feedback string `json:"feedback,omitempty"`
	Hint     string `json:"hint,omitempty"`
	// Allowed are the guarded paths that a writer opened for this story.
	Allowed []string `json:"allowed,omitempty"`
	Block   *Block   `json:"block,omitempty"`
	// Checkpoint is the work that is not committed yet; read it with SavedWork. Only version 1 wrote Pending, the path of a
	// finished session's patch.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Pending    string      `json:"pending,omitempty"`
	Held       *Held       `json:"held,omitempty"`
	// Discards counts the times that a person has thrown the story's saved work away.
	Discards int `json:"discards,omitempty"`
	// SkippedBy is who gave the story up.
	SkippedBy string `json:"skipped_by,omitempty"`
	// Killed is set once a signal has killed a gate with the story's change, and not without it.
	Killed bool `json:"killed,omitempty"`
	// Unconfirmed says why committed work does not count as a pass; AcceptedBy is who passed it anyway.
	Unconfirmed string  `json:"unconfirmed,omitempty"`
	AcceptedBy  string  `json:"accepted_by,omitempty"`
	Result      *Result `json:"result,omitempty"`
	Spend       Spend   `json:"spend"`
	Seconds     float64 `json:"seconds,omitempty"`
	// Acceptance is nil unless an independent tester worked on the story. TesterSpend is its part of Spend.
	Acceptance  *Acceptance `json:"acceptance,omitempty"`
	TesterSpend Spend       `json:"tester_spend,omitzero"`
	// Threads are the review comments that a story from feedback answers.
	Threads []Thread `json:"threads,omitempty"`
	// Merge is the commit of the base branch that a story from a merge brings in.
	Merge string `json:"merge,omitempty"`
	// Checks are the failed checks that a story from CI is to mend. Closed is set when it ended without a pass.
	Checks []string `json:"checks,omitempty"`
	Closed Closure  `json:"closed,omitempty"`
}

// Block is why a story needs a person.
type Block struct {
	// Reason is Ralph's plain text; Question is the agent's.
	Reason   string `json:"reason"`
	Question string `json:"question,omitempty"`
	Output   string `json:"output,omitempty"`
	// Allow lists the paths that a writer would have to open.
	Allow []string `json:"allow,omitempty"`
	// Patch is the path, in the record, of the work that was not committed.
	Patch string `json:"patch,omitempty"`
	// At is when a question was asked. Records of version 1 lack it.
	At time.Time `json:"at,omitzero"`
}

// Result is the evidence for a story's commit.
type Result struct {
	// Commit is empty when the story changed nothing.
	Commit string `json:"commit,omitempty"`
	Gates  []Gate `json:"gates,omitempty"`
	// Account is what the last session said of its change, on one line.
	Account string `json:"account,omitempty"`
	// Type is the one that the story was held to: `feat` for a `docs` or `test` story that changes source.
	Type  prd.Type `json:"type,omitempty"`
	Proof Proof    `json:"proof,omitempty"`
	// Tests are the story's own that ran and passed; empty when its gates give no result for each test.
	Tests []Test `json:"tests,omitempty"`
	// Unrun are the changed lines that no test runs, and Unmeasured the changed source files of which that is not known.
	Unrun      []Hunk   `json:"unrun,omitempty"`
	Unmeasured []string `json:"unmeasured,omitempty"`
	// Review is nil when review is off; Criteria then has what the gates settle.
	Review   *Review     `json:"review,omitempty"`
	Criteria []Criterion `json:"criteria,omitempty"`
	Notes    []Note      `json:"notes,omitempty"`
	// Artifacts are the paths, in the record, of images that gates saved.
	Artifacts []string `json:"artifacts,omitempty"`
}

// Gate is the result of running one gate.
type Gate struct {
	Name     string `json:"name"`
	Cmd      string `json:"cmd"`
	Blocking bool   `json:"blocking"`
	Passed   bool   `json:"passed"`
	// Flaky is set when the gate failed and then passed on the same files.
	Flaky    bool    `json:"flaky,omitempty"`
	TimedOut bool    `json:"timed_out,omitempty"`
	ExitCode int     `json:"exit_code,omitempty"`
	Seconds  float64 `json:"seconds"`
	// Signal names the signal that killed the gate, as in SIGKILL, unless that was for its timeout.
	Signal string `json:"signal,omitempty"`
	// Output is the start and end of what a failed gate printed.
	Output string `json:"output,omitempty"`
	// Tests is nil when the gate gives no result for each test. Failures are the first that failed, in either run of a flaky gate.
	Tests    *TestCounts `json:"tests,omitempty"`
	Failures []Test      `json:"failures,omitempty"`
	// SetAside are the tests that failed, as they do on the base, in a gate that counts as passed.
	SetAside []Test `json:"set_aside,omitempty"`
}

// Outcome describes the result in a few words.
func (g Gate) Outcome() string {
	switch {
	case len(g.SetAside) > 0:
		return fmt.Sprintf("passed but for %d of its tests, red on the base too", len(g.SetAside))
	case g.Flaky:
		return "passed on its second run (flaky)"
	case g.Passed:
		return "passed"
	case g.TimedOut:
		return "timed out"
	case g.Signal != "":
		return "was killed by " + g.Signal
	case g.Blocking:
		return "failed"
	default:
		return "failed (not blocking)"
	}
}

// Review is a reviewer's verdict after Ralph has checked its evidence.
type Review struct {
	Passed bool `json:"passed"`
	// Criteria has one entry for each of the story's criteria, in order.
	Criteria []Criterion `json:"criteria,omitempty"`
	Findings []Finding   `json:"findings,omitempty"`
}

// Defects returns the criteria of the BUG story for a failed review: its unmet criteria and blocking findings.
func (r Review) Defects() []string {
	var defects []string
	for _, c := range r.Criteria {
		if c.Standing == Unmet {
			defects = append(defects, c.Text)
		}
	}
	for _, f := range r.Findings {
		if !f.Blocks() {
			continue
		}
		text := f.Title
		switch {
		case f.Line > 0:
			text += fmt.Sprintf(" (%s:%d)", f.File, f.Line)
		case f.File != "":
			text += " (" + f.File + ")"
		}
		if f.Detail != "" {
			text += ": " + escape.OneLine(f.Detail)
		}
		if criterion.IsProcess(text) {
			// Otherwise the next review would leave it to Ralph.
			text = "Resolve this finding: " + text
		}
		defects = append(defects, text)
	}
	return defects
}

// Standing is how far a criterion is known to hold.
type Standing string

// The standings of a criterion.
const (
	// Verified: the reviewer says that it is met, and its evidence resolves.
	Verified Standing = "verified"
	Unmet    Standing = "unmet"
	// Manual: only a person can check it.
	Manual     Standing = "manual"
	Unverified Standing = "unverified"
)

// Criterion is the judgement of one acceptance criterion.
type Criterion struct {
	Text     string   `json:"text"`
	Standing Standing `json:"standing"`
	// Evidence that resolved is Path and Line, or Gate, and may also be Test.
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
	Gate string `json:"gate,omitempty"`
	Test string `json:"test,omitempty"`
	// Tested is set when Ralph saw that test pass, and saw that it can fail. Any other verified criterion is only reviewed.
	Tested bool `json:"tested,omitempty"`
	// Independent is set when that test is the independent tester's.
	Independent bool `json:"independent,omitempty"`
	// Process is set on a criterion that Ralph meets, not the agent.
	Process bool `json:"process,omitempty"`
	// Note says why the criterion is unverified or unmet.
	Note string `json:"note,omitempty"`
}

// Severity is how much a finding matters.
type Severity string

// The severities of a finding.
const (
	Blocker Severity = "blocker"
	Major   Severity = "major"
	Minor   Severity = "minor"
)

// Finding is a defect that a reviewer reports.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Title    string   `json:"title"`
	Detail   string   `json:"detail,omitempty"`
}

// Blocks reports whether the finding fails a review.
func (f Finding) Blocks() bool { return f.Severity == Blocker || f.Severity == Major }
