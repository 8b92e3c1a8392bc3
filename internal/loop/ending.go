package loop

import (
	"context"
	"strings"

	"ralph/internal/record/event"
	"ralph/internal/text/cut"
)

// maxShownDiff is how much of an attempt's change observers get.
const maxShownDiff = 64 << 10

// ending describes the attempt that has just ended, for observers. With no failure, its work was committed.
func (a *attempt) ending(ctx context.Context, f *failure) *event.Ending {
	w, e := a.work, &event.Ending{Story: a.story.ID}
	if a.rec.State.Request != nil && !w.empty() {
		// A diff that cannot be made is only missing from a page. The extra bytes let a secret at the limit be recognised.
		diff, _ := a.Repo.Patch(ctx, w.diff.Before, w.diff.After, 3, 2*maxShownDiff)
		e.Diff = cut.Truncate(a.Redactor.String(diff), maxShownDiff)
	}
	if f != nil {
		e.Output = f.output
		return e
	}
	if review := w.result.Review; review != nil && !review.Passed {
		e.RejectedBy = append(e.RejectedBy, event.Review)
	}
	if len(w.owed.Failing()) > 0 {
		e.RejectedBy = append(e.RejectedBy, event.Acceptance)
	}
	return e
}

// announceFailure tells observers of a failed attempt, and of the block that it may have led to.
func (a *attempt) announceFailure(ctx context.Context, f *failure, blocked bool) {
	ending := a.ending(ctx, f)
	tell := func(kind event.Kind, text string) {
		e := a.event(kind, "", text)
		e.Ending, ending = ending, nil
		a.emit(e)
	}
	if !f.final {
		tell(event.AttemptFailed, f.reason)
	}
	if blocked {
		tell(event.StoryBlocked, strings.TrimSpace(f.reason+" "+f.question))
	}
}
