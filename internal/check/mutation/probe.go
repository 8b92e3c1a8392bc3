package mutation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ralph/internal/record"
)

// minTrialTime is the shortest time after which a mutant counts as having hung the tests.
const minTrialTime = 20 * time.Second

// candidate is a hunk that can be broken, and what came of that.
type candidate struct {
	*hunk
	// left are the breakages not yet tried.
	left            []breakage
	noticed, broken int
}

func candidates(hunks []*hunk) (list []*candidate) {
	for _, h := range hunks {
		if left := slices.DeleteFunc(h.breakages(), func(b breakage) bool { return b.rank == unfair }); len(left) > 0 {
			list = append(list, &candidate{hunk: h, left: left})
		}
	}
	return list
}

// probe tries one mutant of each hunk in turn, until every hunk has a survivor or none left, or the budget is spent.
func probe(ctx context.Context, in Input, list []*candidate) error {
	budget, cancel := context.WithTimeout(ctx, in.Budget)
	defer cancel()
	for open := slices.Clone(list); len(open) > 0; {
		for _, c := range open {
			mutant := c.mutant(c.left[0])
			outcome, err := try(budget, in, mutant)
			if budget.Err() != nil {
				return context.Cause(ctx)
			}
			if err != nil {
				return err
			}
			c.note(mutant, outcome)
		}
		open = slices.DeleteFunc(open, func(c *candidate) bool { return c.Unnoticed || len(c.left) == 0 })
	}
	return nil
}

// try counts a mutant that hangs the tests as noticed.
func try(ctx context.Context, in Input, mutant Mutant) (Outcome, error) {
	trial, cancel := context.WithTimeout(ctx, max(minTrialTime, 5*in.GateTime))
	defer cancel()
	outcome, err := in.Try(trial, mutant)
	if trial.Err() != nil {
		return Red, nil
	}
	return outcome, err
}

func (c *candidate) note(mutant Mutant, outcome Outcome) {
	c.left = c.left[1:]
	switch outcome {
	case Red:
		c.noticed++
	case Broken:
		c.broken++
	case Green:
		c.Unnoticed, c.Reason = true, fmt.Sprintf("The tests stay green with %s on line %d.", mutant.How, mutant.Line)
	}
}

// report adds what was tried to the hunk's reason and to the counts.
func (c *candidate) report(reading *record.Reading) {
	switch {
	case c.Unnoticed:
	case c.noticed > 0:
		reading.Noticed++
		tried := "the one breakage tried"
		if c.noticed > 1 {
			tried = fmt.Sprintf("each of the %d breakages tried", c.noticed)
		}
		if len(c.left) > 0 {
			tried += fmt.Sprintf("; time ran out before %d more", len(c.left))
		}
		c.Reason += " A test notices " + tried + "."
	case c.broken > 0:
		c.Reason += " Breaking it only stopped the build, so it may be untested."
	default:
		return
	}
	reading.Tried++
}
