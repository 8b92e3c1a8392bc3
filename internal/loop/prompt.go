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
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/review"
)

//go:embed prompts/*.md
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{
	"fenced":    escape.Fence,
	"line":      escape.OneLine,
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
	Kept bool
	// Issue is what the issue says besides its stories.
	Issue string
	// CutShort says why the last session did not finish.
	CutShort  string
	Feedback  string
	Hint      string
	Allowed   []string
	Blocked   []string
	Conflicts []string
	RedStart  bool
	// Excused is what is red on the base, and does not block.
	Excused   record.Excused
	Librarian bool
	// Lesson is set when the story is a person's correction.
	Lesson bool
	// Threads are what reviewers wrote, for a session that is to reply to them.
	Threads []record.Thread
	// Owed are the acceptance tests that fail.
	Owed []owedTest
	// RedChecks is set when the story is to mend failed checks of the repository's CI.
	RedChecks bool
	// Instructions is a RALPH.md package's rendered body.
	Instructions string
}

func (a *attempt) prompt(ctx context.Context) (string, error) {
	b := briefing{
		Config: a.Config, Project: a.rec.PRD, Gates: a.work.runnable(a.work.plan), LeftToCI: a.rec.LeftToCI(),
		Memory: memory.Context(a.Repo.Tree(a.work.diff.After), a.Config.Memory, a.rec.Progress, a.story.Files),
		Story:  a.story, Original: a.rec.PRD.Story(a.state().Parent),
		Attempt: a.attemptNumber(), Kept: a.work.diff.After != a.work.diff.Before, Issue: a.issue(ctx, a.rec).Text, CutShort: a.cutShort, Feedback: a.state().Feedback, Hint: a.hint(),
		Allowed: cut.List(a.work.rules().Allowed, maxListed), Conflicts: cut.List(a.work.conflicts, maxListed),
		Librarian: a.notesAreDue(a.rec), Lesson: a.kind.Correction, Owed: a.owedTests(), Excused: a.rec.State.Baseline.Excused,
		RedChecks: len(a.rec.ChecksOf(a.story.ID)) > 0 && !a.rec.HasDefect(a.story.ID),
	}
	if _, green := a.passed.Get(a.work.diff.Before, a.work.runnable(a.work.guarded)...); a.rec.State.Baseline.Red && !green && len(b.Excused.Gates) == 0 {
		b.RedStart = true
	}
	for _, id := range cut.List(a.rec.Blocked(), maxListed) {
		if s := a.rec.PRD.Story(id); s != nil {
			id += ": " + s.Title
		}
		b.Blocked = append(b.Blocked, id)
	}
	if b.Threads = a.threads(); len(b.Threads) > 0 {
		// The threads hold the same words. Until a session has changed something, none of them is a criterion.
		if b.Story.Description = ""; a.waiting != nil {
			b.Story.Criteria = nil
		}
	}
	name := "implement.md"
	if a.kind.Round {
		name = "round.md"
		var err error
		if b.Instructions, err = a.renderPackage(ctx); err != nil {
			return "", err
		}
	}
	var text strings.Builder
	if err := prompts.ExecuteTemplate(&text, name, b); err != nil {
		return "", fmt.Errorf("writing the prompt: %w", err)
	}
	return a.Redactor.String(text.String()), nil
}

// owedTests returns the failing tests that were written for work which has landed.
func (a *attempt) owedTests() []owedTest {
	if a.kind.GetsTester {
		return nil
	}
	return a.work.failingTests(false)
}

func (a *attempt) renderPackage(ctx context.Context) (string, error) {
	state, site := a.rec.State.Loop, a.work.lane.Site
	body, err := a.Package.Render(ctx, site, filepath.Join(site.Dir, filepath.FromSlash(state.Dir)), state.Args)
	if err != nil && ctx.Err() == nil {
		return "", paused(record.HaltPreflight, "The RALPH.md package cannot be rendered.", err.Error())
	}
	return body, cmp.Or(err, a.work.restore(ctx))
}

// Instructions returns a tree's CLAUDE.md, for agents that are kept from loading the repository's settings themselves.
func Instructions(tree fs.FS) string { return memory.Read(tree, "CLAUDE.md") }
