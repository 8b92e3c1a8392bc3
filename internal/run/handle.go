package run

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/trigger"
)

// Handle reads the issue or pull request that an event is about, and does what is quick: it starts and stops runs,
// answers commands and brings GitHub up to date. Sessions are left to Drive.
func (s *Service) Handle(ctx context.Context, e trigger.Event) (err error) {
	s = s.forRepo(e.Repo)
	defer func() { s.closeOrder(e, err) }()
	switch {
	case e.Kind == trigger.Uninstalled:
		return s.cfg.Queue.InterruptAll(ctx, e.Repo)
	case !s.cfg.serves(e.Repo.Owner):
		return nil
	case e.Kind == trigger.Commented && !s.mayAddress(ctx, e.Body):
		return nil
	case e.Pull:
		return hubstate.UnlessGone(s.cfg.Log, e.Repo, s.handlePull(ctx, e))
	default:
		_, err := s.handleIssue(ctx, trigger.Target{Repo: e.Repo, Issue: e.Number}, e, nil)
		return hubstate.UnlessGone(s.cfg.Log, e.Repo, err)
	}
}

// mayAddress reports whether a comment may be for Ralph. The receiver passes on every mention, of anyone.
func (s *Service) mayAddress(ctx context.Context, body string) bool {
	self, err := s.cfg.App.Identity(ctx)
	_, addressed := inbox.Read(body, self.Slug)
	return addressed || err != nil || body == "" || strings.Contains(strings.ToLower(body), "/ralph")
}

var numberInBranch = regexp.MustCompile(`\d+`)

// handlePull passes on a request to verify, and otherwise finds the run that a pull request belongs to.
// Its branch's name suggests the issue; only the record
// can confirm it.
func (s *Service) handlePull(ctx context.Context, e trigger.Event) error {
	self, err := s.cfg.App.Identity(ctx)
	if err != nil {
		return err
	}
	if e.Kind == trigger.Pushed && self.Is(e.Sender) {
		return nil
	}
	if line, _ := inbox.Read(e.Body, self.Slug); e.Kind == trigger.Pushed || e.Kind == trigger.Commented && line.Verb == verifyVerb {
		return s.handleVerify(ctx, e, self)
	}
	pull, err := s.cfg.App.Repo(e.Repo).Pull(ctx, e.Number)
	if errors.Is(err, app.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if self.Is(pull.Author.Login) && pull.HeadRepoID == e.Repo.ID {
		for _, digits := range numberInBranch.FindAllString(pull.HeadRef, 3) {
			issue, _ := strconv.Atoi(digits) // out of range names no record
			if found, err := s.handleIssue(ctx, trigger.Target{Repo: e.Repo, Issue: issue}, e, &pull); found || err != nil {
				return err
			}
		}
	}
	if e.Kind != trigger.Commented {
		return nil
	}
	return withLock(ctx, s.cfg.Queue, trigger.Target{Repo: e.Repo, Issue: e.Number}, func() error {
		return answerOnOtherPull(ctx, inbox.New(s.cfg.App.Repo(e.Repo), self, s.cfg.Redactor), e)
	})
}

// handleIssue handles an event for a run. Given a pull request, it does nothing unless that is the run's.
func (s *Service) handleIssue(ctx context.Context, t trigger.Target, e trigger.Event, pull *app.Pull) (found bool, err error) {
	unlock, err := s.cfg.Queue.Lock(ctx, t)
	if err != nil {
		return false, err
	}
	defer unlock()
	r, closeRun, err := s.open(ctx, t)
	if err != nil {
		return false, err
	}
	defer closeRun()
	if pull != nil && (r.store.Record() == nil || r.store.Record().State.Branch.Name != pull.HeadRef) {
		return false, nil
	}
	gh, err := r.fetchState(ctx, r.store.Record())
	if err != nil || gh.Issue.Pull || s.refused.wouldRepeat(t, e, gh) {
		return true, err
	}
	if gh.Pull == nil {
		gh.Pull = pull
	}
	before := r.store.Record()
	err = r.applyRequests(ctx, e, &gh)
	if now := r.store.Record(); before != nil && now != nil && before.State.Health.Working && !now.State.Started.Equal(before.State.Started) {
		// The run was restarted, and its worker has the old one.
		err = errors.Join(err, r.queue.Interrupt(ctx, r.target))
	}
	var refused *record.RefusedError
	if errors.As(err, &refused) {
		if err = r.publisher.PublishRefusal(ctx, gh, refused); err == nil {
			s.refused.note(t, gh)
		}
		return true, err
	}
	if r.store.Record() == nil {
		r.publisher.ObserveNoRecord(gh)
		return true, err
	}
	// Whatever was saved before an error still has to take effect.
	return true, errors.Join(err, r.dispatch(ctx), r.publisher.Publish(ctx, gh))
}
