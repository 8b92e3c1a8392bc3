package loop

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"time"

	"ralph/internal/check"
	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/server/datadir"
)

// Failures that look like a story's, and are the machine's.

var noSpace = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded|\bENOSPC\b`)

// diskFault returns syscall.ENOSPC if a full disk may be why a command failed with that output, and otherwise nil.
func diskFault(site proc.Site, output string) error {
	// A command that ran out of space has often removed its temporary files by now.
	least := uint64(datadir.MinFree)
	if noSpace.MatchString(output) {
		least *= 4
	}
	for _, dir := range []string{site.Dir, site.Temp} {
		if free, err := datadir.Dir(dir).Free(); err == nil && free < least {
			return fmt.Errorf("%d MiB free: %w", free>>20, syscall.ENOSPC)
		}
	}
	return nil
}

// DiskHalt returns the halt for a full disk. A worker trims its caches as it leaves, so the run soon tries again.
func DiskHalt(err error) *record.Halt {
	const wait = 2 * time.Minute
	now := time.Now().UTC()
	return &record.Halt{
		Reason: record.HaltDisk, At: now, Until: now.Add(wait), Output: err.Error(),
		Message: "The disk is full. Free some space; on a worker, that is the disk of `RALPH_DATA_DIR`. No attempt was used.",
	}
}

// killedPause is the pause for a gate that a signal keeps killing, when no story is to blame.
func killedPause(killed *record.Gate, when string) error {
	return paused(record.HaltPreflight, fmt.Sprintf("The gate %s was killed by %s twice %s. The machine may lack the memory for it. No attempt was used.",
		killed.Name, killed.Signal, when), check.RedGates([]record.Gate{*killed}))
}

// gateKilled returns the error for a gate that a signal has killed twice. It is a *failure if the gate survives without
// the change, and final the second time.
func (w *work) gateKilled(ctx context.Context, cause *check.Failure, killed *record.Gate) error {
	gates := slices.DeleteFunc(w.runnable(w.plan), func(g config.Gate) bool { return g.Name != killed.Name })
	if err := w.lane.Restore(ctx, w.diff.Before); err != nil {
		return err
	}
	without, err := w.lane.FirstRed(ctx, gates, w.diff.Before)
	if err == nil {
		err = w.restore(ctx)
	}
	if err != nil {
		return err
	}
	if without != nil && without.Signal != "" {
		return killedPause(killed, "with the story's change, and again without it")
	}
	return &failure{
		reason: fmt.Sprintf("The gate %s was killed by %s twice with this change, and not without it. Look for a crash, or for something that uses up the memory.",
			killed.Name, killed.Signal),
		output: cause.Output, killed: true, final: w.state().Killed,
	}
}
