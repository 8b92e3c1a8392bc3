package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/ui/terminal"
)

const watchInterval = time.Second

// watch starts a round whenever there is new work, until it is interrupted or a round ends for want of money or tools.
func (r *Runner) watch(ctx context.Context, rec *record.Record) (*record.Record, error) {
	for {
		halt := rec.State.Halt
		switch {
		case halt != nil && !halt.Until.IsZero():
			fmt.Fprintln(r.opts.Out, "Waiting for the usage limit to end. Ctrl-C stops.")
		case halt == nil || halt.Reason == record.HaltBlocked || halt.Reason == record.HaltUnconfirmed:
			fmt.Fprintf(r.opts.Out, "Waiting for new stories in %s. Ctrl-C stops.\n", r.sourceName())
		default:
			return rec, nil
		}
		var err error
		if rec, err = r.nextRound(ctx, rec); err != nil {
			return rec, err
		}
	}
}

// nextRound waits until there is work, and does it. A problem that a person can correct is printed once, and waited out.
func (r *Runner) nextRound(ctx context.Context, last *record.Record) (*record.Record, error) {
	var said string
	for wait := watchInterval; ; {
		select {
		case <-ctx.Done():
			return last, ctx.Err()
		case <-time.After(wait):
		}
		began := time.Now()
		p, _, err := r.stories.Read(os.DirFS(r.dir.Root))
		// A slow source, as Beads is, is asked less often.
		wait = max(watchInterval, 10*time.Since(began))
		if r.opts.Isolate {
			p = withStatuses(p, last.PRD, last)
		}
		if err == nil && !hasNewWork(last, p) {
			continue
		}
		if err == nil {
			var rec *record.Record
			var dirty *DirtyError
			if rec, err = r.lockedRound(ctx); !errors.As(err, &dirty) && !errors.Is(err, ErrBusy) {
				return rec, err
			}
		}
		if err.Error() != said {
			said = err.Error()
			terminal.PrintLabelled(r.opts.Diagnostics, "waiting", []string{said})
		}
	}
}

func (r *Runner) lockedRound(ctx context.Context) (*record.Record, error) {
	unlock, err := r.dir.Repo.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if _, err := r.dir.Repo.Recover(ctx, terminal.Notifier(r.opts.Out)); err != nil {
		return nil, err
	}
	return r.round(ctx)
}

// hasNewWork reports whether a usage limit has ended, or a story has been added or given another status while any is open.
func hasNewWork(last *record.Record, p prd.PRD) bool {
	if halt := last.State.Halt; halt != nil && !halt.Until.IsZero() {
		return time.Now().After(halt.Until)
	}
	before := map[string]prd.Status{}
	for _, s := range last.PRD.Stories {
		before[s.ID] = s.Status
	}
	// A story that came in as the last round ended is in its record, and yet has had no turn.
	return last.State.Halt == nil && last.Next() != "" ||
		slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return s.Status == prd.Todo }) &&
			slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return before[s.ID] != s.Status })
}
