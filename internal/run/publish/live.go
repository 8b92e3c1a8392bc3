package publish

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/remote"
	"ralph/internal/ui/report"
)

const (
	// EditGap is the least time between two updates of one run.
	EditGap  = 3 * time.Second
	lockWait = 10 * time.Second
	maxHeads = 100
)

// Live publishes a run's progress while it is driven. Any goroutine may call Note; only one may call the rest.
type Live struct {
	publisher *Publisher
	// locked calls a function with the run's lock held.
	locked  func(context.Context, func() error) error
	changed chan struct{}

	mu      sync.Mutex
	stories map[string]report.Live
	// heads are the run as it stood at each push that has no check run yet.
	heads []*record.Record
	head  string

	// comment is the id of the status comment, and shown its text.
	comment int64
	shown   string
	replies replier
	// mayHaveChecks is set once any of heads may have a check run after all: a try failed, or someone else has published.
	mayHaveChecks bool
}

// NewLive starts from the store's record. With orphaned, the last worker died, perhaps before it published its last push.
func NewLive(p *Publisher, locked func(context.Context, func() error) error, orphaned bool) *Live {
	rec := p.Store.Record()
	l := &Live{publisher: p, locked: locked, changed: make(chan struct{}, 1), stories: map[string]report.Live{}, head: rec.State.Branch.Head}
	l.replies = replier{p, map[string]bool{}}
	if orphaned {
		l.heads, l.mayHaveChecks = []*record.Record{rec}, true
	}
	return l
}

// Changed delivers a value when there is something for Update to publish.
func (l *Live) Changed() <-chan struct{} { return l.changed }

// AwaitNextStory gives the next story a moment to start, so that one update tells of it and of the last one's end.
func (l *Live) AwaitNextStory(ctx context.Context) {
	l.mu.Lock()
	between := len(l.stories) == 0
	l.mu.Unlock()
	if between {
		select {
		case <-l.changed:
		case <-ctx.Done():
		case <-time.After(EditGap):
		}
	}
}

// MarkChanged asks for another update.
func (l *Live) MarkChanged() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Note takes an event from the loop.
func (l *Live) Note(e event.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e.Kind {
	case event.StepStarted:
		if e.Step != event.Session && e.Step != event.Final {
			return
		}
		l.stories[e.Story] = report.Live{Story: e.Story, Attempt: e.Attempt, Step: e.Step}
	case event.StoryPassed, event.StoryUnconfirmed, event.StoryBlocked, event.BugFiled, event.Replied:
		delete(l.stories, e.Story)
	case event.Saved:
		if head := e.Record.State.Branch.Head; head != l.head && len(l.heads) < maxHeads {
			l.head, l.heads = head, append(l.heads, e.Record)
		}
		return
	default:
		return
	}
	l.MarkChanged()
}

// Update brings the status comment up to date and, after a push, the description and the check runs too.
func (l *Live) Update(ctx context.Context) error {
	rec := l.publisher.Store.Record()
	if rec == nil || rec.Phase() != record.Running {
		return nil
	}
	l.mu.Lock()
	live := slices.SortedFunc(maps.Values(l.stories), func(a, b report.Live) int { return strings.Compare(a.Story, b.Story) })
	pushed := len(l.heads) > 0
	l.mu.Unlock()
	if err := l.updateStatus(ctx, l.publisher.Redactor.String(report.Status(rec, l.publisher.Links(), live))); err != nil {
		return err
	}
	if err := l.postReplies(ctx, rec); err != nil || !pushed {
		return err
	}
	if err := l.publisher.publishDescription(ctx, rec); err != nil {
		return err
	}
	return l.PublishHeads(ctx)
}

// postReplies keeps threads from waiting for the end of a long run. The record learns of it when the worker leaves.
func (l *Live) postReplies(ctx context.Context, rec *record.Record) error {
	due := len(rec.State.Discussion.Settled) > 0
	for _, s := range rec.State.Stories {
		due = due || slices.ContainsFunc(s.Threads, func(t record.Thread) bool { return !t.Answered })
	}
	if !due {
		return nil
	}
	return l.locked(ctx, func() error {
		_, err := l.replies.replyAll(ctx, rec)
		return err
	})
}

func (l *Live) updateStatus(ctx context.Context, body string) error {
	if body == l.shown {
		return nil
	}
	// The caller also polls GitHub, so it must not wait long for the lock while Redis is down.
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	return l.locked(wait, func() error {
		stopped, err := l.stopped(ctx)
		if err != nil || stopped {
			return err
		}
		if l.comment != 0 {
			err = l.publisher.Hub.EditComment(ctx, l.comment, body)
		}
		if l.comment == 0 || errors.Is(err, app.ErrNotFound) {
			l.comment, err = l.publisher.publishStatus(ctx, body)
		}
		if err == nil {
			l.shown = body
		}
		return err
	})
}

// stopped reports whether a stop has been published that has yet to reach this worker.
func (l *Live) stopped(ctx context.Context) (bool, error) {
	if l.isCurrent(ctx) {
		return false, nil
	}
	issue, err := l.publisher.Hub.Issue(ctx, l.publisher.Target.Issue)
	return hubstate.HasLabel(issue, hubstate.LabelBlocked), err
}

// isCurrent reports whether the run is going on and this worker knows its newest record. It asks git, which counts
// against no rate limit.
func (l *Live) isCurrent(ctx context.Context) bool {
	own := remote.Repo{Hub: l.publisher.Hub, URL: l.publisher.Info.CloneURL}
	saved, err := own.Lookup(ctx, l.publisher.Store.Repo, l.publisher.Store.RecordRef())
	if err == nil {
		saved, err = l.publisher.Store.Repo.Resolve(saved)
	}
	rec := l.publisher.Store.Record()
	return err == nil && saved != "" && rec != nil && rec.Phase() == record.Running
}

// PublishEarlierHeads is PublishHeads for a worker that is leaving the run, and so is about to publish its present head.
func (l *Live) PublishEarlierHeads(ctx context.Context) error {
	if rec := l.publisher.Store.Record(); rec != nil && rec.Phase() == record.Done {
		l.mu.Lock()
		l.heads = slices.DeleteFunc(l.heads, func(at *record.Record) bool { return at.State.Branch.Head == rec.State.Branch.Head })
		l.mu.Unlock()
	}
	return l.PublishHeads(ctx)
}

// PublishHeads gives each pushed head its check run.
func (l *Live) PublishHeads(ctx context.Context) error {
	for range maxHeads {
		l.mu.Lock()
		heads := l.heads
		l.mu.Unlock()
		if len(heads) == 0 {
			break
		}
		err := l.locked(ctx, func() error {
			// Whoever ends the run gives its newest head a check run.
			rec := l.publisher.Store.Record()
			newest := len(heads) == 1 && (rec == nil || rec.State.Branch.Head == heads[0].State.Branch.Head)
			l.mayHaveChecks = l.mayHaveChecks || newest && !l.isCurrent(ctx)
			return l.publisher.writeCheck(ctx, heads[0], !l.mayHaveChecks)
		})
		if err != nil {
			l.mayHaveChecks = true
			return err
		}
		l.mu.Lock()
		l.heads = l.heads[1:]
		l.mu.Unlock()
	}
	return nil
}
