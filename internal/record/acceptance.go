package record

import (
	"maps"
	"slices"
	"strings"

	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// Acceptance is what the independent tester wrote for a story, and what has become of it.
type Acceptance struct {
	// Problem says why the tester has nothing, or less than it wrote, to show.
	Problem string           `json:"problem,omitempty"`
	Files   []AcceptanceFile `json:"files,omitempty"`
	Tests   []AcceptanceTest `json:"tests,omitempty"`
}

// AcceptanceFile is a test, a helper or a fixture of the tester's.
type AcceptanceFile struct {
	Path string `json:"path"`
	// Stored is its path in the record.
	Stored     string `json:"stored,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	// Unfit is set when a gate other than the tests, such as a linter, refuses the file, so that it can never be committed.
	Unfit bool `json:"unfit,omitempty"`
	// Committed is set once the branch has it.
	Committed bool `json:"committed,omitempty"`
}

// TestOutcome is what an acceptance test did when Ralph last ran it.
type TestOutcome string

// The outcomes of an acceptance test. Only the first two say anything about the code.
const (
	TestPassed TestOutcome = "passed"
	TestFailed TestOutcome = "failed"
	// TestNotRun is one that does not build, is skipped, or that no gate runs.
	TestNotRun TestOutcome = "not_run"
	TestFlaky  TestOutcome = "flaky"
	// TestOverruled is one that a reviewer found wrong in a dispute.
	TestOverruled TestOutcome = "overruled"
)

// AcceptanceTest is one of the tester's tests. Where the gates give no result for each test, it is a whole file.
type AcceptanceTest struct {
	Test
	// Criteria are those that the tester says it checks.
	Criteria []string    `json:"criteria,omitempty"`
	Outcome  TestOutcome `json:"outcome"`
	Dispute  *Dispute    `json:"dispute,omitempty"`
}

// Dispute is an implementer's objection to a test, and a fresh reviewer's answer.
type Dispute struct {
	Objection string `json:"objection"`
	// Ruling is why the test stands; it is empty when the test was overruled.
	Ruling string `json:"ruling,omitempty"`
}

// With returns the tests that have an outcome. The receiver may be nil.
func (a *Acceptance) With(outcome TestOutcome) []AcceptanceTest {
	if a == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.Tests), func(t AcceptanceTest) bool { return t.Outcome != outcome })
}

// Fails reports whether a test fails. The receiver may be nil.
func (a *Acceptance) Fails() bool { return len(a.With(TestFailed)) > 0 }

// Clone returns a copy whose tests and files may be changed.
func (a *Acceptance) Clone() *Acceptance {
	return &Acceptance{Problem: a.Problem, Files: slices.Clone(a.Files), Tests: slices.Clone(a.Tests)}
}

// ToCommit returns the files that go in with a fix: those with a failing test, and the helpers and fixtures. It leaves
// out a file that no fix could make green, as one with a flaky test.
func (a *Acceptance) ToCommit() []AcceptanceFile {
	failing := a.With(TestFailed)
	holds := func(tests []AcceptanceTest, f AcceptanceFile) bool {
		return slices.ContainsFunc(tests, func(t AcceptanceTest) bool { return t.File == f.Path })
	}
	unsound := slices.Concat(a.With(TestFlaky), a.With(TestNotRun), a.With(TestOverruled))
	files := slices.DeleteFunc(slices.Clone(a.Files), func(f AcceptanceFile) bool {
		return f.Unfit || holds(unsound, f) || holds(a.Tests, f) && !holds(failing, f)
	})
	if !slices.ContainsFunc(files, func(f AcceptanceFile) bool { return holds(failing, f) }) {
		return nil
	}
	return files
}

// Defects returns the criteria of the BUG story for the failing tests. The receiver may be nil.
func (a *Acceptance) Defects() (defects []string) {
	for _, t := range a.With(TestFailed) {
		if defects = append(defects, t.Criteria...); len(t.Criteria) == 0 {
			defects = append(defects, "The code does what this acceptance test expects: "+cut.Truncate(escape.OneLine(t.Name), 200))
		}
	}
	return unique(defects)
}

func unique(texts []string) (kept []string) {
	for _, text := range texts {
		if !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}

// AcceptanceOwed returns, by the id of the story that they were written for, copies of the acceptance tests that a
// story's work must pass: for a BUG story those of its original, and for a repair of the clean checkout all that fail.
func (r *Record) AcceptanceOwed(id string) map[string]*Acceptance {
	owed := map[string]*Acceptance{}
	for other, s := range r.State.Stories {
		if s.Acceptance != nil && (other == r.Story(id).Parent || r.Story(id).Origin == FromFinal && s.Acceptance.Fails()) {
			owed[other] = s.Acceptance.Clone()
		}
	}
	return owed
}

// AcceptanceKept returns, by story, copies of the acceptance tests of all the run's stories.
func (r *Record) AcceptanceKept() map[string]*Acceptance {
	kept := map[string]*Acceptance{}
	for id, s := range r.State.Stories {
		if s.Acceptance != nil && r.PRD.Story(id) != nil {
			kept[id] = s.Acceptance.Clone()
		}
	}
	return kept
}

// SetAcceptance records acceptance tests by story, and drops the stored files of those that they replace.
func (r *Record) SetAcceptance(byStory map[string]*Acceptance) {
	for id, now := range byStory {
		if before := r.Story(id).Acceptance; before != nil {
			maps.DeleteFunc(r.Files, func(path, _ string) bool { return before.stores(path) && !now.stores(path) })
		}
		r.Edit(id).Acceptance = now
	}
}

func (a *Acceptance) stores(path string) bool {
	return a != nil && slices.ContainsFunc(a.Files, func(f AcceptanceFile) bool { return f.Stored == path })
}

func dropAcceptance(r *Record, id string) {
	if r.Story(id).Acceptance != nil {
		r.SetAcceptance(map[string]*Acceptance{id: nil})
	}
}

// Rejected reports whether a story's committed work failed its review or an acceptance test.
func (r *Record) Rejected(id string) bool {
	result := r.Story(id).Result
	return result != nil && (result.Review != nil && !result.Review.Passed || r.Story(r.Original(id)).Acceptance.Fails())
}

// defects returns what is wrong with a rejected story.
func defects(r *Record, id string) []string {
	found := r.Story(r.Original(id)).Acceptance.Defects()
	if review := r.Story(id).Result.Review; review != nil {
		found = append(review.Defects(), found...)
	}
	return unique(found)
}

// rejectedBy names what found a rejected story's defects, to start a sentence.
func rejectedBy(r *Record, id string) string {
	var finders []string
	if review := r.Story(id).Result.Review; review != nil && !review.Passed {
		finders = append(finders, "review")
	}
	if r.Story(r.Original(id)).Acceptance.Fails() {
		finders = append(finders, "acceptance tests")
	}
	return "The " + strings.Join(finders, " and the ")
}

// ReviewsPassed reports whether the last review before a BUG story found nothing, so that only tests brought it about.
func (r *Record) ReviewsPassed(bug string) bool {
	ids := family(r, bug)
	at := slices.Index(ids, bug)
	if at < 1 {
		return false
	}
	result := r.Story(ids[at-1]).Result
	return result != nil && result.Review != nil && result.Review.Passed
}
