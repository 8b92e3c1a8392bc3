package record

// TestCounts are how a gate's tests ended.
type TestCounts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed,omitempty"`
	Skipped int `json:"skipped,omitempty"`
}

// Test is one test, and what Ralph saw of it.
type Test struct {
	Name string `json:"name"`
	// File is empty when the runner does not say.
	File string `json:"file,omitempty"`
	// Message is the text of its failure.
	Message string `json:"message,omitempty"`
	// Fails is set on a story's test that Ralph saw able to fail.
	Fails Failing `json:"fails,omitempty"`
}

// Failing is how a passing test was made to fail.
type Failing string

// The ways to make a test fail.
const (
	WithoutChange Failing = "without_change"
	WhenBroken    Failing = "when_broken"
)

// TestNames returns the names of tests.
func TestNames(tests []Test) (names []string) {
	for _, t := range tests {
		names = append(names, t.Name)
	}
	return names
}

// Proof is what a story's tests did without the rest of its change; it is empty when proof is off.
type Proof string

// The outcomes of proof.
const (
	Proven        Proof = "proven"
	Inconclusive  Proof = "inconclusive"
	PassesWithout Proof = "passes_without_change"
	Untested      Proof = "untested"
	// NotRun means that no gate runs the story's tests.
	NotRun Proof = "not_run"
	// CannotFail means that they need the new code to build, and pass however it is broken.
	CannotFail Proof = "cannot_fail"
)
