package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/trigger"
)

// maxBlockedInARow is how many stories may be blocked one after another before the run stops.
const maxBlockedInARow = 2

// scheduler decides what a run does next, and which stories are worked on side by side.
type scheduler struct {
	*shared
	lander *lander
}

// run takes the next step until the run is finished or halted. It ends because every pass starts a session, which the
// limits count, or follows someone else's change.
func (s *scheduler) run(ctx context.Context) error {
	for prepared, first := false, true; ; first = false {
		rec, tip, err := s.recorder.load(ctx)
		if err != nil {
			return err
		}
		if first && rec.Answering() {
			return s.answerEndedRun(ctx, rec)
		}
		if rec.Phase() != record.Running {
			return nil
		}
		if err := stuck(rec); err != nil {
			return err
		}
		switch idle := rec.Next() == "" && !rec.ThreadsAreNext(); {
		case s.plans.start != rec.State.Branch.Start:
			prepared, err = false, s.plans.setBase(rec.State.Branch.Start)
		case !prepared && (!idle || untried(s.plans.base, rec.State.Baseline)):
			prepared, err = true, s.preflight(ctx, rec, tip)
		case rec.ThreadsAreNext():
			err = s.takeThreads(ctx)
		case idle && rec.State.Looping():
			err = s.addRound(ctx)
		case idle:
			err = finisher{s.shared}.finish(ctx, rec, tip)
		default:
			err = s.schedule(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// storyEnd is how the work on a story ended.
type storyEnd struct {
	id  string
	err error
}

// schedule works on ready stories, as many at once as are allowed, until none is left or one must stop the rest.
func (s *scheduler) schedule(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	busy, done := map[string]bool{}, make(chan storyEnd)
	var stop error
	for {
		var starting []string
		for stop == nil {
			var id string
			if id, stop = s.pick(ctx, busy); id == "" {
				break
			}
			busy[id], starting = true, append(starting, id)
		}
		s.sessions.budget.setLanes(len(busy))
		for _, id := range starting {
			go func() { done <- storyEnd{id, s.runStory(ctx, id)} }()
		}
		if len(busy) == 0 {
			return stop
		}
		ended := <-done
		delete(busy, ended.id)
		if ended.err == nil || errors.Is(ended.err, errSuperseded) {
			continue
		}
		// Sessions in flight are paid for, so a pause lets them end.
		if !isPause(ended.err) && !errors.Is(ended.err, trigger.ErrDraining) {
			cancel(ended.err)
		}
		if stop == nil {
			stop = ended.err
		}
	}
}

// pick returns the id of a story that may start beside the busy ones, or "".
func (s *scheduler) pick(ctx context.Context, busy map[string]bool) (string, error) {
	rec, _, err := s.recorder.load(ctx)
	if err != nil {
		return "", err
	}
	lanes := 1
	if declaresGraph(rec) {
		lanes = max(1, s.Config.Parallel)
	}
	if len(busy) >= lanes || rec.State.Halt != nil || rec.State.Health.BlockedInARow >= maxBlockedInARow || rec.ThreadsAreNext() {
		return "", nil
	}
	if rec.State.Branch.Start != s.plans.start {
		// A merge has brought a new base, whose gates have to be tried first.
		return "", nil
	}
	id := rec.Next()
	if lanes > 1 {
		id = rec.NextBeside(busy)
	}
	// A merge that another story overtakes has to be made again, so it runs alone.
	for other := range busy {
		if rec.Kind(other).Merge || rec.Kind(id).Merge {
			return "", nil
		}
	}
	return id, nil
}

func (s *scheduler) runStory(ctx context.Context, id string) error {
	return WithoutPanic("working on "+id, func() error { return attemptStory(ctx, s.shared, s.lander, id) })
}

// WithoutPanic turns a panic into an error, so that a bug which one repository provokes ends no other run on the worker.
func WithoutPanic(doing string, do func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("%s: panic: %v", doing, v)
		}
	}()
	return do()
}

// addRound adds the next round of a RALPH.md package as a story. Reaching the cap or the budget ends such a loop, and
// is no halt.
func (s *scheduler) addRound(ctx context.Context) error {
	return s.recorder.update(ctx, func(tx *record.Tx) error {
		err := s.sessions.mayImplement(tx.Record)
		if isPause(err) {
			tx.State.EndLoop()
			return nil
		}
		if err == nil && tx.State.Looping() && tx.Next() == "" {
			tx.AddRound()
		}
		return err
	})
}

func declaresGraph(rec *record.Record) bool {
	return slices.ContainsFunc(rec.PRD.Stories, func(s prd.Story) bool { return s.DependsOn != nil })
}

// stuck returns the pause of a run that cannot get further without a person, or nil.
func stuck(rec *record.Record) error {
	if rec.ThreadsAreNext() {
		return nil
	}
	blocked := strings.Join(rec.Blocked(), ", ")
	if rec.Next() != "" {
		if rec.State.Health.BlockedInARow < maxBlockedInARow {
			return nil
		}
		return paused(record.HaltBlocked, fmt.Sprintf("Two stories in a row were blocked, so the run stopped before spending more. Blocked: %s.", blocked), "")
	}
	if left := rec.Unfinished(); len(left) > 0 {
		return paused(record.HaltBlocked, fmt.Sprintf("Nothing more can be done without a person. Blocked: %s.", cmp.Or(blocked, left[0])), "")
	}
	return nil
}
