package review

import (
	"context"
	"slices"

	"ralph/internal/record"
)

// Dispute is an implementer's objection to acceptance tests that fail.
type Dispute struct {
	Tests     []DisputedTest
	Objection string
}

// DisputedTest is a failing test. Source is its file's text, unless an earlier test of the dispute has that.
type DisputedTest struct {
	record.Test
	Source string
}

// Decide is Judge for a dispute, by the first reviewer that judges criteria.
func (p *Panel) Decide(ctx context.Context, req Request, restore func() error) (Verdict, error) {
	first := slices.IndexFunc(p.reviewers, reviewer.judgesCriteria)
	if first < 0 {
		return Verdict{}, &UnreadableError{Reason: "CodeRabbit judges no criteria"}
	}
	return (&Panel{p.reviewers[first : first+1]}).Judge(ctx, req, restore)
}
