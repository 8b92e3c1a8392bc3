package loop

import (
	"context"
	"regexp"
	"slices"
	"time"

	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// declineChecks takes a session's word that no change can mend its story's failed checks, which passes nothing. It
// returns errSuperseded when that ends the story, and nil when the work is to be judged as usual.
func (a *attempt) declineChecks(ctx context.Context) error {
	id := a.story.ID
	checks, said := a.rec.ChecksOf(id), cut.Truncate(escape.OneLine(a.Redactor.String(a.promise.Text)), maxReason)
	if len(checks) == 0 || a.rec.HasDefect(id) {
		return nil
	}
	changed := slices.ContainsFunc(a.work.diff.Changes, func(c git.Change) bool { return c.Path != a.Config.Memory.PatternsFile })
	// The change may mend the story's other checks.
	goesOn := changed && len(checks) > 1
	// A check that the session does not speak of gets another story, unless it names none.
	if named := namedIn(said, checks); goesOn || len(named) > 0 {
		checks = named
	}
	err := a.recorder.update(ctx, func(tx *record.Tx) error {
		if err := a.stillWanted(tx.Record); err != nil {
			return err
		}
		if tx.DeclineChecks(checks, record.NoChangeHelps, said); !goesOn {
			tx.EndAttempt(id, time.Since(a.began))
			tx.CloseCheckStory(id, record.ClosedNoChange)
		}
		return nil
	})
	if err != nil || goesOn {
		return err
	}
	a.checkpoints.landed()
	a.emit(a.event(event.Warning, "", "The session says that no change can help, so the story is closed and nothing is committed. "+said))
	return errSuperseded
}

// namedIn returns the names that stand in text as whole words.
func namedIn(text string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		named, _ := regexp.MatchString(`(?i)(^|\W)`+regexp.QuoteMeta(name)+`(\W|$)`, text) // a name that is not UTF-8 is not named
		return !named
	})
}
