package loop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/ui/report"
)

// errMoved means that the branch is no longer where the work was gated.
var errMoved = errors.New("the branch has moved")

// lander puts verified work on the branch, one story at a time.
type lander struct {
	*shared
	// mu is held by the one story that may move the branch.
	mu sync.Mutex
}

// land commits an attempt's work and saves its result, as one step. If the branch has moved, the work is rebased and
// gated again first.
func (l *lander) land(ctx context.Context, a *attempt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range record.MaxRaces {
		var events []event.Event
		var tip string
		err := l.recorder.update(ctx, func(tx *record.Tx) error {
			if err := a.stillWanted(tx.Record); err != nil {
				return err
			}
			if tip = tx.Tip; tip != a.work.base {
				return errMoved
			}
			ended := tx.EndAttempt(a.story.ID, time.Since(a.began))
			events = a.recordResult(tx.Record, ended)
			err := l.commit(ctx, tx, ended, a.work)
			tip = tx.Tip
			return err
		})
		if refused := refusal(err); refused != nil {
			return &failure{reason: refused.Reason, output: refused.Output, final: !refused.Content, sound: !refused.Content}
		}
		if err == nil {
			a.checkpoints.landed()
			return l.announce(ctx, a, tip, events)
		}
		if !errors.Is(err, errMoved) {
			return err
		}
		if err := a.work.rebase(ctx, tip); err != nil {
			return err
		}
	}
	return fmt.Errorf("landing %s: %d times in a row: %w", a.story.ID, record.MaxRaces, errMoved)
}

// commit makes the work's commit, and moves tx to it.
func (l *lander) commit(ctx context.Context, tx *record.Tx, ended record.Attempt, w *work) error {
	message := report.Commit{Type: w.kind.CommitType, Story: w.story}
	if result := tx.Story(w.story.ID).Result; result != nil {
		message.Account = result.Account
	}
	if request := tx.State.Request; request != nil {
		message.Issue = request.Issue
	}
	c := git.Commit{Tree: w.diff.After, Parents: []string{w.base}}
	if merge := w.state().Merge; w.kind.Merge {
		// A person may have merged it meanwhile.
		merged, err := l.Repo.IsAncestor(ctx, merge, w.base)
		if err != nil {
			return err
		}
		if !merged {
			c.Parents, tx.State.Branch.Start = append(c.Parents, merge), merge
		}
	}
	c.Message = l.Redactor.String(report.CommitMessage(l.Config.Git, message))
	id, err := l.Store.Commit(ctx, tx.Record, c)
	if err != nil {
		return err
	}
	if id != w.base {
		ended.Committed(id)
	}
	tx.Tip, tx.State.Branch.Head = id, id
	return nil
}

// announce tells of a commit that has landed, and keeps its gates' results and its plan for the stories that follow.
func (l *lander) announce(ctx context.Context, a *attempt, tip string, events []event.Event) error {
	// The store may have added status files, which no gate looks at.
	tree, err := l.Repo.TreeOf(tip)
	if err != nil {
		return err
	}
	l.passed.Put(tree, a.work.result.Gates)
	l.reports.Put(tree, l.reports.Get(a.work.diff.After))
	l.plans.ofBranch(ctx, tree)
	if len(events) > 0 {
		events[0].Ending = a.ending(ctx, nil)
	}
	for _, e := range events {
		e.Seconds = time.Since(a.began).Seconds()
		l.emit(e)
	}
	return nil
}
