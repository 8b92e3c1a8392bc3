package run

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/trigger"
)

// Handle looks at the issue or pull request that an event is about, and does what is quick: it starts and stops runs,
// answers commands and brings GitHub up to date. Sessions are left to Drive.
func (s *Service) Handle(ctx context.Context, e trigger.Event) error {
	switch {
	case e.Kind == trigger.Uninstalled:
		return s.Queue.InterruptAll(ctx, e.Repo)
	case !s.serves(e.Repo.Owner):
		return nil
	case e.Pull:
		return s.unlessGone(e.Repo, s.handlePull(ctx, e))
	default:
		_, err := s.attend(ctx, trigger.Target{Repo: e.Repo, Issue: e.Number}, e, nil)
		return s.unlessGone(e.Repo, err)
	}
}

var numberInBranch = regexp.MustCompile(`\d+`)

// handlePull finds the run that a pull request belongs to. Its branch's name suggests the issue; only the record
// can confirm it.
func (s *Service) handlePull(ctx context.Context, e trigger.Event) error {
	self, err := s.App.Identity(ctx)
	if err != nil {
		return err
	}
	pull, err := s.App.Repo(e.Repo).Pull(ctx, e.Number)
	if errors.Is(err, app.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if pull.Author.Login == self.Login && pull.HeadRepoID == e.Repo.ID {
		for _, digits := range numberInBranch.FindAllString(pull.HeadRef, 3) {
			issue, _ := strconv.Atoi(digits) // out of range names no record
			if found, err := s.attend(ctx, trigger.Target{Repo: e.Repo, Issue: issue}, e, &pull); found || err != nil {
				return err
			}
		}
	}
	if e.Kind != trigger.Commented {
		return nil
	}
	v := &visit{Service: s, target: trigger.Target{Repo: e.Repo, Issue: e.Number}, hub: s.App.Repo(e.Repo), self: self, writers: map[string]bool{}}
	return v.locked(ctx, func() error { return v.answerElsewhere(ctx, e) })
}

func (v *visit) locked(ctx context.Context, do func() error) error {
	unlock, err := v.Queue.Lock(ctx, v.target)
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

// attend handles an event for a run. Given a pull request, it does nothing unless that is the run's.
func (s *Service) attend(ctx context.Context, t trigger.Target, e trigger.Event, pull *app.Pull) (found bool, err error) {
	unlock, err := s.Queue.Lock(ctx, t)
	if err != nil {
		return false, err
	}
	defer unlock()
	v, leave, err := s.open(ctx, t)
	if err != nil {
		return false, err
	}
	defer leave()
	if pull != nil && (v.store.rec == nil || v.store.rec.State.Branch.Name != pull.HeadRef) {
		return false, nil
	}
	f, err := v.look(ctx, v.store.rec)
	if err != nil || f.issue.Pull {
		return true, err
	}
	if f.pull == nil {
		f.pull = pull
	}
	err = v.reconcile(ctx, e, &f)
	var refused *record.RefusedError
	if errors.As(err, &refused) {
		return true, v.publishRefusal(ctx, f, refused)
	}
	if v.store.rec == nil {
		return true, err
	}
	// Whatever was saved before an error still has to take effect.
	return true, errors.Join(err, v.dispatch(ctx), v.publish(ctx, f, nil))
}

// reconcile writes into the record what people have asked for since it was last looked at.
func (v *visit) reconcile(ctx context.Context, e trigger.Event, f *facts) error {
	if err := v.heedLabel(ctx, e, *f); err != nil {
		return err
	}
	if err := v.heedCommands(ctx, e, f); err != nil || v.store.rec == nil {
		return err
	}
	if err := v.heedButtons(ctx, e, *f); err != nil {
		return err
	}
	if err := v.heedEnding(ctx, *f); err != nil {
		return err
	}
	return v.followUp(ctx, *f)
}

func (v *visit) heedEnding(ctx context.Context, f facts) error {
	return v.store.update(ctx, func(rec *record.Record) error {
		h := ending(rec, f)
		if h == nil {
			return record.ErrUnchanged
		}
		rec.State.HaltWith(h)
		return nil
	})
}

// dispatch wakes a run that has work to do, and interrupts one that may do no more.
func (v *visit) dispatch(ctx context.Context) error {
	rec := v.store.rec
	if rec.Phase() == record.Blocked && rec.State.Health.Working && !checking(rec) {
		if err := v.Queue.Interrupt(ctx, v.target); err != nil {
			return err
		}
	}
	if at, ok := due(rec, time.Now()); ok {
		return v.Queue.Wake(ctx, v.target, at)
	}
	return nil
}
