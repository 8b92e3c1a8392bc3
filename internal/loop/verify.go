package loop

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"ralph/internal/check/guard"
	"ralph/internal/check/runner"
	"ralph/internal/git"
	"ralph/internal/prd/criterion"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/review"
)

const maxReviewPatch = 4 << 20

// verify finds out what w.tree is worth. A failed review is a result; only what keeps it from a commit is a *failure.
func (l *loop) verify(ctx context.Context, w *work) error {
	if w.state().Origin == record.FromLoop && len(w.changes) == 0 {
		return nil
	}
	if err := l.resolved(w); err != nil {
		return err
	}
	if err := l.gateWork(ctx, w); err != nil {
		return err
	}
	if w.state().Merge != "" && len(w.changes)+len(w.conflicts) == 0 {
		// A clean merge holds no one's work but the two sides'.
		return nil
	}
	if err := l.examineTests(ctx, w); err != nil {
		return err
	}
	if l.panel == nil {
		w.result.Criteria = review.Settle(w.story.Criteria, w.result.Gates)
		w.doubtLeftGates(w.result.Criteria)
		if len(w.changes) == 0 {
			w.unconfirmed = noChange
		}
		return nil
	}
	return l.review(ctx, w)
}

func (l *loop) review(ctx context.Context, w *work) error {
	rec, _, err := l.load(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(w.current(rec), l.mayPay(ctx, rec)); err != nil {
		return err
	}
	request, err := l.reviewRequest(ctx, w)
	if err != nil {
		return err
	}
	request.Session.BudgetUSD = l.budget(rec) - rec.State.Allowance.USD
	l.emit(w.event(event.StepStarted, event.Review, ""))
	began := time.Now()
	judged, err := l.panel.Judge(ctx, request, func() error { return w.lane.Restore(ctx, w.tree) })
	l.charge(ctx, charge{story: w.story.ID, spend: judged.Spend})
	l.sessionEnded(w, event.Review, judged.Spend, began)
	var unreadable *review.UnreadableError
	if errors.As(err, &unreadable) {
		const reason = "The review crashed or could not be read three times. Check `review.agent_command`."
		return l.unlessBroke(ctx, &failure{reason: reason, output: unreadable.Reason, final: true})
	}
	if err != nil {
		return providerPause(err)
	}
	w.result.Review = &judged.Review
	w.doubtLeftGates(judged.Review.Criteria)
	if judged.Review.Passed {
		w.unconfirmed = l.doubt(w, judged)
	}
	return nil
}

func (l *loop) reviewRequest(ctx context.Context, w *work) (review.Request, error) {
	patch, err := l.Repo.Patch(ctx, w.start, w.tree, 3, maxReviewPatch)
	request := review.Request{
		Story: w.story, Original: w.rec.PRD.Story(w.state().Parent),
		Patch: patch, Changes: w.changes, Tree: l.Repo.Tree(w.tree),
		Gates: w.result.Gates, Proof: w.result.Proof, Notes: w.result.Notes,
		Guards: l.Config.Guards, Hint: hint(w), Session: l.newSession(w, event.Review),
	}
	request.Story.Criteria = criterion.ToJudge(w.story)
	for _, image := range w.images {
		request.Images = append(request.Images, image.file)
		request.Session.ReadDirs = []string{filepath.Join(w.lane.Site.Temp, runner.ArtifactDir)}
	}
	return request, err
}

const noChange = "The session changed nothing."

// doubt returns why a passing review does not pass the story, or "" when Ralph has checked something itself.
func (l *loop) doubt(w *work, judged review.Verdict) string {
	if len(w.changes) == 0 {
		return noChange
	}
	if judged.Anchored || w.result.Proof == record.Proven || !judged.JudgesCriteria {
		return ""
	}
	// A clean checkout confirms the first two, and a round of a package promises nothing in particular.
	if origin := w.origin(); origin == record.FromFinal || origin == record.FromMerge || origin == record.FromLoop {
		return ""
	}
	if !slices.ContainsFunc(w.changes, func(c git.Change) bool { return l.class(c) != guard.Test }) {
		return "Only tests changed, and they pass without any other change."
	}
	return "The reviewer's evidence points at nothing that the story changed, and no test went from red to green."
}

func (l *loop) class(c git.Change) guard.Class { return guard.Classify(l.Config.Guards, c.Path) }
