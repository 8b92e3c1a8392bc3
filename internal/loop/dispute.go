package loop

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd/criterion"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/review"
)

// settleDispute has a fresh reviewer decide whether the code meets the criteria of the tests that a session objects to.
// If it does, those tests are overruled and leave the work. Each test can be disputed once.
func (a *attempt) settleDispute(ctx context.Context, objection string) error {
	w := a.work
	objection = cut.Truncate(a.Redactor.String(objection), maxReason)
	tests := disputed(w.failingTests(true), objection)
	if len(tests) == 0 || a.sessions.panel == nil {
		return nil
	}
	verdict, err := a.askAboutDispute(ctx, tests, objection)
	dispute := &record.Dispute{Objection: cmp.Or(objection, "No reason was given.")}
	if unreadable, ok := errors.AsType[*review.UnreadableError](err); ok {
		dispute.Ruling = "No reviewer could decide: " + unreadable.Reason
	} else if err != nil {
		return err
	} else {
		dispute.Ruling = ruling(verdict.Review)
	}
	for _, set := range w.owed.ByStory {
		for i, t := range set.Tests {
			if slices.ContainsFunc(tests, func(d owedTest) bool { return d.Name == t.Name && d.File == t.File }) {
				if set.Tests[i].Dispute = dispute; dispute.Ruling == "" {
					set.Tests[i].Outcome = record.TestOverruled
				}
			}
		}
	}
	if dispute.Ruling == "" {
		a.overruling = &verdict
		if err := w.dropOverruled(ctx); err != nil {
			return err
		}
	}
	return a.recorder.update(ctx, func(tx *record.Tx) error {
		w.owed.save(tx.Record, false)
		return a.stillWanted(tx.Record)
	})
}

// disputed returns the tests, not yet ruled on, that an objection names, or all of them if it names none.
func disputed(failing []owedTest, objection string) []owedTest {
	open := slices.DeleteFunc(failing, func(t owedTest) bool { return t.Dispute != nil })
	for _, name := range []func(owedTest) string{
		func(t owedTest) string { return t.Name },
		func(t owedTest) string { return path.Base(t.File) },
	} {
		if named := slices.DeleteFunc(slices.Clone(open), func(t owedTest) bool { return !strings.Contains(objection, name(t)) }); len(named) > 0 {
			return named
		}
	}
	return open
}

// ruling returns why the disputed tests stand, or "" when the review has verified each of their criteria.
func ruling(r record.Review) string {
	var reasons []string
	for _, c := range r.Criteria {
		switch {
		case c.Process, c.Standing == record.Verified:
		case c.Standing == record.Unmet:
			reasons = append(reasons, cmp.Or(c.Note, "the criterion is not met"))
		default:
			reasons = append(reasons, "the reviewer could not confirm the criterion")
		}
	}
	return cut.Truncate(strings.Join(append(reasons, record.Review{Findings: r.Findings}.Defects()...), "; "), maxReason)
}

// askAboutDispute shows a reviewer the tests, the objection and the change that the tests were written for.
func (a *attempt) askAboutDispute(ctx context.Context, tests []owedTest, objection string) (verdict review.Verdict, err error) {
	funds, err := a.beforeReview(ctx, a.Config.Review.Reviewers)
	if err != nil {
		return verdict, err
	}
	defer funds.release(ctx)
	w := a.work
	story := *cmp.Or(a.rec.PRD.Story(a.state().Parent), &a.story)
	before := w.diff.Before
	if result := a.rec.Story(story.ID).Result; result != nil && result.Commit != "" {
		if parent, err := a.Repo.TreeOf(result.Commit + "^"); err == nil {
			before = parent
		}
	}
	request, err := a.reviewRequest(ctx, before)
	if err != nil {
		return verdict, err
	}
	request.Story, request.Original, request.Dispute = story, nil, &review.Dispute{Objection: objection}
	var criteria []string
	for _, t := range tests {
		criteria = append(criteria, t.Criteria...)
		request.Dispute.Tests = append(request.Dispute.Tests, review.DisputedTest{Test: t.Test, Source: t.Source})
	}
	if request.Story.Criteria = slices.Compact(slices.Sorted(slices.Values(criteria))); len(criteria) == 0 {
		request.Story.Criteria = criterion.ToJudge(story)
	}
	s := a.sessions.start(ctx, w, funds, event.Review, "")
	request.Session = s.Session
	err = s.run(ctx, func() (_ record.Spend, err error) {
		verdict, err = a.sessions.panel.Decide(ctx, request, func() error { return w.restore(ctx) })
		return verdict.Spend, err
	})
	return verdict, a.askForMore(err, funds)
}

// dropOverruled takes the files with an overruled test out of the work, since no gate would pass with them. Their other
// tests must still pass.
func (w *work) dropOverruled(ctx context.Context) error {
	were := w.owed.locked
	w.owed.lock(w.Repo.Tree(w.diff.Before))
	var edits []git.Edit
	for _, e := range were {
		if !w.owed.locks(e) {
			edits = append(edits, git.Edit{Path: e.Path, Remove: true})
		}
	}
	tree, err := w.Repo.Edit(w.diff.After, edits)
	if err == nil {
		_, err = w.amend(ctx, tree)
	}
	return err
}

// settledByDispute reports whether the story had nothing to do but pass tests that have been overruled.
func (a *attempt) settledByDispute() bool {
	return a.overruling != nil && a.work.empty() && a.state().Parent != "" && a.rec.ReviewsPassed(a.story.ID)
}
