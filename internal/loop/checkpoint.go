package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

const (
	// maxRecordedPatch is the size from which GitHub warns of a file. A larger patch stays on the worker's disk.
	maxRecordedPatch = 50 << 20
	maxPatch         = 512 << 20
	// verdictDelay is how long a verdict waits to be saved. Most land sooner, and then cost no push of their own.
	verdictDelay = 2 * time.Second
)

// checkpoints saves one story's uncommitted work, so that any worker can go on from it. It is safe for concurrent use.
type checkpoints struct {
	*shared
	// story is a copy, since the attempt's own is renewed while a delayed save may run.
	story picked

	mu sync.Mutex
	// attempts is how many of the story's attempts had ended when this worker last looked. If the record has more,
	// someone else has got further.
	attempts int
	// last is the latest draft, and unsaved is set while the record lacks it.
	last    draft
	unsaved bool
	delayed *time.Timer
}

// draft is a checkpoint that is ready to be saved.
type draft struct {
	record.Checkpoint
	// before and after are the trees between which the patch lies.
	before, after string
	// files are the objects of the acceptance tests, by their paths in the record.
	files map[string]string
}

func (d draft) empty() bool { return d.before == d.after && d.Next == record.NeedsSession }

// draft returns the work as it stands, to go on at a step.
func (w *work) draft(next record.NextStep) draft {
	return draft{
		Checkpoint: record.Checkpoint{Next: next, Base: w.base, Conflicts: w.conflicts, Asked: w.asked()},
		before:     w.diff.Before, after: w.diff.After,
	}
}

// save saves a draft in place of the story's checkpoint.
func (c *checkpoints) save(ctx context.Context, d draft) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = d
	return c.write(ctx)
}

func (c *checkpoints) latest() draft {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// about makes now the latest draft, unless that already is of the same files, and returns the latest.
func (c *checkpoints) about(now draft) draft {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last.before != now.before || c.last.after != now.after || c.last.Next != now.Next {
		now.Message = c.last.Message
		c.last = now
	}
	return c.last
}

// amend changes the latest draft, and saves it unless its attempt ends first.
func (c *checkpoints) amend(ctx context.Context, change func(*draft)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.last)
	c.unsaved = true
	if c.delayed != nil {
		c.delayed.Stop()
	}
	c.delayed = time.AfterFunc(verdictDelay, func() { _ = c.flush(ctx) }) // the attempt's own flush tries again
}

// flush saves what amend has changed.
func (c *checkpoints) flush(ctx context.Context) error {
	ctx, cancel := afterCancel(ctx)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.unsaved {
		return nil
	}
	return c.write(ctx)
}

func (c *checkpoints) write(ctx context.Context) error {
	c.unsaved = false
	err := c.store(ctx, c.last, pendingPatchPath(c.story.story.ID), func(tx *record.Tx, attach func() *record.Checkpoint) error {
		// A halt is no reason to lose the work, and is often why it is saved.
		if !c.story.isOpen(tx.Record) || tx.Story(c.story.story.ID).Attempts != c.attempts {
			return record.ErrUnchanged
		}
		attach()
		return nil
	})
	c.unsaved = err != nil
	return err
}

// endAttempt saves a change that ends an attempt, with the work that the next one starts from under path.
func (c *checkpoints) endAttempt(ctx context.Context, d draft, path string, change func(tx *record.Tx, attach func() *record.Checkpoint) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.store(ctx, d, path, change)
	if err == nil {
		c.attempts, c.last, c.unsaved = c.attempts+1, d, false
	}
	return err
}

// landed forgets the work, which a commit now holds.
func (c *checkpoints) landed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = false
	c.Disk.remove(c.story.story.ID)
}

// store applies change, which calls attach to make the draft the story's checkpoint. Work that the record cannot take
// goes to this worker's disk.
func (c *checkpoints) store(ctx context.Context, d draft, path string, change func(tx *record.Tx, attach func() *record.Checkpoint) error) error {
	id := c.story.story.ID
	update := func(saved record.Checkpoint, files map[string]string) error {
		return c.recorder.update(ctx, func(tx *record.Tx) error {
			return change(tx, func() *record.Checkpoint {
				if d.empty() {
					tx.SaveWork(id, nil, nil)
				} else {
					tx.SaveWork(id, &saved, files)
				}
				return &saved
			})
		})
	}
	d.At = time.Now().UTC()
	patch, err := c.patch(ctx, d)
	if errors.Is(err, git.ErrTooLarge) {
		c.emit(c.story.event(event.Warning, "", fmt.Sprintf("The uncommitted change is over %d MiB, so it cannot be saved.", maxPatch>>20)))
		d = draft{Checkpoint: record.Checkpoint{Next: record.NeedsSession}}
	} else if err != nil {
		return err
	}
	if len(patch) == 0 {
		return update(d.Checkpoint, d.files)
	}
	why := fmt.Sprintf("it is over %d MiB", maxRecordedPatch>>20)
	if len(patch) <= maxRecordedPatch || c.Disk.Dir == "" {
		saved, files := d.Checkpoint, map[string]string{}
		maps.Copy(files, d.files)
		saved.Patch = path
		if files[path], err = c.Repo.WriteBlob(patch); err != nil {
			return err
		}
		if err = update(saved, files); err == nil || c.Disk.Dir == "" || errors.Is(err, errHalted) || errors.Is(err, errSuperseded) {
			return err
		}
		why = "the server did not take it"
	}
	// The tester's files may be what the server objects to.
	d.Acceptance = nil
	var diskErr error
	d.Disk, diskErr = c.Disk.write(id, onDisk{Checkpoint: d.Checkpoint, Attempts: c.attempts, Discards: c.story.state().Discards}, patch, why)
	if diskErr != nil || err != nil && refusal(err) == nil {
		return errors.Join(err, diskErr)
	}
	return update(d.Checkpoint, nil)
}

func (c *checkpoints) patch(ctx context.Context, d draft) ([]byte, error) {
	if d.before == d.after {
		return nil, nil
	}
	patch, err := c.Repo.BinaryPatch(ctx, d.before, d.after, maxPatch)
	if err != nil {
		return nil, fmt.Errorf("saving the work on %s: %w", c.story.story.ID, err)
	}
	return patch, nil
}
