package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/remote"
	"ralph/internal/text/cut"
	"ralph/internal/trigger"
)

// followRetarget makes the pull request's own base the run's. GitHub also changes it when a branch is renamed.
func (r *issueRun) followRetarget(ctx context.Context, gh hubstate.State) error {
	if gh.Pull == nil || gh.Pull.BaseRef == "" || r.store.Record() == nil {
		return nil
	}
	return r.store.Update(ctx, func(rec *record.Record) error {
		if rec.State.Branch.Base == gh.Pull.BaseRef || rec.State.Request.PullRequest != gh.Pull.Number {
			return record.ErrUnchanged
		}
		rec.Retarget(gh.Pull.BaseRef)
		return nil
	})
}

// followBase notices that a person has merged the base in, rebased or retargeted, so that the base's work is not shown
// as the run's. It halts a run whose base was rewritten.
func (b *branchSetup) followBase(ctx context.Context) error {
	at := b.store.Record().State.Branch
	dropped, err := b.droppedFiles(ctx, at.Start, b.store.Tip(), b.base.commit)
	if err != nil {
		return err
	}
	if len(dropped) > 0 && !at.Retargeted {
		return halt.Error{Halt: b.rewritten(at.Start, dropped)}
	}
	shared, err := b.store.Repo.MergeBase(ctx, b.store.Tip(), b.base.commit)
	if shared = cmp.Or(shared, at.Start); err != nil || shared == at.Start && !at.Retargeted {
		return err
	}
	return b.store.Update(ctx, func(rec *record.Record) error {
		if rec.State.Branch.Start, rec.State.Branch.Retargeted = shared, rec.State.Branch.Base != at.Base; len(dropped) > 0 {
			rec.State.Warnings = append(slices.Clip(rec.State.Warnings), fmt.Sprintf(
				"the branch began on another base, so the pull request also brings that one's changes to %s into `%s`; `/ralph restart` with `baseBranch` starts from there",
				cut.Names(dropped, 5), at.Base))
		}
		return nil
	})
}

// mayFinish looks at the base once more, since it may have been rewritten during the run.
func (b *branchSetup) mayFinish(ctx context.Context, rec *record.Record, tip string) (*record.Halt, error) {
	at := rec.State.Branch
	if at.Retargeted {
		// The run is taken up again, under the new base's rules.
		return nil, trigger.ErrInterrupted
	}
	now, err := b.store.Remote.FetchOne(ctx, b.store.Repo, remote.BranchRef(at.Base))
	if err != nil || now == "" {
		return nil, err
	}
	dropped, err := b.droppedFiles(ctx, at.Start, tip, now)
	if len(dropped) == 0 {
		return nil, err
	}
	return b.rewritten(at.Start, dropped), nil
}

func (b *branchSetup) rewritten(start string, dropped []string) *record.Halt {
	h := halt.New(record.HaltPreflight, fmt.Sprintf("The history of `%[1]s` was rewritten, and this branch still holds files, or versions of them, that it dropped. "+
		"Merging would bring them back. Rebase the branch with `git rebase --onto origin/%[1]s %.12[2]s`, or say `/ralph restart`.", b.base.name(), start))
	h.Output = strings.Join(cut.List(dropped, 30), "\n")
	return h
}

// droppedFiles returns the files with a content that the branch got from the base at start, and that the base no longer
// has anywhere in its history since the two parted.
func (b *branchSetup) droppedFiles(ctx context.Context, start, tip, base string) ([]string, error) {
	repo := b.store.Repo
	if start == base {
		return nil, nil
	}
	// A branch that was rebased no longer holds start, which git may then not even have.
	if held, err := repo.IsAncestor(ctx, start, tip); err != nil || !held {
		return nil, ctx.Err()
	}
	old, err := blobsOnlyIn(ctx, repo, start, base)
	if err != nil || len(old) == 0 {
		return nil, err
	}
	kept, err := blobsOnlyIn(ctx, repo, base, start)
	maps.DeleteFunc(old, func(object, _ string) bool { return kept[object] != "" })
	return slices.Compact(slices.Sorted(maps.Values(old))), err
}

// blobsOnlyIn returns, with their paths, the blobs that were added by the commits which one has and other lacks.
func blobsOnlyIn(ctx context.Context, repo *git.Repo, one, other string) (map[string]string, error) {
	out, err := repo.Run(ctx, git.Call{Args: []string{"rev-list", "--objects", "--filter=object:type=blob", one, "^" + other, "--"}})
	blobs := map[string]string{}
	for line := range strings.Lines(string(out.Stdout)) {
		if object, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); path != "" {
			blobs[object] = path
		}
	}
	return blobs, err
}
