package local

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

// The command line's scripts test whole runs. These tests put a second terminal's edits between the store's calls.

type world struct {
	*testing.T
	repo  *Repo
	notes []string
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w, dir := &world{T: t}, t.TempDir()
	env := testenv.Clean(t, "GIT_AUTHOR_NAME=writer", "GIT_COMMITTER_NAME=writer", "EMAIL=writer@example.com")
	for _, args := range [][]string{{"init", "-q", "-b", "main"}, {"commit", "-q", "--allow-empty", "-m", "Start"}} {
		_, err := git.Run(t.Context(), git.Call{Args: args, Dir: dir, Env: env})
		w.check(err)
	}
	var err error
	w.repo, err = Open(t.Context(), dir, env)
	w.check(err)
	t.Cleanup(w.repo.Close)
	return w
}

func (w *world) git(args ...string) {
	w.Helper()
	_, err := w.repo.git(w.Context(), args...)
	w.check(err)
}

func (w *world) ticketFile(id string) string {
	return filepath.Join(w.repo.Root, "docs/tickets", id+".md")
}

func (w *world) ticket(id, status, title string) {
	w.Helper()
	w.check(replaceFile(w.ticketFile(id), []byte("---\nstatus: "+status+"\ntitle: "+title+"\n---\n# Acceptance\n- It works\n")))
}

func (w *world) target() Target {
	w.Helper()
	target, err := w.repo.Target(w.Context(), config.Default().Git, prd.PRD{}, "docs/tickets")
	w.check(err)
	return target
}

func (w *world) start() *Run {
	w.Helper()
	stories, err := source.Open(os.DirFS(w.repo.Root), "docs/tickets")
	w.check(err)
	run, err := w.repo.Start(w.Context(), Options{
		Source: stories, Config: config.Default(), Target: w.target(), Notify: func(text string) { w.notes = append(w.notes, text) },
	})
	w.check(err)
	return run
}

func (w *world) close(run *Run) {
	w.Helper()
	_, err := run.Close(w.Context())
	w.check(err)
}

// expect loads the record, and checks its stories.
func (w *world) expect(run *Run, want ...string) (*record.Record, string) {
	w.Helper()
	rec, tip, err := run.Load(w.Context())
	w.check(err)
	var got []string
	for _, s := range rec.PRD.Stories {
		got = append(got, s.Title+" "+string(s.Status))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("the stories are %q, want %q; notes: %q", got, want, w.notes)
	}
	return rec, tip
}

func TestANewTicketCanBeEditedUntilTheNextSession(t *testing.T) {
	w := newWorld(t)
	w.ticket("a", "todo", "First")
	run := w.start()
	defer w.close(run)
	w.ticket("b", "todo", "Rough")
	w.ticket("c", "todo", "Mistake")
	w.expect(run, "First todo", "Rough todo", "Mistake todo")
	w.ticket("b", "todo", "Polished")
	w.check(os.Remove(w.ticketFile("c")))
	rec, tip := w.expect(run, "First todo", "Polished todo")

	rec.State.Allowance.Iterations++
	w.check(run.Save(t.Context(), rec, tip))
	w.ticket("b", "todo", "Weakened")
	w.check(os.Remove(w.ticketFile("a")))
	w.expect(run, "First todo", "Polished todo")
	if !strings.Contains(string(contents(w.ticketFile("b"))), "Polished") || len(contents(w.ticketFile("a"))) == 0 {
		t.Error("the tickets were not put back on disk")
	}
}

func TestAnUnreadableTicketIsLeftForItsAuthor(t *testing.T) {
	w := newWorld(t)
	w.ticket("a", "todo", "First")
	run := w.start()
	defer w.close(run)
	w.check(replaceFile(w.ticketFile("b"), []byte(strings.Repeat("x", prd.MaxBytes+1))))
	w.expect(run, "First todo")
	if len(contents(w.ticketFile("b"))) == 0 || len(w.notes) != 1 || !strings.Contains(w.notes[0], "b.md") {
		t.Fatalf("the ticket is gone, or the notes do not name it once: %q", w.notes)
	}
	w.ticket("b", "todo", "Second")
	w.expect(run, "First todo", "Second todo")
}

func TestSaveIsStaleWhenATicketArrivesFirst(t *testing.T) {
	w := newWorld(t)
	w.ticket("a", "todo", "First")
	run := w.start()
	defer w.close(run)
	rec, tip := w.expect(run, "First todo")
	rec.PRD.Stories[0].Status = prd.Done
	w.ticket("b", "todo", "Second")
	if err := run.Save(t.Context(), rec, tip); !errors.Is(err, record.ErrStale) {
		t.Fatalf("got %v, want a stale record", err)
	}
	w.expect(run, "First todo", "Second todo")
}

func TestTheBranchIsResumedRenewedOrNumbered(t *testing.T) {
	w := newWorld(t)
	w.ticket("a", "todo", "First")
	run := w.start()
	rec, tip := w.expect(run, "First todo")
	rec.PRD.Stories[0].Status, rec.State.Finish = prd.Done, &record.Finish{}
	w.check(run.Save(t.Context(), rec, tip))
	w.close(run)
	for _, step := range []struct {
		git  []string
		want Target
	}{
		{[]string{"switch", "main"}, Target{Branch: "ralph/tickets", From: "main"}},
		{[]string{"commit", "--allow-empty", "-m", "Squashed"}, Target{Branch: "ralph/tickets-2", From: "main", New: true}},
		{[]string{"merge", "-m", "Merged", "ralph/tickets"}, Target{Branch: "ralph/tickets", From: "main", New: true}},
	} {
		if w.git(step.git...); w.target() != step.want {
			t.Errorf("after git %s: got %+v, want %+v", step.git[0], w.target(), step.want)
		}
	}
	for _, name := range []string{"-f", "a..b", "HEAD", "a b"} {
		if _, err := w.repo.Target(t.Context(), config.Default().Git, prd.PRD{BranchName: name}, "prd.json"); err == nil {
			t.Errorf("%q was taken for a branch", name)
		}
	}
}

func TestOriginReadsEachKindOfAddress(t *testing.T) {
	w := newWorld(t)
	for address, web := range map[string]string{
		"git@github.com:acme/shop.git":           "",
		"ssh://git@github.com:22/acme/shop":      "",
		"https://writer@github.com/acme/shop/":   "https://github.com/",
		"https://github.com:8443/acme/shop.git/": "https://github.com:8443/",
	} {
		w.git("config", "remote.origin.url", address)
		if got, err := w.repo.Origin(t.Context()); err != nil || got != (Origin{Host: "github.com", Owner: "acme", Name: "shop", web: web}) {
			t.Errorf("%s: got %+v, %v", address, got, err)
		}
	}
}
