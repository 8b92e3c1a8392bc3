package report

import (
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// maxNames is how many tests or files a sentence names.
const maxNames = 5

// proofText says what a story's tests showed, or nothing when there is nothing to expect of them.
func proofText(r *record.Result) string {
	named := ""
	if len(r.Tests) > 0 {
		named = " They are " + codeNames(record.TestNames(r.Tests)) + "."
	}
	switch r.Proof {
	case record.Proven:
		return proven(r.Tests)
	case record.Inconclusive:
		return "Proof is inconclusive: without the change its tests do not build, or the gates were already red." + named
	case record.NotRun:
		return "Not proven: no gate runs the story's tests."
	case record.CannotFail:
		return "Not proven: its tests passed in every way that Ralph broke the new code." + named
	case record.PassesWithout:
		if !expectsProof(r) {
			return "Its tests run and pass, with and without the change." + named
		}
		return "Not proven: these tests pass without the change." + named
	case record.Untested:
		if expectsProof(r) || r.Type == prd.Test {
			return "The change is untested: no test was added or edited."
		}
	}
	return ""
}

// expectsProof reports whether the story is to change what the code does.
func expectsProof(r *record.Result) bool {
	return r.Type == "" || r.Type == prd.Feat || r.Type == prd.Fix
}

// lacksProof reports whether a story's tests show less than its type leads one to expect.
func lacksProof(r *record.Result) bool {
	switch r.Proof {
	case record.NotRun:
		// Where they are skipped, that note says it all.
		return !slices.ContainsFunc(r.Notes, func(n record.Note) bool { return n.Kind == record.SkippedTest })
	case record.CannotFail:
		return true
	case record.Untested:
		// Where tests went with their feature, that note says it all.
		removal := slices.ContainsFunc(r.Notes, func(n record.Note) bool { return n.Kind == record.DeletedTest })
		return !removal && (expectsProof(r) || r.Type == prd.Test)
	case record.PassesWithout, record.Inconclusive:
		return expectsProof(r)
	default:
		return false
	}
}

func proven(tests []record.Test) string {
	var parts []string
	for _, way := range []struct {
		how   record.Failing
		words string
	}{{record.WithoutChange, " without the change"}, {record.WhenBroken, " when the new code is broken"}} {
		names := record.TestNames(slices.DeleteFunc(slices.Clone(tests), func(t record.Test) bool { return t.Fails != way.how }))
		// A test stands for its subtests.
		all := slices.Clone(names)
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.ContainsFunc(all, func(group string) bool { return strings.HasPrefix(name, group+"/") })
		})
		if len(names) == 1 {
			parts = append(parts, codeNames(names)+" passes, and fails"+way.words)
		} else if len(names) > 1 {
			parts = append(parts, codeNames(names)+" pass, and fail"+way.words)
		}
	}
	if len(parts) == 0 {
		return "Proven: its tests fail without the change and pass with it. Which ones is unmeasured, as the gates give no result for each test."
	}
	return "Proven: " + strings.Join(parts, "; ") + "."
}

// codeNames lists the first names, each as code.
func codeNames(names []string) string {
	marked := slices.Clone(names)
	for i, name := range names[:min(len(names), maxNames)] {
		// Long names of tests and files tend to differ at their ends.
		if len(name) > 120 {
			name = "…" + cut.End(name, 110)
		}
		marked[i] = code(name, 120)
	}
	return cut.Names(marked, maxNames)
}
