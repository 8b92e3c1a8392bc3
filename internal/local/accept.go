package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"ralph/internal/record"
	"ralph/internal/ui/terminal"
)

// Accept passes an unconfirmed story on the user's word, or all of them if id is empty.
func (w *Workdir) Accept(ctx context.Context, id string, out io.Writer) error {
	unlock, err := w.Repo.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	say := terminal.Notifier(out)
	if _, err := w.Repo.Recover(ctx, say); err != nil {
		return err
	}
	stories, err := w.CurrentSource(ctx)
	if err != nil {
		return err
	}
	rec, err := w.CurrentRecord(ctx, stories)
	if err != nil {
		return err
	}
	switch waiting := rec.Unconfirmed(); {
	case len(waiting) == 0:
		return unfinished(errors.New("no story is unconfirmed on this branch, so there is nothing to accept"))
	case len(rec.Accept(id, "")) == 0:
		return unfinished(fmt.Errorf("%q is not an unconfirmed story; those are %s", id, strings.Join(waiting, ", ")))
	}
	opts := w.runOptions(stories, say)
	opts.Target.Branch = rec.State.Branch.Name
	if opts.Target.From, err = w.Repo.Branch(ctx); err != nil {
		return err
	}
	opts.LeaveCheckout = opts.Target.From != opts.Target.Branch
	opts.Isolated = opts.LeaveCheckout
	run, err := w.Repo.Start(ctx, opts)
	if err != nil {
		return err
	}
	var accepted []string
	_, err = record.Update(ctx, run, func(tx *record.Tx) error {
		accepted = tx.Accept(id, run.Author().Name)
		return nil
	})
	if _, closeErr := run.Close(ctx); err != nil || closeErr != nil {
		return unfinished(errors.Join(err, closeErr))
	}
	if len(accepted) == 0 {
		return unfinished(errors.New("the unconfirmed work is no longer on this branch; `ralph run` does it again"))
	}
	say("Accepted " + strings.Join(accepted, ", ") + ".")
	return nil
}
