package local

import (
	"cmp"
	"context"

	"ralph/internal/git"
	"ralph/internal/loop"
	"ralph/internal/record"
)

// CheckedRecord is Record for showing to a person: a passed story whose commit has left the branch is unconfirmed.
func (r *Repo) CheckedRecord(ctx context.Context, branch string) (*record.Record, error) {
	rec, err := r.Record(branch)
	if err == nil && rec != nil {
		_, err = r.unconfirmLost(ctx, r.user, rec)
	}
	return rec, err
}

// unconfirmLost withholds the passes whose work is not on the record's branch or, if that is gone, on HEAD.
func (r *Repo) unconfirmLost(ctx context.Context, objects *git.Repo, rec *record.Record) (lost []string, err error) {
	branch := rec.State.Branch
	if branch.Start == "" {
		return nil, nil
	}
	tip, err := r.user.Resolve(branchRef(branch.Name))
	if err == nil && tip == "" {
		tip, err = r.user.Resolve("HEAD")
	}
	if err != nil || tip == "" {
		return nil, err
	}
	start, _ := objects.MergeBase(ctx, branch.Start, tip) // that commit may be gone
	storyFiles, _ := r.user.Resolve(storyFilesRef(branch.Name))
	lost, err = loop.LostStories(ctx, objects, rec, cmp.Or(start, tip), tip, func(name string) bool {
		_, err := objects.Tree(storyFiles).Stat(name)
		return err == nil
	})
	if err == nil && len(lost) > 0 {
		rec.Finish(rec.State.Finish, lost)
	}
	return lost, err
}

// unconfirmLost also writes the statuses to the story files, which are not always committed with the work.
func (r *Run) unconfirmLost(ctx context.Context) error {
	lost, err := r.repo.unconfirmLost(ctx, r.git, r.branch.rec)
	if err != nil || len(lost) == 0 {
		return err
	}
	return r.writeStatuses(r.branch.rec.PRD)
}
