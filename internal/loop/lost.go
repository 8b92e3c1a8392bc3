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

// lostStories returns the passed stories whose work a force push may have taken off the branch. Locally there are
// none, since a status goes with its commit.
func (l *loop) lostStories(ctx context.Context, rec *record.Record, tip string) (lost []string, err error) {
	if rec.State.Request == nil {
		return nil, nil
	}
	out, err := l.Repo.Run(ctx, git.Call{Args: []string{"log", "--format=%T%n%B", tip, "^" + rec.State.Branch.Start, "--"}})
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
		if tree, err := l.Repo.TreeOf(state.Result.Commit); err == nil && lines[tree] > 0 {
			heads = append(heads, state.Result.Commit)
		} else if s.Status == prd.Done && state.AcceptedBy == "" && state.Merge == "" {
			lost = append(lost, s.ID)
		}
	}
	return slices.DeleteFunc(lost, func(id string) bool { return l.holds(ctx, heads, rec.Story(id).Result.Commit) }), ctx.Err()
}

// holds reports whether a commit leads to one of heads, or the first of them is known to have its change. Git fails on
// a commit that is gone.
func (l *loop) holds(ctx context.Context, heads []string, commit string) bool {
	for _, head := range heads {
		if kept, err := l.Repo.IsAncestor(ctx, commit, head); kept || err != nil {
			return kept
		}
	}
	again, err := l.Repo.Rebase(ctx, commit+"^", commit+"^{tree}", heads[0])
	if err != nil {
		return false
	}
	missing, err := l.Repo.Changes(ctx, heads[0], again.Tree)
	differing := again.Conflicts
	for _, c := range missing {
		differing = append(differing, c.Path)
	}
	return err == nil && !slices.ContainsFunc(differing, func(path string) bool { return !l.owns(path) })
}
