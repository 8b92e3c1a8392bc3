package source

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ralph/internal/prd"
)

// graph is the beads and what holds each of them up.
type graph struct {
	// all is oldest first.
	all           []*bead
	byID, byStory map[string]*bead
	children      map[*bead][]*bead
	// idle holds the beads that Ralph must not take: those put aside, and those that wait for one.
	idle map[*bead]bool
}

func newGraph(all []*bead, now time.Time) *graph {
	slices.SortFunc(all, func(a, b *bead) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	g := &graph{all: all, byID: map[string]*bead{}, byStory: map[string]*bead{}, children: map[*bead][]*bead{}, idle: map[*bead]bool{}}
	for _, b := range all {
		g.byID[b.ID], g.byStory[b.storyID()] = b, b
	}
	waiters := map[*bead][]*bead{}
	for _, b := range all {
		for _, parent := range g.related(b, "parent-child") {
			g.children[parent] = append(g.children[parent], b)
		}
		for _, blocker := range g.related(b, blocking...) {
			waiters[blocker] = append(waiters[blocker], b)
		}
	}
	var idle func(b *bead)
	idle = func(b *bead) {
		if g.idle[b] || b.Status == "closed" {
			return
		}
		g.idle[b] = true
		for _, other := range slices.Concat(waiters[b], g.children[b]) {
			idle(other)
		}
	}
	for _, b := range all {
		workable := b.Status == "open" || b.Status == "in_progress" || b.Status == "blocked" && !g.isContainer(b)
		if !workable || b.DeferUntil.After(now) || slices.Contains(b.Labels, "manual-testing") {
			idle(b)
		}
	}
	return g
}

// blocking are the types of dependency that hold a bead up directly.
var blocking = []string{"blocks", "conditional-blocks", "waits-for"}

// related returns the beads that b has a dependency on, of one of those types.
func (g *graph) related(b *bead, types ...string) (others []*bead) {
	for _, d := range b.Dependencies {
		if other := g.byID[d.On]; other != nil && slices.Contains(types, d.Type) {
			others = append(others, other)
		}
	}
	return others
}

// isContainer reports whether a bead is an epic whose work is all in its children.
func (g *graph) isContainer(b *bead) bool { return b.Type == "epic" && len(g.children[b]) > 0 }

// waitsFor returns the open work that blocks a bead or its ancestors. An epic stands for its children.
func (g *graph) waitsFor(b *bead) (ids []string) {
	seen := map[*bead]bool{b: true}
	var blockers []*bead
	for line := []*bead{b}; len(line) > 0; line = line[1:] {
		blockers = append(blockers, g.related(line[0], blocking...)...)
		for _, parent := range g.related(line[0], "parent-child") {
			if !seen[parent] {
				seen[parent], line = true, append(line, parent)
			}
		}
	}
	for ; len(blockers) > 0; blockers = blockers[1:] {
		next := blockers[0]
		if seen[next] || next.Status == "closed" {
			continue
		}
		if seen[next] = true; g.isContainer(next) {
			blockers = append(blockers, g.children[next]...)
		} else {
			ids = append(ids, next.storyID())
		}
	}
	return ids
}

func (g *graph) story(b *bead) prd.Story {
	s := prd.Story{ID: b.storyID(), Title: b.Title, Type: prd.TypeOf(b.Type), Description: b.Description, Notes: b.Notes, Priority: b.Priority, Status: prd.Todo}
	if s.Criteria = prd.SplitCriteria(b.Acceptance); len(s.Criteria) == 0 {
		s.Criteria, s.Description = prd.CriteriaIn(b.Description)
	}
	if b.Design != "" {
		s.Description += "\n\nDesign:\n" + b.Design
	}
	switch {
	case b.Status == "closed":
		s.Status = prd.Done
	case b.Status == "blocked":
		s.Status = prd.Blocked
		for _, c := range b.Comments {
			if reason, ours := strings.CutPrefix(c.Text, blockedNote); ours || s.BlockedReason == "" {
				s.BlockedReason = reason
			}
		}
	case g.idle[b]:
		s.Status = prd.Skipped
	case b.Status == "in_progress":
		// Beads' most urgent priority is 0.
		s.Priority = -1
	}
	if s.Status != prd.Done {
		s.DependsOn = g.waitsFor(b)
	}
	s.Tidy()
	return s
}

func (b *bead) storyID() string {
	if id, ours := strings.CutPrefix(b.ExternalRef, ownRef); ours {
		return id
	}
	return b.ID
}

// text is what a bead asks for.
func (b *bead) text() string {
	return strings.Join([]string{b.Title, b.Description, b.Design, b.Acceptance}, "\x00")
}
