package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"ralph/internal/agent"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
)

const (
	// A burst of comments is over once none has come for burstGap, or after maxBurstWaits such waits.
	burstGap      = 5 * time.Second
	maxBurstWaits = 12
	// One session gets at most maxThreads threads, and no more once they hold maxThreadBytes. The rest get the next.
	maxThreads     = 50
	maxThreadBytes = 200 << 10
)

var errStillTalking = errors.New("more comments may follow")

// answerEndedRun takes up the threads of a run that is finished or waits for a person. Unless they lead to a change,
// the run stays as it is, even if no session can start.
func (s *scheduler) answerEndedRun(ctx context.Context, rec *record.Record) error {
	err := s.plans.setBase(rec.State.Branch.Start)
	if err == nil {
		err = s.takeThreads(ctx)
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = &pause{*DiskHalt(err)}
	}
	stop, isPause := errors.AsType[*pause](err)
	if !isPause || ctx.Err() != nil {
		return err
	}
	h := stop.halt
	h.At, h.Message, h.Output = time.Now().UTC(), s.Redactor.String(h.Message), s.Redactor.String(h.Output)
	return s.recorder.update(ctx, func(tx *record.Tx) error {
		tx.HaltWork(&h)
		return nil
	})
}

// takeThreads gives the waiting threads their replies, or makes a story of them.
func (s *scheduler) takeThreads(ctx context.Context) error {
	round, tip, err := s.beginRound(ctx)
	if err != nil || round == nil {
		return err
	}
	ln, err := s.checkouts.take(ctx, tip)
	if err != nil {
		return err
	}
	defer s.checkouts.put(ln)
	a := &attempt{shared: s.shared, picked: round, began: time.Now()}
	a.work = &work{shared: s.shared, picked: round, lane: ln, base: tip}
	if _, err := a.work.begin(ctx); err != nil {
		return err
	}
	return WithoutPanic("answering for "+round.story.ID, func() error { return answering{a}.run(ctx) })
}

