package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/remote"
	"ralph/internal/run/store"
	"ralph/internal/ui/report"
)

const maxBranchTries = 10

// branchSetup gets a run's branch ready for the loop: it creates it, or follows what has happened to it and its base.
type branchSetup struct {
	issue int
	hub   *app.Repo
	store *store.Store
	base  *baseBranch
}

// open fetches the run's branch, or creates it with one empty commit.
func (b *branchSetup) open(ctx context.Context, fence store.Fence) error {
	b.store.AttachBranch(fence)
	for range record.MaxRaces {
		if name := b.store.Record().State.Branch.Name; name != "" {
			if err := b.store.Fetch(ctx); err != nil {
				return err
			}
			rec, _, err := b.store.Load(ctx)
			if err != nil {
				return err
			}
			if rec.State.Halt != nil && !rec.Answering() {
				return halt.Error{Halt: rec.State.Halt}
			}
			if err := b.checkRules(ctx, name); err != nil {
				return err
			}
			if err := b.followBase(ctx); err != nil {
				return err
			}
			if err := b.startAfresh(ctx); !errors.Is(err, record.ErrStale) {
				return err
			}
		} else if err := b.create(ctx); !errors.Is(err, record.ErrStale) {
			return err
		}
	}
	return record.ErrStale
}

// fetchRewritten fetches the stories' commits that a force push has replaced, so that the loop can look for their
// changes. It stops at the first that the server no longer has.
func (b *branchSetup) fetchRewritten(ctx context.Context) {
	rec, repo := b.store.Record(), b.store.Repo
	for _, s := range slices.Backward(rec.PRD.Stories) {
		result := rec.Story(s.ID).Result
		if result == nil || result.Commit == "" {
			continue
		}
		if _, err := repo.TreeOf(result.Commit); err == nil {
			continue
		}
		if b.store.Remote.Once(ctx, func(server git.Remote) error { return repo.FetchCommit(ctx, server, result.Commit) }) != nil {
			return
		}
	}
}

func (b *branchSetup) create(ctx context.Context) error {
	rec, _, err := b.store.Load(ctx)
	if err != nil || rec.Phase() != record.Running {
		return err
	}
	if rec.Next() == "" && rec.State.Loop == nil {
		return halt.CannotStart("No story can be worked on: each has passed, is skipped or is blocked. Add one to the PRD.", "")
	}
	first, err := b.firstName(ctx, rec)
	if err != nil {
		return err
	}
	// Ralph pushes only to branches of its own making, and the push fails for a name that is taken.
	for try, name := 1, first; try <= maxBranchTries+len(rec.State.Request.Earlier); try, name = try+1, fmt.Sprintf("%s-%d", first, try+1) {
		if slices.ContainsFunc(rec.State.Request.Earlier, func(earlier record.EarlierRun) bool { return earlier.Branch == name }) {
			continue
		}
		if err := b.createAs(ctx, rec, name); !errors.Is(err, store.ErrBranchExists) {
			return err
		}
	}
	return halt.CannotStart(fmt.Sprintf("The branch `%s` exists already, and so do its numbered variants. Delete them, or change `branchName`.", first), "")
}

func (b *branchSetup) createAs(ctx context.Context, rec *record.Record, name string) error {
	if err := b.checkRules(ctx, name); err != nil {
		return err
	}
	tree, err := b.store.Repo.TreeOf(b.base.commit)
	if err != nil {
		return err
	}
	message := report.Chore(b.base.config.Git, startTitle(b.issue), b.issue)
	tip, err := b.store.MakeCommit(ctx, git.Commit{Tree: tree, Parents: []string{b.base.commit}, Message: message}, nil)
	if err != nil {
		return err
	}
	rec.State.Branch = record.Branch{Name: name, Base: b.base.name(), Start: b.base.commit, Head: tip}
	return b.store.Save(ctx, rec, tip)
}

// firstName returns the name that the branch gets unless another has it.
func (b *branchSetup) firstName(ctx context.Context, rec *record.Record) (string, error) {
	prefix := b.base.config.Git.BranchPrefix
	wish := strings.TrimPrefix(strings.TrimPrefix(rec.PRD.BranchName, prefix), "ralph/")
	first := fmt.Sprintf("%s%d-%s", prefix, b.issue, cmp.Or(prd.Slug(wish), prd.Slug(rec.State.Request.Title), "stories"))
	if !git.ValidRef(ctx, remote.BranchRef(first)) {
		return "", halt.CannotStart(fmt.Sprintf("`%s` is not a valid branch name. Correct `git.branch_prefix` in `ralph.json`.", first), "")
	}
	// Git cannot have both a branch `ralph` and a branch `ralph/1-shop`.
	for folder := path.Dir(first); folder != "."; folder = path.Dir(folder) {
		var taken string
		err := b.store.Remote.Retry(ctx, func(server git.Remote) (err error) {
			taken, err = b.store.Repo.Lookup(ctx, server, remote.BranchRef(folder))
			return err
		})
		if err != nil || taken != "" {
			return strings.ReplaceAll(first, "/", "-"), err
		}
	}
	return first, nil
}
