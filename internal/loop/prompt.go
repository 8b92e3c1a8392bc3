package loop

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"text/template"

	"ralph/internal/agent/memory"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/escape"
	"ralph/review"
)

//go:embed prompts/*.md
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{
	"fenced":    escape.Fence,
	"isProcess": review.IsProcess,
	"join":      strings.Join,
	"number":    func(i int) int { return i + 1 },
}).ParseFS(promptFiles, "prompts/*.md"))

// briefing is what a prompt can say. The templates put what never changes first, so that providers' caches hit.
type briefing struct {
	Config   config.Config
	Project  prd.PRD
	Gates    []config.Gate
	LeftToCI []record.LeftGate
	Memory   string
	Story    prd.Story
	// Original is the story that a BUG story repairs.
	Original *prd.Story
	Attempt  int
	// Kept is set when the files hold an earlier attempt's work.
	Kept      bool
	Feedback  string
	Hint      string
	Allowed   []string
	Blocked   []string
	Conflicts []string
	RedStart  bool
	Librarian bool
	// Lesson is set when the story is a person's correction.
	Lesson bool
	// Instructions is a RALPH.md package's rendered body.
	Instructions string
}

func (l *loop) prompt(ctx context.Context, w *work) (string, error) {
	b := briefing{
		Config: l.Config, Project: w.rec.PRD, Gates: w.runnable(w.plan.Gates), LeftToCI: w.rec.LeftToCI(),
		Memory: memory.Context(l.Repo.Tree(w.tree), l.Config.Memory, w.rec.Progress, w.story.Files),
		Story:  w.story, Original: w.rec.PRD.Story(w.state().Parent),
		Attempt: w.attempt(), Kept: w.tree != w.start, Feedback: w.state().Feedback, Hint: hint(w),
		Allowed: shorten(l.rules(w).Allowed), Conflicts: shorten(w.conflicts),
		Librarian: l.librarianAsks(w.rec), Lesson: w.state().Origin == record.FromFeedback,
	}
	if _, green := l.remembered(w.start, w.runnable(w.guarded.Gates)); w.rec.State.Baseline.Red && !green {
		b.RedStart = true
	}
	for _, id := range shorten(w.rec.Blocked()) {
		if s := w.rec.PRD.Story(id); s != nil {
			id += ": " + s.Title
		}
		b.Blocked = append(b.Blocked, id)
	}
	name := "implement.md"
	if w.state().Origin == record.FromLoop {
		name = "round.md"
		var err error
		if b.Instructions, err = l.renderPackage(ctx, w); err != nil {
			return "", err
		}
	}
	var text strings.Builder
	if err := prompts.ExecuteTemplate(&text, name, b); err != nil {
		return "", fmt.Errorf("writing the prompt: %w", err)
	}
	return l.Redactor.String(text.String()), nil
}

func (l *loop) renderPackage(ctx context.Context, w *work) (string, error) {
	state, site := w.rec.State.Loop, w.lane.Site
	body, err := l.Package.Render(ctx, site, filepath.Join(site.Dir, filepath.FromSlash(state.Dir)), state.Args)
	if err != nil && ctx.Err() == nil {
		return "", paused(record.HaltPreflight, "The RALPH.md package cannot be rendered.", err.Error())
	}
	return body, cmp.Or(err, w.lane.Restore(ctx, w.tree))
}

func hint(w *work) string {
	return cmp.Or(w.state().Hint, w.rec.Story(w.state().Parent).Hint, w.rec.State.Hint)
}

// Instructions returns a tree's CLAUDE.md, for agents that are kept from loading the repository's settings themselves.
func Instructions(tree fs.FS) string { return memory.Read(tree, "CLAUDE.md") }
