package run

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

// askForMerge has the next worker merge the base branch in.
func askForMerge(rec *record.Record) error {
	rec.State.Request.Update = true
	rec.State.Unfinish()
	return nil
}

// startAfresh brings a branch that holds no work yet up to the base, where whatever stopped the run may have been mended.
func (d *drive) startAfresh(ctx context.Context) error {
	rec, tip, err := d.store.Load(ctx)
	if err != nil || rec.State.Baseline.Checked || rec.State.Branch.Start == d.base {
		return err
	}
	repo := d.store.repo
	if work, err := repo.Changes(ctx, rec.State.Branch.Start, tip); err != nil || len(work) > 0 {
		return err
	}
	tree, err := repo.TreeOf(d.base)
	if err != nil {
		return err
	}
	changes, err := repo.Changes(ctx, tip, tree)
	if err != nil || d.store.mayPush(ctx, changes) != nil {
		return err
	}
	message := report.Chore(d.cfg.Git, "merge "+d.baseName(), d.target.Issue)
	if tip, err = d.store.makeCommit(ctx, git.Commit{Tree: tree, Parents: []string{tip, d.base}, Message: message}, changes); err == nil {
		rec.State.Branch.Start, rec.State.Branch.Head = d.base, tip
		err = d.store.Save(ctx, rec, tip)
	}
	// Where merges are not allowed, the run goes on from where it began.
	if _, refused := errors.AsType[*record.RefusedError](err); refused {
		return nil
	}
	return err
}

// needsBase reports whether a gate or setup, which the base configures, names a file that the base has added since.
func (d *drive) needsBase(shared string) bool {
	commands := slices.Clone(d.cfg.Setup)
	for _, g := range d.cfg.Gates {
		commands = append(commands, g.Cmd)
	}
	has := func(commit, name string) bool {
		info, err := d.store.repo.Tree(commit).Stat(path.Clean(name))
		return err == nil && !info.IsDir()
	}
	return shared != "" && slices.ContainsFunc(strings.Fields(strings.Join(commands, " ")), func(word string) bool {
		return has(d.base, word) && !has(shared, word) && !has(d.store.branch.tip, word)
	})
}

// mergeBase adds the story that merges the base branch in, when that was asked for or is needed.
func (d *drive) mergeBase(ctx context.Context) error {
	repo, name := d.store.repo, d.baseName()
	shared, err := repo.MergeBase(ctx, d.store.branch.tip, d.base)
	if err != nil {
		return err
	}
	if shared == d.base || !d.store.rec.State.Request.Update && !d.needsBase(shared) {
		return d.noteShared(ctx, shared)
	}
	if shared == "" {
		return cannotStart(fmt.Sprintf("`%s` no longer shares any history with the branch. Merge it into the branch yourself.", name), "")
	}
	changes, err := repo.Changes(ctx, shared, d.base)
	if err != nil {
		return err
	}
	var refused *record.RefusedError
	if err := d.store.mayPush(ctx, changes); errors.As(err, &refused) {
		return cannotStart(fmt.Sprintf("`%s` has changed workflow files, which the App may not push. Merge it into the branch yourself, "+
			"or grant the App the Workflows permission.", name), "")
	} else if err != nil {
		return err
	}
	return d.store.update(ctx, func(rec *record.Record) error {
		rec.State.Request.Update = false
		rec.AddMerge(name, d.base)
		return nil
	})
}

// noteShared records how much of the base the branch holds. A person may have merged it in, and what it brought is
// not the run's work.
func (d *drive) noteShared(ctx context.Context, shared string) error {
	return d.store.update(ctx, func(rec *record.Record) error {
		merged := rec.State.Request.Update && shared == d.base
		if shared == "" || shared == rec.State.Branch.Start && !merged {
			return record.ErrUnchanged
		}
		rec.State.Branch.Start = shared
		rec.State.Request.Update = rec.State.Request.Update && !merged
		return nil
	})
}
