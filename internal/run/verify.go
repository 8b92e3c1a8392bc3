package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/halt"
	"ralph/internal/run/publish"
	"ralph/internal/run/remote"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
	"ralph/internal/verify"
)

// maxVerifyTries is how often a verification may kill its worker, or fail for a reason of the worker's.
const maxVerifyTries = 3

// verification is the one worker that holds a pull request's verifyJob. It never pushes.
type verification struct {
	cfg *Config
	// run has no record. It gives the verification its repository and its scratch space.
	run     *issueRun
	comment *verifyComment
	pull    app.Pull
	job     verifyJob
	// fork is set for a pull request from one. Its job stays with the commit and the base that a writer named.
	fork bool
}

// verifyPull does the verifyJob of the pull request that r is opened on, if it is one and has one.
func (s *Service) verifyPull(ctx context.Context, r *issueRun) error {
	v := &verification{cfg: &s.cfg, run: r, comment: &verifyComment{hub: r.hub, self: r.self, redactor: s.cfg.Redactor, pull: r.target.Issue}}
	var due bool
	err := r.locked(ctx, func() (err error) {
		due, err = v.take(ctx)
		return err
	})
	if err != nil || !due {
		return err
	}
	var found *record.Verification
	if v.job.Tries > maxVerifyTries {
		err = &verify.StartError{Reason: fmt.Sprintf("The worker died %d times on it. Look in the worker's log.", maxVerifyTries)}
	} else if err = v.publishCheck(ctx, report.CheckRun{Title: "Verifying"}); err == nil {
		found, err = v.gather(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, trigger.ErrLeaseLost) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	return r.locked(ctx, func() error { return v.end(ctx, found, explainDisk(err)) })
}

// take counts this worker's try, at the present head of a pull request that is no fork's. It reports whether there is anything to do.
func (v *verification) take(ctx context.Context) (due bool, err error) {
	if v.pull, err = v.run.hub.Pull(ctx, v.run.target.Issue); errors.Is(err, app.ErrNotFound) {
		return false, nil
	}
	if err := errors.Join(err, v.comment.read(ctx)); err != nil || v.comment.id == 0 || v.comment.job.Done {
		return false, err
	}
	if v.job, v.fork = v.comment.job, isFork(v.pull, v.run.target.Repo); !v.fork && !v.job.isFor(v.pull) {
		v.job = v.job.movedTo(v.pull)
	}
	v.job.Tries++
	return true, v.comment.write(ctx, v.job, report.Verifying(v.job.Head, v.links()))
}

func (v *verification) links() report.Links { return report.Links{Repo: v.run.info.HTMLURL} }

func (v *verification) gather(ctx context.Context) (*record.Verification, error) {
	if !v.pull.Open {
		return nil, &verify.StartError{Reason: "The pull request is closed."}
	}
	if v.fork && v.cfg.Allowlist == nil {
		return nil, &verify.StartError{Reason: forksNeedAllowlist}
	}
	byWriter, err := v.run.inbox.CanWrite(ctx, v.pull.Author)
	if err != nil {
		return nil, err
	}
	base := &baseBranch{
		worker: v.cfg, store: v.run.store, repo: v.run.target.Repo, defaultBranch: v.run.info.DefaultBranch, dir: v.run.dir,
		chosen: v.job.Base, noGrants: !byWriter || v.fork, fork: v.fork,
	}
	defer func() { base.contents.Close() }()
	if err := errors.Join(checkDisk(v.cfg.Data), base.read(ctx)); err != nil {
		return nil, err
	}
	opts := verify.Options{
		Config: base.config, Repo: v.run.store.Repo, BaseName: v.job.Base, Head: v.job.Head, Title: v.pull.Title, Redactor: v.cfg.Redactor,
		SaveCache: !v.fork && v.job.Base == v.run.info.DefaultBranch, Events: func(e event.Event) {
			event.Log(v.run.log, e)
			newDailyBudget(v.cfg, v.run).markDoubts(e)
		},
	}
	if opts.Base, err = v.fetchHead(ctx, base.commit); err != nil {
		return nil, err
	}
	checkouts, err := base.checkouts(v.branch(), opts.Base)
	if err != nil {
		return nil, err
	}
	tools, release, err := base.tools()
	if err != nil {
		return nil, err
	}
	defer release()
	opts.Open, opts.Tools = checkouts.OpenClean, tools
	if v.job.Review && !v.fork {
		if opts.Review, opts.NoReview, err = v.review(ctx); err != nil {
			return nil, err
		}
	}
	found, err := verify.Run(ctx, opts)
	if found != nil {
		found.RefusedHosts = base.refused.all()
	}
	return found, err
}

// fetchHead fetches the pull request's commits, and returns their merge base with the base's tip.
func (v *verification) fetchHead(ctx context.Context, tip string) (string, error) {
	store, ref := v.run.store, remote.BranchRef(v.pull.HeadRef)
	if v.fork {
		ref = pullRef(v.pull.Number)
	}
	if _, err := store.Remote.FetchOne(ctx, store.Repo, ref); err != nil {
		return "", err
	}
	if head, err := store.Repo.Resolve(v.job.Head + "^{commit}"); err == nil && head == "" && v.fork && v.pull.HeadSHA != v.job.Head {
		return "", &verify.StartError{Reason: "The pull request no longer holds that commit."}
	} else if err != nil || head == "" {
		return "", errors.Join(err, fmt.Errorf("the branch %s does not hold the commit %s", v.pull.HeadRef, v.job.Head))
	}
	base, err := store.Repo.MergeBase(ctx, tip, v.job.Head)
	if err == nil && base == "" {
		err = &verify.StartError{Reason: fmt.Sprintf("It shares no commit with `%s`.", v.job.Base)}
	}
	return base, err
}

// end publishes the evidence, unless a newer request has superseded it. It returns an error to be tried again.
func (v *verification) end(ctx context.Context, found *record.Verification, cause error) error {
	pull, err := v.run.hub.Pull(ctx, v.pull.Number)
	if err := errors.Join(err, v.comment.read(ctx)); err != nil {
		return errors.Join(cause, err)
	}
	job := v.comment.job
	if v.comment.id == 0 {
		// Someone deleted the comment, and the evidence is still wanted.
		job = v.job
	}
	if !v.fork && !job.isFor(pull) {
		job = job.movedTo(pull)
	}
	if !job.sameRequest(v.job) {
		return errors.Join(v.publishCheck(ctx, report.CheckRun{Title: "Superseded", Conclusion: "cancelled"}), v.again(ctx, job))
	}
	if errors.Is(cause, trigger.ErrDraining) || errors.Is(cause, trigger.ErrInterrupted) {
		job.Tries = max(0, job.Tries-1)
		return v.again(ctx, job)
	}
	check, final := v.outcome(found, cause)
	if !final {
		return cause
	}
	if err := v.publishCheck(ctx, check); err != nil {
		return err
	}
	job.Done = true
	return v.comment.write(ctx, job, check.Summary)
}

func (v *verification) again(ctx context.Context, job verifyJob) error {
	if err := v.comment.write(ctx, job, report.Verifying(job.Head, v.links())); err != nil {
		return err
	}
	return v.cfg.Queue.Wake(ctx, v.run.target, time.Time{})
}

// outcome returns what to publish, or false for a fault that is worth another try.
func (v *verification) outcome(found *record.Verification, cause error) (_ report.CheckRun, final bool) {
	if cause == nil {
		return report.VerificationCheck(found, v.links()), true
	}
	reason, printed := "The worker could not go on. Its operator should look at this error.", cause.Error()
	if stop, ok := errors.AsType[halt.Error](cause); ok {
		reason, printed = stop.Message, stop.Output
	} else if stop, ok := errors.AsType[*verify.StartError](cause); ok {
		reason, printed = stop.Reason, stop.Output
	} else if v.job.Tries < maxVerifyTries {
		return report.CheckRun{}, false
	}
	// A required check would take `neutral` for a pass.
	return report.CheckRun{Title: "Not verified", Conclusion: "action_required", Summary: report.NotVerified(v.job.Head, reason, printed, v.links())}, true
}

func (v *verification) publishCheck(ctx context.Context, run report.CheckRun) error {
	check := publish.AppCheck(run, v.cfg.Redactor)
	check.Name, check.HeadSHA, check.DetailsURL = app.VerifyCheck, v.job.Head, v.pull.HTMLURL
	return v.run.hub.PublishCheck(ctx, check)
}
