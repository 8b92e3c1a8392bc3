// Package runview keeps what the dashboard shows, in Redis or, beside the embedded one, on disk. Workers feed it their
// runs' events, and any process may read it. It is a view: nothing is decided from it, and all of it is bounded and expires.
package runview

import (
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// Kept is how long a run stays on the board after its last change.
const Kept = 30 * 24 * time.Hour

const (
	logKept = 24 * time.Hour
	// storyKept is how long Redis holds a story's log, diff and whole outputs.
	storyKept = 7 * 24 * time.Hour

	maxRuns    = 2000
	maxStories = 500
	maxEntries = 1000
	maxLines   = 300
	// maxItems bounds the needs of a run, and the findings, criteria and failed tests of a story.
	maxItems = 50

	// The most bytes of a name, a sentence, and a command's output on a run's page and on a story's.
	nameBytes   = 200
	textBytes   = 500
	outputBytes = 2000
	wholeBytes  = 32 << 10
)

// The prefix holds the format's version: fields may be added, and any other change takes a new one.
const (
	prefix = "ralph:board:v1:"
	// indexKey orders the ids by last change, and runsKey maps them to each Run.
	indexKey = prefix + "index"
	runsKey  = prefix + "runs"
	// Each of these is followed by a run's id.
	detailKey   = prefix + "detail:"
	timelineKey = prefix + "timeline:"
	logKey      = prefix + "log:"
	ordersKey   = prefix + "orders:"
	doingKey    = prefix + "doing:"
)

// Run is one run in a list.
type Run struct {
	ID          string       `json:"id"`
	Repo        trigger.Repo `json:"repository"`
	Issue       int          `json:"issue"`
	PullRequest int          `json:"pull_request,omitempty"`
	// RepoURL is empty when GitHub's address is not known.
	RepoURL string       `json:"repository_url,omitempty"`
	Title   string       `json:"title"`
	State   record.Phase `json:"state"`
	// Reason is set on a parked or blocked run.
	Reason record.HaltReason `json:"reason,omitempty"`
	// Cause says in plain words why the run does not go on, and Excerpt is the start of its question or output.
	Cause       string `json:"cause,omitempty"`
	Excerpt     string `json:"excerpt,omitempty"`
	NeedsPerson bool   `json:"needs_person,omitempty"`
	// Provider is the one that a parked run waits for.
	Provider string `json:"provider,omitempty"`
	// Closed is set when the issue or the pull request of an unfinished run is closed.
	Closed bool `json:"closed,omitempty"`
	// Queued is set on a running run that no worker has taken.
	Queued  bool         `json:"queued,omitempty"`
	Doing   *Doing       `json:"doing,omitempty"`
	Passed  int          `json:"stories_passed"`
	Total   int          `json:"stories_total"`
	Spend   record.Spend `json:"spend"`
	Seconds float64      `json:"seconds"`
	Started time.Time    `json:"started"`
	Updated time.Time    `json:"updated"`
}

// Closed is the group of the runs that have Closed set. No run has it as its State.
const Closed record.Phase = "closed"

// Group returns the state under which people see the run.
func (r Run) Group() record.Phase {
	if r.Closed {
		return Closed
	}
	return r.State
}

// Doing is the step that a running run began last.
type Doing struct {
	Text   string    `json:"text"`
	Worker string    `json:"worker"`
	Since  time.Time `json:"since"`
}

// Detail is all that the board knows of a run.
type Detail struct {
	Run
	Facts
	Timeline []*Attempt `json:"timeline"`
	Log      []Line     `json:"log"`
	// Orders are the answers to the operator's last orders, one for each.
	Orders []event.Order `json:"orders,omitempty"`
}

// Facts are the parts of the record that only a run's own page shows.
type Facts struct {
	Headline  string       `json:"headline"`
	Requester string       `json:"requester,omitempty"`
	Branch    string       `json:"branch,omitempty"`
	Halt      *record.Halt `json:"halt,omitempty"`
	Stories   []Story      `json:"stories"`
	// MoreStories counts those that are left out.
	MoreStories int           `json:"more_stories,omitempty"`
	Needs       []report.Need `json:"needs,omitempty"`
	// Proposal is set while a plan waits for approval.
	Proposal *Proposal `json:"proposal,omitempty"`
}

// Proposal is a plan, exactly as it would be built.
type Proposal struct {
	At  time.Time `json:"at"`
	PRD string    `json:"prd"`
	// Stories has a line for each.
	Stories     []string `json:"stories"`
	Assumptions []string `json:"assumptions,omitempty"`
}

// Story is where one story stands.
type Story struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Status is todo, done, blocked or skipped; Standing says more.
	Status   string `json:"status"`
	Standing string `json:"standing"`
	Active   bool   `json:"active,omitempty"`
	// Note is why the story needs a person.
	Note     string       `json:"note,omitempty"`
	Attempts int          `json:"attempts"`
	Spend    record.Spend `json:"spend"`
}

// Line is one line of a run's log.
type Line struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}
