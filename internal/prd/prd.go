// Package prd reads stories from the JSON and markdown that people write, and writes them in one canonical shape.
package prd

import "slices"

// Status is where a story stands.
type Status string

// The statuses of a story.
const (
	Todo    Status = "todo"
	Done    Status = "done"
	Blocked Status = "blocked"
	Skipped Status = "skipped"
)

// PRD is a list of stories and what they share.
type PRD struct {
	Project    string
	BranchName string
	// BaseBranch is empty unless the PRD asks for one.
	BaseBranch  string
	Description string
	Stories     []Story
}

// Story is the work of one session.
type Story struct {
	ID          string
	Title       string
	Description string
	Criteria    []string
	// Type is empty unless a writer or the planner declared one; see ExpectedType.
	Type Type
	// Priority orders stories, lowest first; ties go by position.
	Priority int
	// DependsOn is nil when the story declares nothing, and empty when it declares that it needs nothing.
	DependsOn []string
	// Files are the paths or globs that the story expects to change.
	Files  []string
	Status Status
	Notes  string
	// BlockedReason says what a blocked story waits for.
	BlockedReason string
	// Model overrides the implementer's model.
	Model string
	// CommitMessage overrides the subject of the story's commit.
	CommitMessage string
}

// TakeStatus gives s the status that another copy of it has.
func (s *Story) TakeStatus(from Story) { s.Status, s.BlockedReason = from.Status, from.BlockedReason }

// Story returns the story with that id, or nil.
func (p *PRD) Story(id string) *Story {
	i := slices.IndexFunc(p.Stories, func(s Story) bool { return s.ID == id })
	if i < 0 {
		return nil
	}
	return &p.Stories[i]
}
