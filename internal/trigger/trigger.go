// Package trigger defines what wakes a run. Its types are stored in queued jobs: keys may be added, never changed.
package trigger

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Label is the label that asks Ralph to work on an issue.
const Label = "ralph"

// Repo identifies a repository. The ID outlives a rename; the names are those last seen.
type Repo struct {
	Installation int64  `json:"installation"`
	ID           int64  `json:"id"`
	Owner        string `json:"owner"`
	Name         string `json:"name"`
}

// FullName returns owner/name.
func (r Repo) FullName() string { return r.Owner + "/" + r.Name }

// Target identifies one run.
type Target struct {
	Repo  Repo `json:"repo"`
	Issue int  `json:"issue"`
}

// Key returns a name for the run that a rename does not change.
func (t Target) Key() string { return fmt.Sprintf("%d-%d", t.Repo.ID, t.Issue) }

// Kind is why a run is woken.
type Kind string

// The kinds of event.
const (
	// Labelled: Sender put the label on, and Body is the issue as it stood then.
	Labelled Kind = "labelled"
	// Changed: something happened to the issue or pull request; its present state says what.
	Changed Kind = "changed"
	// Commented: a new comment, CommentID, may hold a command.
	Commented Kind = "commented"
	// Pushed: the pull request was opened, or Sender gave it a new head or base.
	Pushed Kind = "pushed"
	// Checked: CI finished on the pull request.
	Checked Kind = "checked"
	// RetryPressed: Sender pressed Retry on the pull request's check run.
	RetryPressed Kind = "retry_pressed"
	// Uninstalled: the App lost Repo, or the whole installation when Repo.ID is zero.
	Uninstalled Kind = "uninstalled"
	// The operator's orders come from the dashboard. Each does what the command of its name does, given Text.
	OperatorStop   Kind = "operator_stop"
	OperatorRetry  Kind = "operator_retry"
	OperatorAccept Kind = "operator_accept"
	OperatorSkip   Kind = "operator_skip"
	OperatorPlan   Kind = "operator_plan"
	OperatorUpdate Kind = "operator_update"
	// OperatorApprove: At is when the proposal that the operator saw was made, or later.
	OperatorApprove Kind = "operator_approve"
)

const operatorPrefix = "operator_"

// OrderKind returns the kind of the operator's order for a command's verb.
func OrderKind(verb string) Kind { return Kind(operatorPrefix + verb) }

// Order returns the verb of an operator's order, and false for any other kind.
func (k Kind) Order() (verb string, ok bool) { return strings.CutPrefix(string(k), operatorPrefix) }

// Event is a reason to look at an issue or pull request.
type Event struct {
	Kind Kind `json:"kind"`
	Repo Repo `json:"repo"`
	// Number is an issue's, or a pull request's when Pull is set.
	Number int  `json:"number,omitempty"`
	Pull   bool `json:"pull,omitempty"`
	// Delivery is the same for every copy of one event.
	Delivery  string    `json:"delivery,omitempty"`
	Sender    string    `json:"sender,omitempty"`
	At        time.Time `json:"at,omitzero"`
	Title     string    `json:"title,omitempty"`
	Body      string    `json:"body,omitempty"`
	CommentID int64     `json:"comment_id,omitempty"`
	// Edited is set when Body may not be what Sender wrote.
	Edited bool `json:"edited,omitempty"`
	// Text is an order's hint, answer or story.
	Text string `json:"text,omitempty"`
}

// Causes with which a run's context is cancelled.
var (
	ErrInterrupted = errors.New("the run was interrupted")
	ErrDraining    = errors.New("the worker is shutting down")
	ErrLeaseLost   = errors.New("another worker holds the run")
)
