package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"ralph/internal/git/checkout"
	"ralph/internal/prd"
)

const (
	journalVersion = 1
	heartbeat      = time.Second
)

// journal describes a work tree's latest run. While that runs, the file's time is its heartbeat.
type journal struct {
	Version int      `json:"version"`
	Running bool     `json:"running"`
	Branch  string   `json:"branch"`
	Source  string   `json:"source"`
	Config  string   `json:"config,omitempty"`
	View    prd.View `json:"view,omitzero"`
	// Progress and Extra are the story files besides the source's own.
	Progress string   `json:"progress"`
	Extra    []string `json:"extra,omitempty"`
	// Excluded are the paths that snapshots of the user's checkout leave alone; Ignore holds more patterns for them.
	Excluded []string `json:"aside"`
	Ignore   string   `json:"ignore,omitempty"`
	Temp     string   `json:"temp,omitempty"`
	// Isolate is set for a run that leaves the user's checkout alone.
	Isolate bool `json:"isolate,omitempty"`
	// Repeated are the files of which versions have been set aside with no notice yet.
	Repeated []string `json:"repeated,omitempty"`
	// Stashes are the user's, while sessions can reach them.
	Stashes []stash `json:"stashes,omitempty"`
}

// journalFile is where a work tree keeps its journal.
type journalFile struct{ path string }

// read returns the zero journal for a work tree that has had no run.
func (f *journalFile) read() (j journal, err error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return j, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &j)
	}
	if err == nil && j.Version != journalVersion {
		err = fmt.Errorf("its format is version %d: upgrade Ralph", j.Version)
	}
	if err != nil {
		return j, fmt.Errorf("reading %s, which can be deleted: %w", f.path, err)
	}
	return j, nil
}

func (f *journalFile) write(j journal) error {
	j.Version = journalVersion
	data, err := json.MarshalIndent(j, "", " ")
	if err != nil {
		return err
	}
	return replaceFile(f.path, data)
}

// end marks a run as over, and removes its temporary directory.
func (f *journalFile) end(j journal) error {
	if strings.HasPrefix(path.Base(j.Temp), tempPrefix) {
		_ = checkout.Remove(j.Temp) // the system clears its temporary directory in the end
	}
	return f.write(journal{Branch: j.Branch, Source: j.Source, View: j.View, Progress: j.Progress, Isolate: j.Isolate})
}

// Last returns the branch and the source of the work tree's latest run; both are empty if it has had none.
func (r *Repo) Last() (branch, sourcePath string, err error) {
	j, err := r.journal.read()
	return j.Branch, j.Source, err
}

// startHeartbeat keeps the journal's time current until stop is called.
func (f *journalFile) startHeartbeat() (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case now := <-ticker.C:
				_ = os.Chtimes(f.path, now, now) // the next beat tries again
			}
		}
	}()
	return func() { close(done) }
}
