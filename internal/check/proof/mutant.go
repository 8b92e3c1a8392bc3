package proof

import (
	"context"

	"ralph/internal/check/gate"
	"ralph/internal/check/mutation"
)

// Mutant reports whether the gates notice an edit that breaks After on purpose. It is a mutation.Input's Try.
func (t *Trials) Mutant(ctx context.Context, mutant mutation.Mutant) (mutation.Outcome, error) {
	red, err := t.try(ctx, t.Gates, t.After, mutant.Edit)
	switch {
	case err != nil || red != nil && gate.BuildFailure(*red):
		return mutation.Broken, err
	case red != nil:
		return mutation.Red, nil
	default:
		return mutation.Green, nil
	}
}
