package record

import (
	"maps"
	"strings"
	"time"
)

// CheckpointDir is the folder of the record that holds the files of checkpoints.
const CheckpointDir = "pending/"

// NextStep is where work on a story goes on.
type NextStep string

// The steps at which saved work can resume.
const (
	// NeedsSession is work that is unfinished, or that failed its checks.
	NeedsSession NextStep = "session"
	// NeedsChecks is a finished session's work.
	NeedsChecks NextStep = "checks"
)

// Checkpoint is a story's uncommitted work, and the step that it has reached. Replace it, never change it.
type Checkpoint struct {
	Next NextStep  `json:"next"`
	At   time.Time `json:"at,omitzero"`
	// Patch is the path, in the record, of the change to the commit Base. It is empty when nothing has changed, and
	// when Disk is set.
	Patch string     `json:"patch,omitempty"`
	Base  string     `json:"base,omitempty"`
	Disk  *DiskPatch `json:"disk,omitempty"`
	// Conflicts are the files that were handed to a session with conflict markers.
	Conflicts []string `json:"conflicts,omitempty"`
	// Asked identifies the story's text and hint. When they have changed, the work needs another session.
	Asked string `json:"asked,omitempty"`
	// CutShort says why the last session did not finish. Message is the end of what it said, if it did finish.
	CutShort string `json:"cut_short,omitempty"`
	Message  string `json:"message,omitempty"`
	// Verdict and Acceptance are what the reviewers and the tester have already made of this very work.
	Verdict    *Verdict    `json:"verdict,omitempty"`
	Acceptance *Acceptance `json:"acceptance,omitempty"`
}

// DiskPatch is a patch that the record could not take, and that only one worker has.
type DiskPatch struct {
	Worker string `json:"worker"`
	Path   string `json:"path"`
	// Why completes "It is not in the record because ...".
	Why string `json:"why"`
}

// Verdict is a review whose work has yet to land.
type Verdict struct {
	Review         Review   `json:"review"`
	Anchored       bool     `json:"anchored,omitempty"`
	JudgesCriteria bool     `json:"judges_criteria,omitempty"`
	Unseen         []string `json:"unseen,omitempty"`
}

// SavedWork returns the story's checkpoint, or nil. It also reads what version 1 kept in its place.
func (s *Story) SavedWork() *Checkpoint {
	switch {
	case s.Checkpoint != nil:
		return s.Checkpoint
	case s.Pending != "":
		return &Checkpoint{Next: NeedsChecks, Patch: s.Pending}
	case s.Held != nil:
		return &Checkpoint{Next: NeedsSession, Patch: s.Held.Patch}
	case s.Block != nil && s.Block.Patch != "":
		return &Checkpoint{Next: NeedsSession, Patch: s.Block.Patch}
	}
	return nil
}

// SaveWork replaces a story's checkpoint. The files map the paths that it names to their objects.
func (r *Record) SaveWork(id string, c *Checkpoint, files map[string]string) {
	dropCheckpoint(r, id)
	r.Edit(id).Checkpoint = c
	for path, object := range files {
		r.Attach(path, object)
	}
}

// DiscardSavedWork makes each unfinished story start again from the branch, even one that is being worked on.
func (r *Record) DiscardSavedWork() {
	for _, id := range r.Unfinished() {
		dropCheckpoint(r, id)
		state := r.Edit(id)
		if state.Discards++; state.Block != nil {
			b := *state.Block
			b.Patch, state.Block = "", &b
		}
	}
}

func dropCheckpoint(r *Record, id string) {
	state := r.Edit(id)
	if c := state.SavedWork(); c != nil {
		maps.DeleteFunc(r.Files, func(path, _ string) bool {
			return path == c.Patch || strings.HasPrefix(path, CheckpointDir) && c.Acceptance.stores(path)
		})
	}
	state.Checkpoint, state.Pending, state.Held = nil, "", nil
}
