package loop

import (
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
	maxReviewPatch = 4 << 20
	noChange       = "The session changed nothing."
)

// judge gives checked work a verdict on its criteria: the reviewers', or with review off what the gates settle.
func (a *attempt) judge(ctx context.Context) error {
	result := &a.work.result
	if a.sessions.panel == nil {
		result.Criteria = review.Settle(a.story.Criteria, result.Gates)
		unverifyLeftGates(result.Criteria, result.Gates, a.rec.LeftToCI())
		if a.work.empty() {
			a.unconfirmed = noChange
		}
		return nil
	}
	verdict, err := a.runReviewers(ctx)
	if unreadable, ok := errors.AsType[*review.UnreadableError](err); ok {
		const reason = "The review crashed or could not be read three times. Check `review.agent_command`."
		return a.sessions.budgetErrorOr(ctx, &failure{reason: reason, output: unreadable.Reason, final: true})
	}
	if err != nil {
		return err
	}
	if result.Review = &verdict.Review; len(verdict.Unseen) > 0 {
		result.Notes = append(result.Notes, check.NoteOnFiles(record.Unreviewed, verdict.Unseen))
	}
	unverifyLeftGates(verdict.Review.Criteria, result.Gates, a.rec.LeftToCI())
	if verdict.Review.Passed {
		a.unconfirmed = a.unconfirmedReason(verdict)
	}
	return nil
}

func (a *attempt) runReviewers(ctx context.Context) (verdict review.Verdict, err error) {
	rec, _, err := a.recorder.load(ctx)
	if err != nil {
		return verdict, err
	}
	if err := errors.Join(a.stillWanted(rec), a.sessions.mayStart(ctx, rec)); err != nil {
		return verdict, err
	}
	w := a.work
	patch, err := a.Repo.Patch(ctx, w.diff.Before, w.diff.After, 3, maxReviewPatch)
	if err != nil {
		return verdict, err
	}
	s := a.sessions.start(w, rec, event.Review, "")
	request := review.Request{
		Story: a.story, Original: a.rec.PRD.Story(a.state().Parent),
		Patch: patch, Changes: w.diff.Changes, Tree: a.Repo.Tree(w.diff.After),
		Gates: w.result.Gates, Proof: w.result.Proof, Notes: w.result.Notes,
		Type: w.result.Type, Tests: w.result.Tests, Passing: w.found.Passing, Unrun: w.result.Unrun, Unmeasured: w.result.Unmeasured,
		TestsSuffice: a.testsSuffice(), Project: a.rec.PRD.Description,
		// The base's copy, so that no session can instruct a reviewer.
		Conventions: memory.Context(a.Repo.Tree(a.rec.State.Branch.Start), a.Config.Memory, "", check.Paths(w.diff.Changes)),
		Guards:      a.Config.Guards, Hint: a.hint(), Session: s.Session,
	}
	request.Story.Criteria = criterion.ToJudge(a.story)
	for _, image := range w.found.Images {
		request.Images = append(request.Images, image.File)
		request.Session.ReadDirs = []string{filepath.Join(w.lane.Site.Temp, runner.ArtifactDir)}
	}
	err = s.run(ctx, func() (_ record.Spend, err error) {
		verdict, err = a.sessions.panel.Judge(ctx, request, func() error { return w.restore(ctx) })
		return verdict.Spend, err
	})
	return verdict, err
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
	case onlyTests && shown == record.NotRun:
		return "Only tests changed, and no gate runs them."
	case onlyTests:
		return "Only tests changed, and they pass without any other change."
	default:
		return "The reviewer's evidence points at nothing that the story changed, and no test went from red to green."
	}
}

// unverifyLeftGates takes back the verdict on a criterion, such as "Tests pass", that also concerns a gate left to CI.
func unverifyLeftGates(criteria []record.Criterion, ran []record.Gate, leftToCI []record.LeftGate) {
	for _, left := range leftToCI {
		if slices.ContainsFunc(ran, func(g record.Gate) bool { return g.Name == left.Name }) {
			continue
		}
		asIfRed := append(slices.Clip(ran), record.Gate{Name: left.Name, Cmd: left.Cmd})
		for i, c := range criteria {
			if c.Process && c.Gate != "" && review.Settle([]string{c.Text}, asIfRed)[0].Standing != record.Verified {
				criteria[i].Standing, criteria[i].Gate, criteria[i].Note = record.Unverified, "", "The gate "+left.Name+" is left to CI."
			}
		}
	}
}
