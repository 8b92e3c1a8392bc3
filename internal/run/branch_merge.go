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
	"ralph/internal/run/halt"
	"ralph/internal/ui/report"
)

// startAfresh brings a branch that holds no work yet up to the base, where whatever stopped the run may have been fixed.
func (b *branchSetup) startAfresh(ctx context.Context) error {
	rec, tip, err := b.store.Load(ctx)
	if err != nil || rec.State.Baseline.Checked || rec.State.Branch.Start == b.base.commit {
		return err
	}
	repo := b.store.Repo
	if work, err := repo.Changes(ctx, rec.State.Branch.Start, tip); err != nil || len(work) > 0 {
		return err
	}
	tree, err := repo.TreeOf(b.base.commit)
	if err != nil {
		return err
	}
	changes, err := repo.Changes(ctx, tip, tree)
	if err != nil {
		return err
	}
	message := report.Chore(b.base.config.Git, "merge "+b.base.name(), b.issue)
	if tip, err = b.store.MakeCommit(ctx, git.Commit{Tree: tree, Parents: []string{tip, b.base.commit}, Message: message}, changes); err == nil {
		rec.State.Branch.Start, rec.State.Branch.Head = b.base.commit, tip
		err = b.store.Save(ctx, rec, tip)
	}
	// Where merges are not allowed, the run goes on from where it began.
	if _, refused := errors.AsType[*record.RefusedError](err); refused {
		return nil
	}
	return err
}

// needsBase reports whether a gate or setup, which the base configures, names a file that the base has added since.
func (b *branchSetup) needsBase(shared string) bool {
	commands := slices.Clone(b.base.config.Setup)
	for _, g := range b.base.config.Gates {
		commands = append(commands, g.Cmd)
	}
	has := func(commit, name string) bool {
		info, err := b.store.Repo.Tree(commit).Stat(path.Clean(name))
		return err == nil && !info.IsDir()
	}
	return shared != "" && slices.ContainsFunc(strings.Fields(strings.Join(commands, " ")), func(word string) bool {
		return has(b.base.commit, word) && !has(shared, word) && !has(b.store.Tip(), word)
	})
}

// mergeBase adds the story that merges the base branch in, when that was asked for or is needed.
func (b *branchSetup) mergeBase(ctx context.Context) error {
	repo, name := b.store.Repo, b.base.name()
	shared, err := repo.MergeBase(ctx, b.store.Tip(), b.base.commit)
	if err != nil {
		return err
	}
	if shared == b.base.commit || !b.store.Record().State.Request.Update && !b.needsBase(shared) {
		return b.recordMergeBase(ctx, shared)
	}
	if shared == "" {
		return halt.CannotStart(fmt.Sprintf("`%s` no longer shares any history with the branch. Merge it into the branch yourself.", name), "")
	}
	return b.store.Update(ctx, func(rec *record.Record) error {
		rec.State.Request.Update = false
		rec.AddMerge(name, b.base.commit)
		return nil
	})
}

// recordMergeBase records how much of the base the branch holds. A person may have merged it in, and what it brought is
// not the run's work.
func (b *branchSetup) recordMergeBase(ctx context.Context, shared string) error {
	return b.store.Update(ctx, func(rec *record.Record) error {
		merged := rec.State.Request.Update && shared == b.base.commit
		if shared == "" || shared == rec.State.Branch.Start && !merged {
			return record.ErrUnchanged
		}
		rec.State.Branch.Start = shared
		rec.State.Request.Update = rec.State.Request.Update && !merged
		return nil
	})
}
