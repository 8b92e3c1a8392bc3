package loop

import (
	"context"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

// lostStories returns the passed stories whose work a force push may have taken off the branch. Nobody else
// moves the branch during a local run.
func (f finisher) lostStories(ctx context.Context, rec *record.Record, tip string) (lost []string, err error) {
	if rec.State.Request == nil {
		return nil, nil
	}
	return LostStories(ctx, f.Repo, rec, rec.State.Branch.Start, tip, f.owns)
}

// LostStories returns the passed stories whose work is not on a branch that leads from start to tip. Differences in
// the files that owns picks do not count.
func LostStories(ctx context.Context, repo *git.Repo, rec *record.Record, start, tip string, owns func(string) bool) (lost []string, err error) {
	out, err := repo.Run(ctx, git.Call{Args: []string{"log", "--no-show-signature", "--format=%T%n%B", tip, "^" + start, "--"}})
	if err != nil {
		return nil, err
	}
	// A rebase keeps the trailers, and a squash the last tree.
	lines := map[string]int{}
	for line := range strings.Lines(string(out.Stdout)) {
		lines[strings.TrimSpace(line)]++
	}
	heads := []string{tip}
	for _, s := range slices.Backward(rec.PRD.Stories) {
		state := rec.Story(s.ID)
		if state.Result == nil || state.Result.Commit == "" || lines[report.Trailer(s.ID)] >= max(1, state.Commits) {
			continue
		}
		if tree, err := repo.TreeOf(state.Result.Commit); err == nil && lines[tree] > 0 {
			heads = append(heads, state.Result.Commit)
		} else if s.Status == prd.Done && state.AcceptedBy == "" && !rec.Kind(s.ID).Merge {
			lost = append(lost, s.ID)
		}
	}
	return slices.DeleteFunc(lost, func(id string) bool { return holds(ctx, repo, heads, rec.Story(id).Result.Commit, owns) }), ctx.Err()
}

// holds reports whether a commit is an ancestor of one of heads, or its change is already in the first of them. A commit
// that git no longer has is not held.
func holds(ctx context.Context, repo *git.Repo, heads []string, commit string, owns func(string) bool) bool {
	for _, head := range heads {
		if kept, err := repo.IsAncestor(ctx, commit, head); kept || err != nil {
			return kept
		}
	}
	again, err := repo.Rebase(ctx, commit+"^", commit+"^{tree}", heads[0])
	if err != nil {
		return false
	}
	missing, err := repo.Changes(ctx, heads[0], again.Tree)
	differing := again.Conflicts
	for _, c := range missing {
		differing = append(differing, c.Path)
	}
	return err == nil && !slices.ContainsFunc(differing, func(path string) bool { return !owns(path) })
}
