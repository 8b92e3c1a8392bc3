package run

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"ralph/internal/run/hubstate"
	"ralph/internal/trigger"
)

const (
	maxRefusedSaves = 4096
	// refusedSaveMemory is how long the sweep leaves an issue alone whose record GitHub has refused.
	refusedSaveMemory = time.Hour
)

// refusedSaves keeps the sweep from repeating a push that GitHub has refused. The record cannot say so, since the
// record is what was refused.
type refusedSaves struct {
	last *lru.Cache[string, refusedSave]
}

type refusedSave struct {
	at time.Time
	// changed is when the issue or its pull request had last changed.
	changed time.Time
}

func newRefusedSaves() refusedSaves {
	last, _ := lru.New[string, refusedSave](maxRefusedSaves) // only a size below one is an error
	return refusedSaves{last}
}

func (r refusedSaves) note(t trigger.Target, gh hubstate.State) {
	r.last.Add(t.Key(), refusedSave{time.Now(), lastChange(gh)})
}

// wouldRepeat reports whether an event is only the sweep's, and nothing has changed since the refusal.
func (r refusedSaves) wouldRepeat(t trigger.Target, e trigger.Event, gh hubstate.State) bool {
	last, known := r.last.Get(t.Key())
	return known && e.Kind == trigger.Changed && e.Sender == "" && last.changed.Equal(lastChange(gh)) && time.Since(last.at) < refusedSaveMemory
}

func lastChange(gh hubstate.State) time.Time {
	if gh.Pull != nil && gh.Pull.UpdatedAt.After(gh.Issue.UpdatedAt) {
		return gh.Pull.UpdatedAt
	}
	return gh.Issue.UpdatedAt
}
