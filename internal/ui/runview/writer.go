package runview

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
)

const (
	flushGap     = 200 * time.Millisecond
	retryGap     = time.Second
	flushTimeout = 5 * time.Second
	// maxSnapshots is how many changes of one run's state can wait for Redis.
	maxSnapshots = 8
	// maxDriven is well above how many runs one worker drives.
	maxDriven = 256
)

// Config is a Writer's settings. Redis and Log are required.
type Config struct {
	Redis    redis.UniversalClient
	Log      logrus.FieldLogger
	Redactor *redact.Redactor
	// Disk is set when Redis is embedded.
	Disk *Disk
	// Worker names this process to people.
	Worker string
	// APIURL is GitHub's; empty means github.com.
	APIURL string
	// WebURL is where GitHub's pages are, if that does not follow from APIURL.
	WebURL string
	// OnChange is told when a run enters a state. Of all the workers that see the change, one is told.
	OnChange func(Run)
}

// Writer puts events on the board in the background. While Redis is away it keeps the newest and tries again.
type Writer struct {
	cfg Config
	// process tells this writer's entries from those before a restart.
	process    string
	wake, done chan struct{}
	stop       context.CancelFunc
	// driven holds the last snapshot of runs that are being worked on, to restore them after Redis has lost them.
	driven *simplelru.LRU[string, snapshot]

	mu       sync.Mutex
	pending  map[string]*batch
	sequence uint32
}

// batch is what waits to be written of one run, oldest first.
type batch struct {
	snapshots []snapshot
	lists     additions
	doing     *Doing
	// idle is set when the run was last seen with no worker.
	idle bool
}

// add appends what came later.
func (b *batch) add(later *batch) {
	for _, s := range later.snapshots {
		if last := len(b.snapshots) - 1; last >= 0 && b.snapshots[last].run.State == s.run.State {
			if !s.olderThan(b.snapshots[last]) {
				b.snapshots[last] = s
			}
			continue
		}
		b.snapshots = newest(append(b.snapshots, s), maxSnapshots)
	}
	for l, items := range later.lists {
		b.lists[l] = newest(append(b.lists[l], items...), l.most)
	}
	if later.doing != nil || later.idle {
		b.doing, b.idle = later.doing, later.idle
	}
}

func newest[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

// NewWriter starts a writer. Close it before Redis.
func NewWriter(cfg Config) *Writer {
	ctx, stop := context.WithCancel(context.Background())
	w := &Writer{cfg: cfg, process: rand.Text()[:6], wake: make(chan struct{}, 1), done: make(chan struct{}), stop: stop, pending: map[string]*batch{}}
	w.driven, _ = simplelru.NewLRU[string, snapshot](maxDriven, nil) // only a size below one is an error
	go w.run(ctx)
	return w
}

// Close stops the writer, after a last try at what is waiting.
func (w *Writer) Close() {
	w.stop()
	<-w.done
}

// Observe takes one of a run's events. It never waits for Redis.
func (w *Writer) Observe(t trigger.Target, e event.Event) {
	at := cmp.Or(e.Time, time.Now()).UTC()
	b := &batch{lists: additions{}}
	if e.Kind == event.Saved && e.Record != nil {
		s := w.snapshot(t, e, at)
		b.snapshots, b.idle = []snapshot{s}, s.run.State != record.Running || s.run.Queued
	}
	if text := w.line(e.String(), textBytes); text != "" {
		line := logLine{Order: w.order(), Line: Line{At: at, Text: text}}
		if b.lists.add(runLog, at, line); e.Story != "" {
			b.lists.add(storyLog(w.line(e.Story, nameBytes)), at, line)
		}
		if e.Kind == event.StepStarted {
			b.doing = &Doing{Text: text, Worker: w.cfg.Worker, Since: at}
		}
		if e.Kind != event.Activity {
			w.addEntries(b.lists, e, at)
		}
	}
	if e.Order != nil {
		b.lists.add(runOrders, at, event.Order{ID: w.line(e.Order.ID, nameBytes), Refusal: w.text(e.Order.Refusal, outputBytes)})
	}
	w.mu.Lock()
	w.queue(t.Key(), b)
	w.mu.Unlock()
	w.poke()
}

// order returns a text that sorts after those returned before it.
func (w *Writer) order() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sequence++
	return fmt.Sprintf("%08x", w.sequence)
}

// queue adds to what waits. The caller holds mu.
func (w *Writer) queue(id string, b *batch) {
	if waiting := w.pending[id]; waiting != nil {
		waiting.add(b)
	} else if len(w.pending) < maxRuns {
		w.pending[id] = b
	}
}

func (w *Writer) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) run(ctx context.Context) {
	defer close(w.done)
	failing := false
	for ctx.Err() == nil {
		select {
		case <-w.wake:
		case <-ctx.Done():
			continue
		}
		gap := flushGap
		err := w.flush()
		if err != nil {
			if !failing {
				w.cfg.Log.WithError(err).Warn("the dashboard is falling behind; runs go on")
			}
			if ctx.Err() != nil {
				return
			}
			gap = retryGap
			w.poke()
		}
		failing = err != nil
		select {
		case <-time.After(gap):
		case <-ctx.Done():
		}
	}
	if err := w.flush(); err != nil {
		w.cfg.Log.WithError(err).Warn("the dashboard has missed this worker's last events")
	}
}

// flush writes what is waiting, and puts back what it could not.
func (w *Writer) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	w.mu.Lock()
	taken := w.pending
	w.pending = map[string]*batch{}
	w.mu.Unlock()
	for id, b := range taken {
		if err := w.store(ctx, id, b); err != nil {
			w.putBack(taken)
			return fmt.Errorf("writing run %s to the board: %w", id, err)
		}
		delete(taken, id)
	}
	return nil
}

func (w *Writer) putBack(earlier map[string]*batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	later := w.pending
	w.pending = earlier
	for id, b := range later {
		w.queue(id, b)
	}
}
