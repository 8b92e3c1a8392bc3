// Package sweep polls GitHub for what no webhook delivered, and for runs that have lost their worker.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"ralph/app"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/trigger"
)

const (
	// reserve is the part of an installation's hourly requests that the sweep leaves to runs.
	reserve = 500
	// recheckReserve is how many must be left before issues that have not changed are checked again.
	recheckReserve = 2000
	// Each pass reads the comments of this many repositories that have no labelled issue, and checks again this many
	// issues that are due and this many others. Lists do not show conflicts or CI results, so only a check finds them.
	idleRepos   = 100
	dueIssues   = 30
	quietIssues = 10
	quietAfter  = 5 * time.Second
	// sweepRate keeps a pass under GitHub's limit of 900 reads a minute.
	sweepRate  = 12
	sweepBurst = 150
)

// Queue takes the events that a sweep finds, and knows which runs have a worker.
type Queue interface {
	Enqueue(ctx context.Context, e trigger.Event) error
	Held(ctx context.Context, t trigger.Target) (bool, error)
}

// Sweeper remembers what this process has seen. Forgetting only makes the next pass look at everything.
type Sweeper struct {
	app    *app.App
	queue  Queue
	log    logrus.FieldLogger
	serves func(owner string) bool
	pace   *rate.Limiter

	mu    sync.Mutex
	repos map[int64]*sweptRepo
}

// New returns a sweeper of the installations whose owners serves accepts.
func New(hub *app.App, queue Queue, log logrus.FieldLogger, serves func(owner string) bool) *Sweeper {
	return &Sweeper{app: hub, queue: queue, log: log, serves: serves, pace: rate.NewLimiter(sweepRate, sweepBurst)}
}

type sweptRepo struct {
	swept, commentsRead time.Time
	issues              map[int]*sweptIssue
	commands            map[int64]bool
	// heads has the head and base of each open pull request that was last listed.
	heads map[int]string
	// own has when each of Ralph's among them last changed.
	own map[int]time.Time
	// waiting has the open issues that wait for a person without the `ralph` label, as a proposal does.
	waiting map[int]bool
}

type sweptIssue struct {
	event            trigger.Event
	updated, checked time.Time
	// due puts the issue ahead of the quiet ones. It is set for an ended run that was never checked, and after a change,
	// since the queue may have lost the change's event.
	due bool
}

// Sweep finds what no webhook delivered, and runs that nobody holds, and queues an event for each.
func (s *Sweeper) Sweep(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A mention of the App has to be found under its present name.
	renameErr := s.app.RefreshIdentity(ctx)
	repos, listErr := s.repositories(ctx)
	known := make(map[int64]*sweptRepo, len(repos))
	if listErr != nil {
		maps.Copy(known, s.repos)
	}
	for _, repo := range repos {
		if known[repo.ID] = s.repos[repo.ID]; known[repo.ID] == nil {
			known[repo.ID] = &sweptRepo{}
		}
	}
	s.repos = known

	// Whatever a pass has no requests left for comes first in the next.
	slices.SortStableFunc(repos, func(a, b trigger.Repo) int { return known[a.ID].swept.Compare(known[b.ID].swept) })
	var idle []trigger.Repo
	s.each(ctx, repos, func(repo trigger.Repo, seen *sweptRepo) error {
		if err := s.sweepIssues(ctx, repo, seen); err != nil {
			return err
		}
		if len(seen.issues) == 0 {
			idle = append(idle, repo)
			return nil
		}
		return s.sweepRest(ctx, repo, seen)
	})
	slices.SortStableFunc(idle, func(a, b trigger.Repo) int { return known[a.ID].commentsRead.Compare(known[b.ID].commentsRead) })
	s.each(ctx, idle[:min(len(idle), idleRepos)], func(repo trigger.Repo, seen *sweptRepo) error { return s.sweepRest(ctx, repo, seen) })
	return errors.Join(cmp.Or(listErr, renameErr), s.recheck(ctx), context.Cause(ctx))
}

func (s *Sweeper) repositories(ctx context.Context) ([]trigger.Repo, error) {
	installations, err := s.app.Installations(ctx)
	var repos []trigger.Repo
	for _, installation := range installations {
		if installation.Suspended || !s.serves(installation.Account) || !s.hasRequestsLeft(installation.ID, reserve) {
			continue
		}
		listed, listErr := s.app.Repositories(ctx, installation.ID)
		repos, err = append(repos, listed...), errors.Join(err, listErr)
	}
	return repos, err
}

func (s *Sweeper) hasRequestsLeft(installation int64, keep int) bool {
	remaining, known := s.app.Remaining(installation)
	return !known || remaining > keep
}

