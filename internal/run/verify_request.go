package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/run/inbox"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

const verifyVerb = "verify"

// verifyRequests turns commands and new heads on one pull request into its verifyJob, and wakes a worker for that.
type verifyRequests struct {
	queue    Queue
	target   trigger.Target
	inbox    *inbox.Inbox
	pull     app.Pull
	comment  *verifyComment
	defaults config.Defaults
	// forks is set where a fork's code may run.
	forks bool
}

// handleVerify applies an event that may ask for a pull request to be verified.
func (s *Service) handleVerify(ctx context.Context, e trigger.Event, self app.Identity) error {
	hub, target := s.cfg.App.Repo(e.Repo), trigger.Target{Repo: e.Repo, Issue: e.Number}
	return withLock(ctx, s.cfg.Queue, target, func() (err error) {
		r := &verifyRequests{
			queue: s.cfg.Queue, target: target, inbox: inbox.New(hub, self, s.cfg.Redactor), defaults: s.cfg.Defaults,
			comment: &verifyComment{hub: hub, self: self, redactor: s.cfg.Redactor, pull: e.Number}, forks: s.cfg.Allowlist != nil,
		}
		if r.pull, err = hub.Pull(ctx, e.Number); errors.Is(err, app.ErrNotFound) {
			return nil
		}
		if err := errors.Join(err, r.comment.read(ctx)); err != nil {
			return err
		}
		if e.Kind == trigger.Commented {
			return r.applyCommand(ctx, e)
		}
		return r.followHead(ctx)
	})
}

func (r *verifyRequests) applyCommand(ctx context.Context, e trigger.Event) error {
	job := r.comment.job
	d, err := r.inbox.ReadComments(ctx, e, e.Number)
	if err != nil {
		return err
	}
	pending, err := r.inbox.Unanswered(ctx, d, func(cmd inbox.Command) bool {
		return cmd.Verb != verifyVerb || cmd.Comment.ID != e.CommentID || cmd.Comment.ID <= job.Asked
	})
	if err != nil || len(pending) == 0 {
		// An earlier try at this event may have ended before it woke a worker.
		return errors.Join(err, r.wake(ctx))
	}
	cmd := pending[0]
	if err := r.inbox.Acknowledge(ctx, cmd.Comment); err != nil {
		return err
	}
	review, refusal := r.readArguments(cmd.Text)
	if refusal = cmp.Or(cmd.Refusal, refusal); refusal != "" {
		return r.inbox.Answer(ctx, e.Number, cmd.Comment.ID, refusal)
	}
	// A plain request does not take back a review that is under way.
	return r.request(ctx, verifyJob{Head: r.pull.HeadSHA, Base: r.pull.BaseRef, Review: review || job.Review && !job.Done, Asked: cmd.Comment.ID})
}

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// readArguments returns whether a command asks for a review, or else why it cannot be carried out.
func (r *verifyRequests) readArguments(text string) (review bool, refusal string) {
	fork := isFork(r.pull, r.target.Repo)
	switch {
	case fork && !r.forks:
		return false, forksNeedAllowlist
	case !r.pull.Open:
		return false, "The pull request is closed, so nothing was verified."
	}
	line, _, _ := strings.Cut(text, "\n")
	words := strings.Fields(strings.ToLower(line))
	for i := range words {
		if words[i] = strings.Trim(words[i], "`.,-"); commitID.MatchString(words[i]) && !strings.HasPrefix(r.pull.HeadSHA, words[i]) {
			return false, fmt.Sprintf("Ralph verifies only a pull request's head, and that is now %s.", escape.Code(r.pull.HeadSHA))
		}
	}
	if fork {
		return false, forkRefusal(r.pull, words)
	}
	return slices.Contains(words, "review"), ""
}

// followHead verifies a new head or base of a pull request that has been verified before, or that `verify.auto` covers.
func (r *verifyRequests) followHead(ctx context.Context) error {
	job := r.comment.job
	switch {
	case !r.pull.Open || isFork(r.pull, r.target.Repo):
		return nil
	case job.isFor(r.pull):
		return r.wake(ctx)
	case r.comment.id == 0:
		if auto, err := r.automatic(ctx); err != nil || !auto {
			return err
		}
	}
	return r.request(ctx, job.movedTo(r.pull))
}

// automatic reports whether the base's ralph.json asks for every pull request to be verified. Ralph's own have their evidence.
func (r *verifyRequests) automatic(ctx context.Context) (bool, error) {
	if r.comment.self.Is(r.pull.Author.Login) {
		return false, nil
	}
	cfg, err := inbox.BranchConfig(ctx, r.comment.hub, r.pull.BaseRef, r.defaults)
	return cfg.VerifyAuto, err
}

func (r *verifyRequests) request(ctx context.Context, job verifyJob) error {
	old := r.comment.job
	underWay := r.comment.id != 0 && !old.Done
	if underWay && old.sameRequest(job) {
		job.Tries = old.Tries
	}
	if err := r.comment.write(ctx, job, report.Verifying(job.Head, report.Links{})); err != nil {
		return err
	}
	if underWay && !old.sameRequest(job) {
		if err := r.queue.Interrupt(ctx, r.target); err != nil {
			return err
		}
	}
	return r.queue.Wake(ctx, r.target, time.Time{})
}

// wake finds a worker for a job that is not done and has none.
func (r *verifyRequests) wake(ctx context.Context) error {
	if r.comment.id == 0 || r.comment.job.Done {
		return nil
	}
	if held, err := r.queue.Held(ctx, r.target); held || err != nil {
		return err
	}
	return r.queue.Wake(ctx, r.target, time.Time{})
}