// beginRound waits for the end of a burst, and picks the threads for one session. Suggestions go first and need none, so
// then it returns nil.
func (s *scheduler) beginRound(ctx context.Context) (round *picked, tip string, err error) {
	for waits := 0; ; waits++ {
		var wait time.Duration
		err = s.recorder.update(ctx, func(tx *record.Tx) error {
			waiting := tx.State.Discussion.Waiting
			switch round, tip, wait = nil, tx.Tip, min(time.Until(tx.State.Discussion.HeardAt.Add(burstGap)), burstGap); {
			case len(waiting) == 0:
				return record.ErrUnchanged
			case tx.Phase() != record.Running && !tx.Answering():
				return errHalted
			case tip == "":
				return paused(record.HaltClosed, "The branch was deleted. Restore it to go on.", "")
			case wait > 0 && waits < maxBurstWaits:
				return errStillTalking
			}
			id := tx.BeginRound()
			if suggested := nextSuggestions(tx.State.Discussion.Waiting); len(suggested) > 0 {
				return s.fileSuggestions(tx, id, suggested)
			}
			round = newRound(tx.Record, id)
			return nil
		})
		if !errors.Is(err, errStillTalking) {
			return round, tip, err
		}
		select {
		case <-ctx.Done():
			return nil, "", context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

// newRound returns waiting threads as a story that the record does not have. Those on lines are numbered first.
func newRound(rec *record.Record, id string) *picked {
	round := &picked{story: prd.Story{ID: id, Title: "Answer the review"}, kind: record.Kind{Correction: true}, rec: rec}
	size := 0
	for _, t := range rec.State.Discussion.Waiting {
		if len(round.waiting) == maxThreads || size > maxThreadBytes {
			break
		}
		for _, p := range t.Topic.Posts {
			size += len(p.Text)
		}
		// The guards read the criteria, to see whether a removal was asked for.
		round.waiting, round.story.Criteria = append(round.waiting, t), append(round.story.Criteria, t.Topic.Words())
	}
	onLines := func(t record.Thread) bool { return t.Topic.Code != nil }
	round.waiting = slices.Concat(only(round.waiting, onLines), only(round.waiting, func(t record.Thread) bool { return !onLines(t) }))
	return round
}

func only(threads []record.Thread, keep func(record.Thread) bool) []record.Thread {
	return slices.DeleteFunc(slices.Clone(threads), func(t record.Thread) bool { return !keep(t) })
}

func isDemand(t record.Thread) bool { return t.Topic.Tone == record.Demand }

func awaitsChange(t record.Thread) bool {
	return t.Reply.Outcome == record.Changed || t.Reply.Outcome == record.Unclear
}

// answering is the first session for some threads. They become a story only if it turns out that there is a change to make.
type answering struct{ *attempt }

func (a answering) run(ctx context.Context) error {
	for tries := 1; ; {
		result, started, err := a.runImplementer(ctx)
		if !started {
			return err
		}
		again := false
		if err != nil {
			again, err = a.afterCutShort(ctx, err)
		} else {
			again, err = a.afterSession(ctx, result, tries >= a.Config.Limits.MaxAttempts)
			tries++
		}
		if !again || err != nil {
			return err
		}
		a.work.diff.After = a.work.diff.Before
		if err := a.work.restore(ctx); err != nil {
			return err
		}
	}
}

// afterCutShort keeps the files of a session that did not finish, unless it only had questions to answer.
func (a answering) afterCutShort(ctx context.Context, cause error) (again bool, err error) {
	why := whyCutShort(ctx, cause)
	if errors.Is(cause, errReservationUsed) && ctx.Err() == nil {
		cause = nil
	}
	ctx, cancel := afterCancel(ctx)
	defer cancel()
	requests := only(a.waiting, func(t record.Thread) bool { return t.Topic.Tone != record.Question })
	requests = only(a.sortThreads(requests, replies{}), awaitsChange)
	if tree, err := a.work.laneTree(ctx); err != nil || tree == a.work.diff.Before || len(requests) == 0 {
		return cause == nil, cause
	}
	if err = a.becomeStory(ctx, requests, replies{}, record.Spend{}); err == nil {
		err = a.saveCutShort(ctx, why)
	}
	return false, errors.Join(cause, err)
}

// afterSession acts on a session that ended by itself. With last set, one that failed is not run again.
func (a answering) afterSession(ctx context.Context, result agent.Result, last bool) (again bool, err error) {
	saving, cancel := afterCancel(ctx)
	defer cancel()
	a.hear(result.Message)
	failed, err := a.judgeSession(saving, result)
	if err != nil {
		return false, err
	}
	said := readReplies(a.Redactor.String(result.Message))
	if failed != nil {
		// What it said as a whole is no reply to anyone.
		said.whole = ""
	}
	threads := a.sortThreads(a.waiting, said)
	needsChange := slices.ContainsFunc(threads, awaitsChange)
	switch edited := !a.work.empty() || len(a.work.told) > 0; {
	case edited && needsChange, failed != nil && slices.ContainsFunc(only(threads, awaitsChange), isDemand):
		if err := a.becomeStory(saving, threads, said, result.Spend); err != nil {
			return false, err
		}
		return false, a.keepFirstAttempt(ctx, result, failed)
	case failed != nil && !a.promise.Blocked && !a.promise.Failed && !edited && !last:
		return true, context.Cause(ctx)
	default:
		return false, a.settle(saving, threads, failed)
	}
}

// keepFirstAttempt saves the session as its new story's first attempt. The scheduler goes on from there.
func (a answering) keepFirstAttempt(ctx context.Context, result agent.Result, failed *failure) error {
	if failed != nil {
		_, err := a.fail(ctx, failed)
		return err
	}
	ctx, cancel := afterCancel(ctx)
	defer cancel()
	saved := a.work.draft(record.NeedsChecks)
	saved.Message = cut.End(result.Message, maxMessage)
	return a.checkpoints.save(ctx, saved)
}

// settle gives the threads their replies, with nothing changed.
func (a answering) settle(ctx context.Context, threads []record.Thread, failed *failure) error {
	for i := range threads {
		reply := &threads[i].Reply
		switch threads[i].Criterion, reply.Outcome = 0, record.Unchanged; {
		case failed == nil || reply.Text != "":
		case a.promise.Blocked:
			reply.Outcome, reply.Text = record.AsksBack, failed.question
		default:
			reply.Outcome, reply.Reason, reply.Output = record.Refused, failed.reason+" Nothing was changed. Reply here to try again.", a.Redactor.String(failed.output)
		}
	}
	err := a.recorder.update(ctx, func(tx *record.Tx) error {
		tx.Settle(threads...)
		return nil
	})
	if err == nil {
		a.emit(a.event(event.Replied, "", "replied, and changed nothing"))
	}
	return err
}

// becomeStory makes a story of the threads that need a change, and settles those that have their answer. Any other waits
// for the next session.
func (a answering) becomeStory(ctx context.Context, threads []record.Thread, said replies, spent record.Spend) error {
	state := record.Story{
		Origin: record.FromFeedback, Spend: spent,
		Threads: only(threads, awaitsChange),
	}
	story := describeThreads(a.story.ID, state.Threads, said)
	var now *record.Record
	err := a.recorder.update(ctx, func(tx *record.Tx) error {
		tx.AddFeedback(story, state)
		tx.Settle(only(threads, func(t record.Thread) bool { return !awaitsChange(t) && t.Reply.Text != "" })...)
		now = tx.Record
		return nil
	})
	if err != nil {
		return err
	}
	*a.picked = picked{story: *now.PRD.Story(story.ID), kind: now.Kind(story.ID), rec: now}
	a.checkpoints = &checkpoints{shared: a.shared, story: *a.picked}
	return nil
}

// rewordReplies takes what a later session for a story says to its threads.
func (a *attempt) rewordReplies(message string) {
	said, id := readReplies(a.Redactor.String(message)), a.story.ID
	for i, t := range a.threads() {
		if text := cmp.Or(said.byThread[i+1].Text, t.Reply.Text, said.whole); text != t.Reply.Text {
			a.recorder.hold(func(rec *record.Record) { rec.Story(id).Reword(i, text) })
		}
	}
}
