package record

import "slices"

// Excused is what was red before the first session, and has not been green since. It does not block.
type Excused struct {
	// Tests are set aside in gates that otherwise pass.
	Tests []ExcusedTest `json:"tests,omitempty"`
	// Gates are the names of those that a writer told Ralph to go on without.
	Gates []string `json:"gates,omitempty"`
}

// ExcusedTest is a test that fails on the base.
type ExcusedTest struct {
	Gate string `json:"gate"`
	Name string `json:"name"`
	File string `json:"file,omitempty"`
}

// ExcusedBy returns what gates were red in, when they ran on the base. Whole gates are among it only with allowRed.
func ExcusedBy(gates []Gate, allowRed bool) (e Excused) {
	for _, g := range gates {
		for _, t := range g.SetAside {
			e.Tests = append(e.Tests, ExcusedTest{g.Name, t.Name, t.File})
		}
		if allowRed && g.Blocking && !g.Passed {
			e.Gates = append(e.Gates, g.Name)
		}
	}
	return e
}

// EndExcuses makes the tests and gates that have now been green block again.
func (b *Baseline) EndExcuses(gates []Gate) {
	tests, red := slices.Clone(b.Excused.Tests), slices.Clone(b.Excused.Gates)
	for _, g := range gates {
		if !g.Passed {
			continue
		}
		red = slices.DeleteFunc(red, func(name string) bool { return name == g.Name })
		tests = slices.DeleteFunc(tests, func(t ExcusedTest) bool {
			return t.Gate == g.Name && !slices.ContainsFunc(g.SetAside, func(still Test) bool { return still.Name == t.Name && still.File == t.File })
		})
	}
	b.Excused = Excused{Tests: append([]ExcusedTest(nil), tests...), Gates: append([]string(nil), red...)}
}
