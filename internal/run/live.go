package run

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
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

const (
	// editGap is the least time between two updates of one run.
	editGap = 3 * time.Second
	// watchGap is the most time for which a run goes on unaware that it was ended while no webhook came.
	watchGap = 10 * time.Second
	maxHeads = 100
	// founderLead is how long from a run's start only its founder may make the status comment.
	founderLead = 8 * time.Second
)

// watcher keeps GitHub current while a run is driven, off the loop's path, and notices when people end the run.
type watcher struct {
	*visit
	wake chan struct{}
	// poll says when to ask whether people have ended the run.
	poll *time.Ticker

	mu   sync.Mutex
	live map[string]report.Live
	// heads are the run as it stood at each push that has no check run yet.
	heads []*record.Record
	head  string

	comment int64
	shown   string
	// unsure is set once any of heads may have a check run after all: a try failed, or someone else has published.
	unsure bool
}

// watch starts a watcher. It calls interrupt when the run must end; stop ends it and waits for it.
func (d *drive) watch(ctx context.Context, interrupt context.CancelCauseFunc) (w *watcher, stop func()) {
	w = &watcher{visit: d.visit, wake: make(chan struct{}, 1), live: map[string]report.Live{}, head: d.store.rec.State.Branch.Head}
	w.poll = time.NewTicker(w.pollGap())
	if d.orphaned {
		w.heads, w.unsure = []*record.Record{d.store.rec}, true
	}
	quit, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.run(quit, interrupt)
	}()
	return w, func() {
		cancel()
		<-done
	}
}

func (w *watcher) pollGap() time.Duration { return min(w.PollInterval, watchGap) }

func (w *watcher) run(ctx context.Context, interrupt context.CancelCauseFunc) {
	defer w.poll.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
			w.awaitNextStory(ctx)
			err = w.update(ctx)
			_ = sleep(ctx, editGap) // the select sees a cancellation
		case <-w.poll.C:
			var ended bool
			if ended, err = w.ended(ctx); ended {
				interrupt(trigger.ErrInterrupted)
			}
		}
		if errors.Is(err, app.ErrGone) {
			interrupt(err)
		} else if err != nil && ctx.Err() == nil {
			w.log.WithError(err).Warn("GitHub could not be updated; the run goes on")
			w.poke()
		}
	}
}

// awaitNextStory gives the next story a moment to start, so that one update tells of it and of the last one's end.
func (w *watcher) awaitNextStory(ctx context.Context) {
	w.mu.Lock()
	between := len(w.live) == 0
	w.mu.Unlock()
	if between {
		select {
		case <-w.wake:
		case <-ctx.Done():
		case <-time.After(editGap):
		}
	}
}

// ended reports whether people have ended the run.
func (w *watcher) ended(ctx context.Context) (bool, error) {
	rec, _ := w.store.latest()
	if rec == nil {
		return false, nil
	}
	f, err := w.look(ctx, rec)
	if err != nil || ending(rec, f) != nil {
		return err == nil, err
	}
	return w.heedStop(ctx, rec, f)
}

// heedStop obeys a `/ralph stop` that no webhook has delivered, and reports whether there was one.
// It reads the comments only when their number has changed; the sweep finds one that was edited.
func (v *visit) heedStop(ctx context.Context, rec *record.Record, f facts) (bool, error) {
	count := f.comments()
	if last := v.commentsRead.Load(); count != nil && last != nil && *count == *last {
		return false, nil
	}
	// The watcher and the loop both come here, so each call has its own memory.
	own := &visit{Service: v.Service, target: v.target, hub: v.hub, self: v.self, log: v.log, writers: map[string]bool{}}
	e := trigger.Event{Kind: trigger.Changed, Repo: v.target.Repo, Number: v.target.Issue}
	numbers := []int{v.target.Issue}
	if pull := rec.State.Request.PullRequest; pull != 0 {
		numbers = append(numbers, pull)
	}
	orders, err := own.orders(ctx, e, rec, numbers...)
	if err != nil {
		return false, optional(err)
	}
	if !slices.ContainsFunc(orders, func(o order) bool { return o.verb == "stop" }) {
		v.commentsRead.Store(count)
		return false, nil
	}
	err = v.Handle(ctx, e)
	return err == nil, err
}