// each sweeps repositories one by one. One that fails does not keep the others waiting.
func (s *Sweeper) each(ctx context.Context, repos []trigger.Repo, sweep func(trigger.Repo, *sweptRepo) error) {
	for _, repo := range repos {
		if ctx.Err() != nil || !s.hasRequestsLeft(repo.Installation, reserve) {
			continue
		}
		if err := hubstate.Optional(hubstate.UnlessGone(s.log, repo, sweep(repo, s.repos[repo.ID]))); err != nil && ctx.Err() == nil {
			s.log.WithField("repository", repo.FullName()).WithError(err).Warn("the repository could not be swept")
		}
	}
}

func (s *Sweeper) sweepIssues(ctx context.Context, repo trigger.Repo, seen *sweptRepo) error {
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	issues, err := s.app.Survey(repo).LabelledIssues(ctx, trigger.Label)
	if err != nil {
		return err
	}
	listed := make(map[int]*sweptIssue, len(issues))
	for _, issue := range issues {
		if listed[issue.Number], err = s.sweepIssue(ctx, repo, issue, seen.issues[issue.Number]); err != nil {
			return err
		}
	}
	for number, gone := range seen.issues {
		if listed[number] == nil {
			if err := s.queue.Enqueue(ctx, gone.event); err != nil {
				return err
			}
		}
	}
	seen.issues, seen.swept = listed, time.Now()
	return nil
}

// sweepIssue queues an event for an issue that has changed, or whose run nobody holds. Before is nil at first sight.
func (s *Sweeper) sweepIssue(ctx context.Context, repo trigger.Repo, issue app.Issue, before *sweptIssue) (*sweptIssue, error) {
	now := &sweptIssue{event: trigger.Event{Kind: trigger.Changed, Repo: repo, Number: issue.Number}, updated: issue.UpdatedAt, due: true}
	switch ended := hubstate.HasLabel(issue, hubstate.LabelDone) || hubstate.HasLabel(issue, hubstate.LabelBlocked); {
	case before == nil && ended:
		// A restart sees them all at once, and there may be thousands.
		return now, nil
	case before == nil || !before.updated.Equal(issue.UpdatedAt):
		now.checked = time.Now()
		return now, s.queue.Enqueue(ctx, now.event)
	}
	now.checked, now.due = before.checked, before.due
	if !hubstate.HasLabel(issue, hubstate.LabelRunning) {
		return now, nil
	}
	return now, s.enqueueUnlessHeld(ctx, now.event)
}

func (s *Sweeper) enqueueUnlessHeld(ctx context.Context, e trigger.Event) error {
	if held, err := s.queue.Held(ctx, trigger.Target{Repo: e.Repo, Issue: e.Number}); held || err != nil {
		return err
	}
	return s.queue.Enqueue(ctx, e)
}

// sweepRest finds the commands, the pull requests' new heads, and the runs that go on without the `ralph` label: a plan, or one whose label came off
// while no worker was up.
func (s *Sweeper) sweepRest(ctx context.Context, repo trigger.Repo, seen *sweptRepo) error {
	if err := s.sweepComments(ctx, repo, seen); err != nil {
		return err
	}
	if err := s.sweepPulls(ctx, repo, seen); err != nil {
		return err
	}
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	running, err := s.app.Survey(repo).LabelledIssues(ctx, hubstate.LabelRunning)
	for _, issue := range running {
		if !hubstate.HasLabel(issue, trigger.Label) {
			err = errors.Join(err, s.enqueueUnlessHeld(ctx, trigger.Event{Kind: trigger.Changed, Repo: repo, Number: issue.Number}))
		}
	}
	return errors.Join(err, s.sweepWaiting(ctx, repo, seen))
}

// sweepWaiting queues an event for each issue that has stopped waiting, so that closing it is noticed.
func (s *Sweeper) sweepWaiting(ctx context.Context, repo trigger.Repo, seen *sweptRepo) error {
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	blocked, err := s.app.Survey(repo).LabelledIssues(ctx, hubstate.LabelBlocked)
	if err != nil {
		return err
	}
	waiting := map[int]bool{}
	for _, issue := range blocked {
		waiting[issue.Number] = !hubstate.HasLabel(issue, trigger.Label)
	}
	for number, waited := range seen.waiting {
		if waited && !waiting[number] {
			if err := s.queue.Enqueue(ctx, trigger.Event{Kind: trigger.Changed, Repo: repo, Number: number}); err != nil {
				return err
			}
		}
	}
	seen.waiting = waiting
	return nil
}

