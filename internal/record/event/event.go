// Package event is the one stream through which a run tells its observers what it is doing.
package event

import (
	"time"

	"ralph/internal/record"
)

// Kind is what happened.
type Kind string

// The kinds of event, with the fields that each one sets.
const (
	// StepStarted: Step.
	StepStarted Kind = "step_started"
	// Activity: Text is one line of what the agent is doing.
	Activity Kind = "activity"
	// SessionEnded: Step, Spend, Seconds, CutShort.
	SessionEnded Kind = "session_ended"
	// GateEnded: Gate.
	GateEnded Kind = "gate_ended"
	// AttemptFailed: Text is why.
	AttemptFailed Kind = "attempt_failed"
	// StoryPassed, StoryUnconfirmed, StoryBlocked: Text is the title or the reason; Seconds.
	StoryPassed      Kind = "story_passed"
	StoryUnconfirmed Kind = "story_unconfirmed"
	StoryBlocked     Kind = "story_blocked"
	// BugFiled: Story failed its review, or what Step says, and Text is the id of the new story.
	BugFiled Kind = "bug_filed"
	// Replied: the threads that Story stood for have their replies, and nothing was changed. Text says so.
	Replied Kind = "replied"
	// Warning: Text.
	Warning Kind = "warning"
	// Saved: Record is the run as it now stands; Hosted.
	Saved Kind = "saved"
	// Ordered: Order is what came of an operator's order.
	Ordered Kind = "ordered"
)

// Step is a part of a run that takes time.
type Step string

// The steps of a run.
const (
	Setup    Step = "setup"
	Baseline Step = "baseline"
	// CleanBaseline repeats the baseline outside a person's own checkout.
	CleanBaseline Step = "clean_baseline"
	Plan          Step = "plan"
	Session       Step = "session"
	Gates         Step = "gates"
	Proof         Step = "proof"
	Review        Step = "review"
	// Acceptance is the independent tester's step, which goes on beside Review.
	Acceptance Step = "acceptance"
	Final      Step = "final"
	Probe      Step = "probe"
)

// Event is one thing that happened. Its text is already redacted.
type Event struct {
	Kind    Kind
	Time    time.Time
	Story   string
	Attempt int
	Step    Step
	Text    string
	Seconds float64
	Spend   record.Spend
	Gate    *record.Gate
	// Record is shared between observers, who must not change it.
	Record *record.Record
	// CutShort is set on a session that did not get to its end.
	CutShort bool
	// Ending is set on the first event that tells how an attempt ended.
	Ending *Ending
	Hosted Hosted
	Order  *Order
}

// Ending is what an attempt came to.
type Ending struct {
	// Story made the attempt. It is not the event's when a BUG story's review blocks its original.
	Story string
	// Output is what explains a failure. Diff is the story's change so far; a local run leaves it empty.
	Output, Diff string
	// RejectedBy are the steps that found defects in committed work.
	RejectedBy []Step
}

// Hosted is what GitHub knows of a run, and its record does not.
type Hosted struct {
	// Commit holds the record.
	Commit string
	// Closed is set when the issue or the pull request is closed.
	Closed bool
}

// Order is the outcome of an order from the dashboard.
type Order struct {
	ID string `json:"id"`
	// Refusal is markdown that says why nothing was done, or is empty.
	Refusal string `json:"refusal,omitempty"`
}

// Sink receives events. It may be called from several goroutines, and must not block.
type Sink func(Event)
