package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// The files of a stored record.
const (
	PRDFile      = "prd.json"
	ProgressFile = "progress.txt"
	StateFile    = "state.json"
)

// Marshal returns state.json.
func (s State) Marshal() ([]byte, error) {
	s.Version = Version
	data, err := json.MarshalIndent(s, "", " ")
	return append(data, '\n'), err
}

// UnmarshalState reads a state.json of this or any earlier release.
func UnmarshalState(data []byte) (State, error) {
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return State{}, fmt.Errorf("reading %s: %w", StateFile, err)
	}
	if header.Version < 1 || header.Version > Version {
		return State{}, fmt.Errorf("%s has format version %d, and this release reads up to %d: upgrade Ralph", StateFile, header.Version, Version)
	}
	var s State
	if err := json.Unmarshal(data, &s); err != nil {
		return State{}, fmt.Errorf("reading %s: %w", StateFile, err)
	}
	maps.DeleteFunc(s.Stories, func(_ string, story *Story) bool { return story == nil })
	return s, nil
}

// Clone returns a copy that can be changed without affecting r.
// Results, blocks, halts and the elements of lists are shared: replace them, never change them.
func (r *Record) Clone() *Record {
	c := *r
	c.PRD.Stories = slices.Clone(r.PRD.Stories)
	c.Files = maps.Clone(r.Files)
	c.State.Warnings = slices.Clip(r.State.Warnings)
	c.State.Discussion.Waiting, c.State.Discussion.Settled = slices.Clone(r.State.Discussion.Waiting), slices.Clone(r.State.Discussion.Settled)
	c.State.Stories = make(map[string]*Story, len(r.State.Stories))
	for id, story := range r.State.Stories {
		s := *story
		s.Allowed, s.Threads = slices.Clip(s.Allowed), slices.Clone(s.Threads)
		c.State.Stories[id] = &s
	}
	if r.State.Request != nil {
		request := *r.State.Request
		request.Handled = slices.Clip(request.Handled)
		c.State.Request = &request
	}
	if r.State.Loop != nil {
		loop := *r.State.Loop
		c.State.Loop = &loop
	}
	return &c
}
