package run

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/run/issuetext"
	"ralph/internal/run/publish"
	"ralph/internal/run/remote"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
)

// maxPollGap is the longest that a run goes on unaware that it was ended while no webhook came.
const maxPollGap = 10 * time.Second

// watcher works beside the loop: it publishes the run's progress, and notices when people end the run.
type watcher struct {
	run   *issueRun
	live  *publish.Live
	stops *stopFinder
	issue *issuetext.Reader
	// poll says when to ask whether people have ended the run.
	poll    *time.Ticker
	pollGap time.Duration
}

// watch starts a watcher. It calls interrupt when the run must end; stop ends it and waits for it.
func (d *driver) watch(ctx context.Context, interrupt context.CancelCauseFunc) (w *watcher, stop func()) {
	gap := min(d.cfg.PollInterval, maxPollGap)
	w = &watcher{
		run: d.run, live: publish.NewLive(d.run.publisher, d.run.locked, d.orphaned), stops: d.stops, issue: d.issue,
		poll: time.NewTicker(gap), pollGap: gap,
	}
	quit, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.work(quit, interrupt)
	}()
	return w, func() {
		cancel()
		<-done
	}
}

func (w *watcher) work(ctx context.Context, interrupt context.CancelCauseFunc) {
	defer w.poll.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-w.live.Changed():
			w.live.AwaitNextStory(ctx)
			err = w.live.Update(ctx)
			_ = remote.Sleep(ctx, publish.EditGap) // the select sees a cancellation
		case <-w.poll.C:
			var ended bool
			if ended, err = w.ended(ctx); ended {
				interrupt(trigger.ErrInterrupted)
			}
		}
		if errors.Is(err, app.ErrGone) {
			interrupt(err)
		} else if err != nil && ctx.Err() == nil {
			w.run.log.WithError(err).Warn("GitHub could not be updated; the run goes on")
			w.live.MarkChanged()
		}
	}
}

// ended reports whether people have ended the run.
func (w *watcher) ended(ctx context.Context) (bool, error) {
	rec := w.run.store.Record()
	if rec == nil {
		return false, nil
	}
	gh, err := w.run.fetchState(ctx, rec)
	if err != nil || ending(rec, gh) != nil {
		return err == nil, err
	}
	w.issue.NoteCount(gh.Issue.Comments)
	return w.stops.apply(ctx, rec, gh)
}

// stopFinder finds a `/ralph stop` that no webhook has delivered. It is safe for concurrent use.
type stopFinder struct {
	target   trigger.Target
	hub      *app.Repo
	self     app.Identity
	redactor *redact.Redactor
	// handle does what a delivery would have done.
	handle func(context.Context, trigger.Event) error
	// commentsRead is how many comments there were when none was a stop.
	commentsRead atomic.Pointer[[2]int]
}

// apply has a pending stop handled, and reports whether there was one.
// It reads the comments only when their number has changed; the sweep finds one that was edited.
func (s *stopFinder) apply(ctx context.Context, rec *record.Record, gh hubstate.State) (bool, error) {
	count := gh.CommentCounts()
	if last := s.commentsRead.Load(); count != nil && last != nil && *count == *last {
		return false, nil
	}
	e := trigger.Event{Kind: trigger.Changed, Repo: s.target.Repo, Number: s.target.Issue}
	numbers := []int{s.target.Issue}
	if pull := rec.State.Request.PullRequest; pull != 0 {
		numbers = append(numbers, pull)
	}
	// The watcher and the loop both come here, so each call has its own inbox.
	pending, err := pendingCommands(ctx, inbox.New(s.hub, s.self, s.redactor), e, rec, numbers...)
	if err != nil {
		return false, hubstate.Optional(err)
	}
	if !slices.ContainsFunc(pending, func(cmd inbox.Command) bool { return cmd.Verb == "stop" && cmd.Refusal == "" }) {
		s.commentsRead.Store(count)
		return false, nil
	}
	err = s.handle(ctx, e)
	return err == nil, err
}