func (w *watcher) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// note takes an event from the loop.
func (w *watcher) note(e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e.Kind {
	case event.StepStarted:
		if e.Step != event.Session && e.Step != event.Final {
			return
		}
		w.live[e.Story] = report.Live{Story: e.Story, Attempt: e.Attempt, Step: e.Step}
	case event.StoryPassed, event.StoryUnconfirmed, event.StoryBlocked, event.BugFiled:
		delete(w.live, e.Story)
	case event.Saved:
		if head := e.Record.State.Branch.Head; head != w.head && len(w.heads) < maxHeads {
			w.head, w.heads = head, append(w.heads, e.Record)
		}
		return
	default:
		return
	}
	w.poke()
}

func (w *watcher) update(ctx context.Context) error {
	rec, _ := w.store.latest()
	if rec == nil || rec.Phase() != record.Running {
		return nil
	}
	w.mu.Lock()
	live := slices.SortedFunc(maps.Values(w.live), func(a, b report.Live) int { return strings.Compare(a.Story, b.Story) })
	pushed := len(w.heads) > 0
	w.mu.Unlock()
	if err := w.updateStatus(ctx, w.Redactor.String(report.Status(rec, w.links(), live))); err != nil || !pushed {
		return err
	}
	if err := w.publishDescription(ctx, rec); err != nil {
		return err
	}
	return w.publishHeads(ctx)
}

func (w *watcher) updateStatus(ctx context.Context, body string) error {
	if body == w.shown {
		return nil
	}
	// While Redis is away, the watcher has more to do than wait for the lock.
	wait, cancel := context.WithTimeout(ctx, watchGap)
	defer cancel()
	return w.locked(wait, func() error {
		stopped, err := w.stopped(ctx)
		if err != nil || stopped {
			return err
		}
		if w.comment != 0 {
			err = w.hub.EditComment(ctx, w.comment, body)
		}
		if w.comment == 0 || errors.Is(err, app.ErrNotFound) {
			w.comment, err = w.publishStatus(ctx, body)
		}
		if err == nil {
			w.shown = body
		}
		return err
	})
}

// stopped reports whether a stop has been published that has yet to reach this worker.
func (w *watcher) stopped(ctx context.Context) (bool, error) {
	if w.alone(ctx) {
		return false, nil
	}
	issue, err := w.hub.Issue(ctx, w.target.Issue)
	return hasLabel(issue, labelBlocked), err
}

// alone reports whether the run is going on and this worker knows its newest record. It asks git, which counts
// against no rate limit.
func (w *watcher) alone(ctx context.Context) bool {
	own := remote{hub: w.hub, url: w.info.CloneURL}
	saved, err := own.lookup(ctx, w.store.repo, w.store.ref)
	if err == nil {
		saved, err = w.store.repo.Resolve(saved)
	}
	rec, _ := w.store.latest()
	return err == nil && saved != "" && rec != nil && rec.Phase() == record.Running
}

// statusComments lists the issue's comments. Servers that share no lock agree through the record on who makes the
// status comment: whoever did not found it gives the other a moment.
func (v *visit) statusComments(ctx context.Context) ([]app.Comment, error) {
	isStatus := func(c app.Comment) bool {
		return c.Author.Login == v.self.Login && strings.Contains(c.Body, report.StatusMarker)
	}
	for {
		comments, err := v.hub.Comments(ctx, v.target.Issue)
		rec, _ := v.store.latest()
		if err != nil || rec == nil || v.store.founder.Load() || slices.ContainsFunc(comments, isStatus) ||
			time.Since(rec.State.Started).Abs() > founderLead {
			return comments, err
		}
		if err := sleep(ctx, founderLead/20); err != nil {
			return nil, err
		}
	}
}

// publishHeads gives each pushed head its check run.
func (w *watcher) publishHeads(ctx context.Context) error {
	for range maxHeads {
		w.mu.Lock()
		heads := w.heads
		w.mu.Unlock()
		if len(heads) == 0 {
			break
		}
		err := w.locked(ctx, func() error {
			// Whoever ends the run gives its newest head a check run.
			w.unsure = w.unsure || len(heads) == 1 && !w.alone(ctx)
			return w.writeCheck(ctx, heads[0], !w.unsure)
		})
		if err != nil {
			w.unsure = true
			return err
		}
		w.mu.Lock()
		w.heads = w.heads[1:]
		w.mu.Unlock()
	}
	return nil
}
