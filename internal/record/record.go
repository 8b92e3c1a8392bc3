// Package record is a run's whole state: its stories, its progress log and what has happened to each story.
//
// Other packages read the fields, and change a run's or a story's state only through the methods here, inside Update.
// They may set what describes the run: its Request, Branch, Baseline, Warnings, time and progress log.
package record

import (
	"cmp"
	"errors"

	"ralph/internal/prd"
)

// ErrStale means that a record could not be saved because someone else had changed it, or the branch, first.
var ErrStale = errors.New("the run has changed since it was read")

// RefusedError is a commit that can never be published as it is.
type RefusedError struct {
	// Reason has the cause and the remedy; Output is the server's words.
	Reason, Output string
	// Content is set when the commit's files are at fault, so that a session can put it right.
	Content bool
}

func (e *RefusedError) Error() string { return e.Reason }

// Record is one run.
type Record struct {
	PRD      prd.PRD
	Progress string
	State    State
	// Files maps the paths of saved patches and images to their git objects.
	Files map[string]string
}

// Phase is where a run stands.
type Phase string

// The phases of a run.
const (
	Running Phase = "running"
	Parked  Phase = "parked"
	Blocked Phase = "blocked"
	Done    Phase = "done"
)

// Phase returns where the run stands.
func (r *Record) Phase() Phase {
	switch halt := r.State.Halt; {
	case halt != nil && !halt.Until.IsZero():
		return Parked
	case halt != nil:
		return Blocked
	case r.State.Finish != nil:
		return Done
	default:
		return Running
	}
}

// Story returns what has happened to a story, for reading. It is never nil.
func (r *Record) Story(id string) *Story {
	if s := r.State.Stories[id]; s != nil {
		return s
	}
	return &Story{}
}

// Edit returns what has happened to a story, for calling a method that changes it.
func (r *Record) Edit(id string) *Story {
	if r.State.Stories == nil {
		r.State.Stories = map[string]*Story{}
	}
	if r.State.Stories[id] == nil {
		r.State.Stories[id] = &Story{}
	}
	return r.State.Stories[id]
}

// Original returns the id of the story that a BUG story counts against; for any other story, its own.
func (r *Record) Original(id string) string { return cmp.Or(r.Story(id).Parent, id) }

// Attach adds a stored file to the record.
func (r *Record) Attach(path, object string) {
	if r.Files == nil {
		r.Files = map[string]string{}
	}
	r.Files[path] = object
}
