package loop

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"ralph/internal/agent/memory"
	"ralph/internal/check"
	"ralph/internal/check/proof"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/prd/criterion"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/review"
)

const (
	noChange   = "The session changed nothing."
	unanchored = "The reviewer approved, but cited no line or test that the story changed, and no test went from red to green."
)

// judge gives checked work a verdict on its criteria: the reviewers', or with review off what the gates settle.
func (a *attempt) judge(ctx context.Context) error {
	result := &a.work.result
	if a.sessions.panel == nil {
		result.Criteria = review.Settle(a.story.Criteria, result.Gates)
		review.UnverifyLeftGates(result.Criteria, result.Gates, a.rec.LeftToCI())
		if a.work.empty() {
			a.unconfirmed = noChange
		}
		return nil
	}
	verdict, err := a.runReviewers(ctx)
	if unreadable, ok := errors.AsType[*review.UnreadableError](err); ok {
		const reason = "The review crashed or could not be read three times. Check `review.agent_command`."
		return cmp.Or[error](a.sessions.budget.spentError(ctx), &failure{reason: reason, output: unreadable.Reason, final: true, sound: true})
	}
	if err != nil {
		return err
	}
	if result.Review = &verdict.Review; len(verdict.Unseen) > 0 {
		result.Notes = append(result.Notes, check.NoteOnFiles(record.Unreviewed, verdict.Unseen))
	}
	review.UnverifyLeftGates(verdict.Review.Criteria, result.Gates, a.rec.LeftToCI())
	if verdict.Review.Passed {
		a.unconfirmed = a.unconfirmedReason(verdict)
	}
	return nil
}

// runReviewers has the work reviewed, with the independent tester beside the review. What either has already said of
// these very files is not bought again.
func (a *attempt) runReviewers(ctx context.Context) (verdict review.Verdict, err error) {
	w := a.work
	saved := a.checkpoints.about(w.draft(record.NeedsChecks))
	needsTester := a.wantsTester() && saved.Acceptance == nil
	if saved.Acceptance != nil && a.wantsTester() {
		w.keepTests(savedTests(saved))
	}
	if v := saved.Verdict; v != nil {
		verdict = review.Verdict{Review: v.Review, Anchored: v.Anchored, JudgesCriteria: v.JudgesCriteria, Unseen: v.Unseen}
		verdict.Review.Criteria = slices.Clone(v.Review.Criteria)
		if !needsTester {
			return verdict, nil
		}
	}
	agents := a.Config.Review.Reviewers
	if needsTester {
		agents = append(slices.Clip(agents), a.Config.Acceptance.Agent)
	}
	funds, err := a.beforeReview(ctx, agents)
	if err != nil {
		return verdict, err
	}
	defer funds.release(ctx)
	each, awaitTester := funds.usd, func(err error) error { return err }
	if needsTester && saved.Verdict == nil {
		each /= 2
	}
	var reviewer *session
	if saved.Verdict == nil {
		reviewer = a.sessions.start(ctx, w, funds, event.Review, "")
		reviewer.BudgetUSD = each
	}
	if needsTester {
		tester := a.sessions.start(ctx, w, funds, event.Acceptance, "")
		tester.BudgetUSD, tester.providers = each, []string{a.sessions.tester.Provider()}
		awaitTester = a.startTester(ctx, tester)
	}
	if reviewer != nil {
		verdict, err = a.runPanel(ctx, reviewer)
	}
	return verdict, a.askForMore(awaitTester(err), funds)
}

