package record

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ralph/internal/prd"
)

func TestMain(m *testing.M) {
	// The same cases on every run, unless -rapid.seed asks for others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func oneOf[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

// simulation is a run that sessions and people change at random.
type simulation struct {
	rec   *Record
	truth Truth
	// mayPass holds the stories for which the present step has a passing review or a person's word.
	mayPass map[string]bool
}

// edit is a person who adds, drops, rewrites or ticks one story.
func (s *simulation) edit(t *rapid.T) {
	stories := slices.DeleteFunc(slices.Clone(s.rec.PRD.Stories), func(story prd.Story) bool {
		return s.truth == RecordWins && s.rec.Story(story.ID).Origin != ""
	})
	if s.truth == RecordWins {
		// An issue does not show Ralph's statuses.
		for i := range stories {
			stories[i].Status = prd.Todo
		}
	}
	id := oneOf(t, "id", "A", "B", "C")
	switch i := slices.IndexFunc(stories, func(story prd.Story) bool { return story.ID == id }); {
	case i < 0:
		stories = append(stories, prd.Story{ID: id, Title: id, Status: prd.Todo, Criteria: []string{"It works"}})
	case rapid.Bool().Draw(t, "rewrite"):
		stories[i].Criteria = append(slices.Clip(stories[i].Criteria), "It does more")
	case rapid.Bool().Draw(t, "tick"):
		stories[i].Status = oneOf(t, "status", prd.Todo, prd.Done, prd.Skipped, prd.Blocked)
		s.mayPass[id] = stories[i].Status == prd.Done
	default:
		stories = slices.Delete(stories, i, i+1)
	}
	s.rec.Adopt(prd.PRD{Stories: stories}, s.truth)
}

func (s *simulation) attempt(t *rapid.T) {
	id := s.rec.Next()
	if id == "" || s.rec.Phase() != Running {
		t.Skip("no session can start")
	}
	ended := s.rec.EndAttempt(id, time.Second)
	switch oneOf(t, "outcome", "pass", "unconfirm", "reject", "fail", "block") {
	case "pass":
		s.allowPass(id)
		ended.Pass(Result{Review: &Review{Passed: true}})
		ended.Committed("commit")
	case "unconfirm":
		ended.Unconfirm(Result{}, "nothing changed")
	case "reject":
		ended.Reject(Result{Review: &Review{Findings: []Finding{{Severity: Major, Title: "A defect"}}}}, 2)
	case "fail":
		ended.Fail("red")
	default:
		ended.Block(&Block{Reason: "red"})
	}
}

func (s *simulation) allowPass(id string) {
	for _, member := range family(s.rec, id) {
		s.mayPass[member] = true
	}
}

// end finishes or halts a run that has no story to work on, as the loop does.
func (s *simulation) end(t *rapid.T) {
	if s.rec.Next() != "" || s.rec.Phase() != Running {
		t.Skip("the run is not at its end")
	}
	if len(s.rec.Unfinished()) > 0 {
		s.rec.State.HaltWith(&Halt{Reason: HaltBlocked})
		return
	}
	passed := storyIDs(s.rec, func(story *prd.Story) bool { return story.Status == prd.Done })
	s.rec.Finish(&Finish{}, passed[:rapid.IntRange(0, len(passed)).Draw(t, "lost")])
	if len(s.rec.Unconfirmed()) > 0 {
		s.rec.State.HaltWith(&Halt{Reason: HaltUnconfirmed})
	}
}

func (s *simulation) retry(t *rapid.T) {
	s.rec.Retry(oneOf(t, "hint", "", "a hint"), nil)
	for id, state := range s.rec.State.Stories {
		if state.Block != nil || s.rec.State.Halt != nil {
			t.Fatalf("after a retry, %s has the block %+v and the run the halt %+v", id, state.Block, s.rec.State.Halt)
		}
	}
}

func (s *simulation) accept(t *rapid.T) {
	for _, id := range s.rec.Unconfirmed() {
		s.allowPass(id)
	}
	if s.rec.Accept("", "a writer"); len(s.rec.Unconfirmed()) > 0 || s.rec.State.HaltedFor(HaltUnconfirmed) {
		t.Fatalf("%q are still unconfirmed, or the run is still halted", s.rec.Unconfirmed())
	}
}

func (s *simulation) feedback(*rapid.T) {
	s.rec.AddBug(prd.Story{Title: "Feedback"}, Story{Origin: FromFeedback})
	s.rec.State.Resume()
}

// checked returns a step that changes a clone of the record, and then checks the invariants.
func (s *simulation) checked(step func(*rapid.T)) func(*rapid.T) {
	return func(t *rapid.T) {
		before, saved := s.rec, encode(t, s.rec)
		s.rec, s.mayPass = before.Clone(), map[string]bool{}
		step(t)
		if encode(t, before) != saved {
			t.Fatalf("changing a clone changed its original:\n%s", saved)
		}
		if left := s.rec.Unfinished(); s.rec.State.Finish != nil && len(left) > 0 {
			t.Fatalf("the run is finished, but %q are not", left)
		}
		for i := range s.rec.PRD.Stories {
			if fault := s.fault(before, &s.rec.PRD.Stories[i]); fault != "" {
				t.Fatalf("%s %s:\n%s", s.rec.PRD.Stories[i].ID, fault, encode(t, s.rec))
			}
		}
	}
}

// fault returns the invariant that a story breaks, or "".
func (s *simulation) fault(before *Record, story *prd.Story) string {
	state, was := s.rec.Story(story.ID), before.PRD.Story(story.ID)
	passed, hadPassed := story.Status == prd.Done, was != nil && was.Status == prd.Done
	listed := func(id string) bool { return id == "" || s.rec.PRD.Story(id) != nil }
	switch {
	case s.rec.PRD.Story(story.ID) != story:
		return "is listed twice"
	case passed && !hadPassed && !s.mayPass[story.ID]:
		return "passed with no review and no person's word"
	case passed && hadPassed && state.Result != nil && !slices.Equal(was.Criteria, story.Criteria):
		return "is passed for criteria that were not built"
	case passed && state.Waiting+state.Unconfirmed != "":
		return "is passed, and yet waits"
	case !listed(state.Parent) || !listed(state.Waiting):
		return "refers to a story that is not in the run"
	case s.rec.Next() == story.ID && (story.Status != prd.Todo || state.Block != nil):
		return "is next, and not open"
	}
	return ""
}

func encode(t *rapid.T, r *Record) string {
	state, err := r.State.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return string(prd.Marshal(r.PRD)) + string(state)
}

func TestNoSequenceOfTransitionsBreaksAnInvariant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{rec: &Record{}, truth: oneOf(t, "truth", RecordWins, SourceWins)}
		steps := map[string]func(*rapid.T){
			"edit": s.edit, "attempt": s.attempt, "end": s.end, "retry": s.retry, "accept": s.accept, "feedback": s.feedback,
		}
		for name, step := range steps {
			steps[name] = s.checked(step)
		}
		t.Repeat(steps)
	})
}
