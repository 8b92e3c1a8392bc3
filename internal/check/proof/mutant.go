package proof

import (
	"context"
	"time"

	"ralph/internal/check/gate"
	"ralph/internal/check/mutation"
	"ralph/internal/check/results"
	"ralph/internal/config"
)

// minTrialTime is the shortest time after which broken code counts as having hung the tests.
const minTrialTime = 20 * time.Second

// withinLimit runs a trial of broken code, which may never end. One that hangs shows nothing, and is no error.
func (t *Trials) withinLimit(ctx context.Context, trial func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, max(minTrialTime, 5*t.GateTime))
	defer cancel()
	if err := trial(limited); limited.Err() == nil {
		return err
	}
	return ctx.Err()
}

// Mutant reports whether a test notices an edit that breaks After on purpose. It is a mutation.Input's Try.
// Where it is known which tests run the broken file, only those are run.
func (t *Trials) Mutant(ctx context.Context, m mutation.Mutant) (mutation.Outcome, error) {
	gates := t.wholeGates()
	if t.Now.Measured() {
		found, err := t.run(ctx, t.Now.Coverage[m.Edit.Path].TestFiles, t.After, m.Edit)
		switch {
		case err != nil:
			return mutation.Broken, err
		case len(found.Where(t.newlyFails)) > 0:
			return mutation.Red, nil
		case found.unbuilt && !t.Now.unbuilt || !found.Measured():
			return mutation.Broken, nil
		}
		gates = t.unmeasured(gates)
	}
	red, err := t.try(ctx, gates, t.After, m.Edit)
	switch {
	case err != nil || red != nil && gate.BuildFailure(*red):
		return mutation.Broken, err
	case red != nil:
		return mutation.Red, nil
	default:
		return mutation.Green, nil
	}
}

func (t *Trials) newlyFails(test results.Test) bool {
	return test.Status == results.Failed && !t.Now.Has(test, results.Failed)
}

// unmeasured returns those of some gates that give no result for each test.
func (t *Trials) unmeasured(gates []config.Gate) (rest []config.Gate) {
	for _, g := range gates {
		if !t.Now.gates[g.Name] {
			rest = append(rest, g)
		}
	}
	return rest
}
