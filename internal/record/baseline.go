package record

import "slices"

// Baseline is what the gates said before the first session.
type Baseline struct {
	Checked bool `json:"checked"`
	// Red is set when the gates failed and the run went on regardless.
	Red      bool `json:"red,omitempty"`
	AllowRed bool `json:"allow_red,omitempty"`
	// Measured are the names of the gates that gave a result for each test.
	Measured []string `json:"measured,omitempty"`
	// Excused is what the run goes on without.
	Excused Excused `json:"excused,omitzero"`
	// NoGates is set when no gate can run: there is none, or each is left to CI.
	NoGates bool `json:"no_gates,omitempty"`
	// Gates are the commands of the found gates that could run.
	Gates []string `json:"gates,omitempty"`
	// LeftToCI are the found gates that cannot run on the base, and SkippedSetup the found setup commands that fail there.
	LeftToCI     []LeftGate `json:"left_to_ci,omitempty"`
	SkippedSetup []string   `json:"skipped_setup,omitempty"`
}

// LeftGate is a gate that Ralph cannot run.
type LeftGate struct {
	Name string `json:"name"`
	Cmd  string `json:"cmd"`
	// Reason completes "It cannot run because ...". Program is the one that is not installed, if that is the reason.
	Reason  string `json:"reason"`
	Program string `json:"program,omitempty"`
	// Fallback is set when the project's own test command runs in its place.
	Fallback bool `json:"fallback,omitempty"`
	// Output is what it printed on the base, if it was started. It is not stored.
	Output string `json:"-"`
	// Job is how the names of CI's check runs for the gate start; empty when that is not known.
	Job string `json:"job,omitempty"`
	// CI is what those checks said of the commit Head.
	CI   CIResult `json:"ci,omitempty"`
	Head string   `json:"head,omitempty"`
}

// CIResult is what the repository's own CI said. It is empty until CI has finished.
type CIResult string

// The results of CI.
const (
	CIPassed CIResult = "passed"
	CIFailed CIResult = "failed"
)

// Left returns the entry of a gate that is left to CI, or nil.
func (b Baseline) Left(name, cmd string) *LeftGate {
	if i := slices.IndexFunc(b.LeftToCI, func(g LeftGate) bool { return g.Name == name && g.Cmd == cmd }); i >= 0 {
		return &b.LeftToCI[i]
	}
	return nil
}

// LeftToCI returns the gates that have not run here, each with CI's result only if that is for the branch's head.
func (r *Record) LeftToCI() (left []LeftGate) {
	for _, g := range r.State.Baseline.LeftToCI {
		if finish := r.State.Finish; finish != nil && slices.ContainsFunc(finish.Gates, func(ran Gate) bool { return ran.Name == g.Name }) {
			continue
		}
		if g.Head != r.State.Branch.Head {
			g.CI = ""
		}
		left = append(left, g)
	}
	return left
}