func (s *Sweeper) sweepComments(ctx context.Context, repo trigger.Repo, seen *sweptRepo) error {
	self, err := s.app.Identity(ctx)
	if err := errors.Join(err, s.pace.Wait(ctx)); err != nil {
		return err
	}
	// Older commands on a run are found with its next event. Rounding to the hour lets GitHub answer "not modified",
	// which costs no request.
	comments, err := s.app.Survey(repo).RecentComments(ctx, time.Now().Add(-time.Hour).Truncate(time.Hour))
	if err != nil {
		return err
	}
	commands := map[int64]bool{}
	for _, c := range comments {
		if _, ok := inbox.Read(c.Body, self.Slug); !ok || c.Author.Bot {
			continue
		}
		if commands[c.ID] = true; seen.commands[c.ID] {
			continue
		}
		err := s.queue.Enqueue(ctx, trigger.Event{
			Kind: trigger.Commented, Repo: repo, Number: c.Number, Pull: c.Pull,
			Sender: c.Author.Login, At: c.CreatedAt, Body: c.Body, CommentID: c.ID, Edited: c.UpdatedAt.After(c.CreatedAt),
		})
		if err != nil {
			return err
		}
	}
	seen.commands, seen.commentsRead = commands, time.Now()
	return nil
}

// sweepPulls queues an event for each new head of a pull request from the repository's own branches, other than Ralph's.
// After a restart, those that have not changed for an hour count as seen.
func (s *Sweeper) sweepPulls(ctx context.Context, repo trigger.Repo, seen *sweptRepo) error {
	self, err := s.app.Identity(ctx)
	if err := errors.Join(err, s.pace.Wait(ctx)); err != nil {
		return err
	}
	pulls, err := s.app.Survey(repo).RecentPulls(ctx)
	if err != nil {
		return err
	}
	heads := make(map[int]string, len(pulls))
	for _, p := range pulls {
		before, known := seen.heads[p.Number]
		if heads[p.Number] = p.HeadSHA + " " + p.BaseRef; before == heads[p.Number] || !known && time.Since(p.UpdatedAt) > time.Hour || p.HeadRepoID != repo.ID || self.Is(p.Author.Login) {
			continue
		}
		if err := s.queue.Enqueue(ctx, trigger.Event{Kind: trigger.Pushed, Repo: repo, Number: p.Number, Pull: true}); err != nil {
			return err
		}
	}
	seen.heads = heads
	return s.sweepOwnPulls(ctx, repo, seen, slices.DeleteFunc(pulls, func(p app.Pull) bool { return !self.Is(p.Author.Login) }))
}

// sweepOwnPulls queues an event for each of Ralph's pull requests that has changed, as a review or a comment makes it.
func (s *Sweeper) sweepOwnPulls(ctx context.Context, repo trigger.Repo, seen *sweptRepo, pulls []app.Pull) error {
	own := make(map[int]time.Time, len(pulls))
	for _, p := range pulls {
		before, known := seen.own[p.Number]
		// Times have no fraction, so a change in the last moments may yet be followed by another with the same time.
		if own[p.Number] = p.UpdatedAt; time.Since(p.UpdatedAt).Abs() < 2*time.Second {
			own[p.Number] = time.Time{}
		}
		if before.Equal(p.UpdatedAt) || !known && time.Since(p.UpdatedAt) > time.Hour {
			continue
		}
		if err := s.queue.Enqueue(ctx, trigger.Event{Kind: trigger.Changed, Repo: repo, Number: p.Number, Pull: true}); err != nil {
			return err
		}
	}
	seen.own = own
	return nil
}

// recheck queues events for the issues that are due, newest change first, and for those unchecked the longest.
func (s *Sweeper) recheck(ctx context.Context) error {
	var due, quiet []*sweptIssue
	for _, repo := range s.repos {
		for _, issue := range repo.issues {
			switch {
			case time.Since(issue.checked) < quietAfter || !s.hasRequestsLeft(issue.event.Repo.Installation, recheckReserve):
			case issue.due:
				due = append(due, issue)
			default:
				quiet = append(quiet, issue)
			}
		}
	}
	slices.SortFunc(due, func(a, b *sweptIssue) int { return b.updated.Compare(a.updated) })
	slices.SortFunc(quiet, func(a, b *sweptIssue) int { return a.checked.Compare(b.checked) })
	for _, issue := range slices.Concat(due[:min(len(due), dueIssues)], quiet[:min(len(quiet), quietIssues)]) {
		if err := s.queue.Enqueue(ctx, issue.event); err != nil {
			return err
		}
		issue.checked, issue.due = time.Now(), false
	}
	return nil
}
