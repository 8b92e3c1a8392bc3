package record

import "slices"

// Verification is the evidence for a change that Ralph did not make.
type Verification struct {
	// Base is the merge base of Head and the branch BaseName.
	BaseName string   `json:"base_name"`
	Base     string   `json:"base"`
	Head     string   `json:"head"`
	Baseline Baseline `json:"baseline"`
	Result
	// Failure is why the checks ended early, and Output what a command printed.
	Failure string  `json:"failure,omitempty"`
	Output  string  `json:"output,omitempty"`
	Reading Reading `json:"reading"`
	// NoReview says why there is no review, although one was asked for.
	NoReview    string      `json:"no_review,omitempty"`
	Acceptance  *Acceptance `json:"acceptance,omitempty"`
	Spend       Spend       `json:"spend"`
	TesterSpend Spend       `json:"tester_spend,omitzero"`
	Seconds     float64     `json:"seconds"`
	// RefusedHosts is empty but on a worker with an allowlist.
	RefusedHosts RefusedHosts `json:"refused_hosts,omitempty"`
}

// RedGates returns the names of the blocking gates that fail, whether or not they do on the base.
func (v *Verification) RedGates() (names []string) {
	for _, g := range v.Gates {
		if !g.Passed && (g.Blocking || slices.Contains(v.Baseline.Excused.Gates, g.Name)) {
			names = append(names, g.Name)
		}
	}
	return names
}

// Regressed reports whether a test, as the base has it, fails on the new code.
func (v *Verification) Regressed() bool {
	return slices.ContainsFunc(v.Notes, func(n Note) bool {
		return n.Kind == ChangedExpectation || slices.ContainsFunc(n.Tests, func(t Test) bool { return t.Message != "" && n.Kind != SkippedTest })
	})
}

// Rejected reports whether the reviewer or the independent tester found a defect.
func (v *Verification) Rejected() bool {
	return v.Review != nil && !v.Review.Passed || v.Acceptance.Fails()
}

// Passed reports whether nothing is red.
func (v *Verification) Passed() bool {
	return v.Failure == "" && len(v.RedGates()) == 0 && !v.Regressed() && !v.Rejected()
}