func (a *attempt) runPanel(ctx context.Context, s *session) (verdict review.Verdict, err error) {
	w := a.work
	request, err := a.reviewRequest(ctx, w.diff.Before)
	if err != nil {
		return verdict, err
	}
	if request.Session = s.Session; len(request.Images) > 0 {
		request.Session.ReadDirs = append(slices.Clip(s.ReadDirs), filepath.Join(w.lane.Site.Temp, runner.ArtifactDir))
	}
	err = s.run(ctx, func() (_ record.Spend, err error) {
		verdict, err = a.sessions.panel.Judge(ctx, request, func() error { return w.restore(ctx) })
		return verdict.Spend, err
	})
	late, unrestored := errors.AsType[*review.RestoreError](err)
	if unrestored {
		verdict = late.Verdict
	}
	if err == nil || unrestored {
		saved := &record.Verdict{Review: verdict.Review, Anchored: verdict.Anchored, JudgesCriteria: verdict.JudgesCriteria, Unseen: verdict.Unseen}
		saved.Review.Criteria = slices.Clone(saved.Review.Criteria)
		a.checkpoints.amend(ctx, func(d *draft) { d.Verdict = saved })
	}
	return verdict, err
}

// beforeReview sets money aside for sessions of the agents, or returns why none may start.
func (a *attempt) beforeReview(ctx context.Context, agents []config.Agent) (*reservation, error) {
	rec, _, err := a.recorder.load(ctx)
	if err == nil {
		err = a.stillWanted(rec)
	}
	if err != nil {
		return nil, err
	}
	return a.reserve(ctx, nil, Providers(a.Agents, agents...)...)
}

// reviewRequest returns the request, less its session, for the change from the tree before to the work.
func (a *attempt) reviewRequest(ctx context.Context, before string) (request review.Request, err error) {
	w := a.work
	change := w.diff
	if before != change.Before {
		change.Before = before
		if change.Changes, err = a.Repo.Changes(ctx, before, change.After); err != nil {
			return request, err
		}
	}
	request, err = review.NewRequest(ctx, a.Repo, change, w.found)
	request.Story, request.Original, request.Project = a.story, a.rec.PRD.Story(a.state().Parent), a.project(ctx)
	request.Story.Criteria = criterion.ToJudge(a.story)
	request.TestsSuffice, request.Conventions, request.Guards, request.Hint = a.testsSuffice(), a.conventions(), a.Config.Guards, a.hint()
	return request, err
}

// conventions returns the base's AGENTS.md files, so that no session can instruct a reviewer or a tester.
func (a *attempt) conventions() string {
	return memory.Context(a.Repo.Tree(a.rec.State.Branch.Start), a.Config.Memory, "", check.Paths(a.work.diff.Changes))
}

// testsSuffice reports whether the story is one that tests alone fulfil, and its tests ran and passed.
func (a *attempt) testsSuffice() bool {
	result := a.work.result
	switch {
	case result.Type != prd.Test && (!a.work.found.OnlyTests || result.Type == prd.Feat || result.Type == prd.Fix):
		return false
	case a.Config.Proof == config.ProofOff:
		return len(proof.TestGates(a.work.runnable(a.work.plan), result.Gates)) > 0
	default:
		return result.Proof == record.PassesWithout
	}
}

// unconfirmedReason returns why a passing review does not pass the story, or "" when Ralph has checked something itself.
func (a *attempt) unconfirmedReason(verdict review.Verdict) string {
	shown, onlyTests := a.work.result.Proof, a.work.found.OnlyTests
	switch {
	case a.work.empty():
		return noChange
	case verdict.Anchored && !onlyTests || shown == record.Proven || a.testsSuffice() || !verdict.JudgesCriteria || a.kind.ReviewSuffices:
		return ""
	case a.kind.GetsTester && slices.ContainsFunc(a.work.owed.ByStory[a.story.ID].With(record.TestPassed), failsWithoutChange):
		return ""
	case onlyTests && shown == record.NotRun:
		return "Only tests changed, and no gate runs them."
	case onlyTests:
		return "Only tests changed, and they pass without any other change."
	default:
		return unanchored
	}
}

func failsWithoutChange(t record.AcceptanceTest) bool {
	return t.Fails == record.WithoutChange && len(t.Criteria) > 0
}
