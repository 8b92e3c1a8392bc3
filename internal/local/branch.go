package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
)

const maxBranchTries = 100

// Target is the branch that a run would work on.
type Target struct {
	Branch string
	// From is the branch that is checked out, or "".
	From string
	// New is set when the branch starts from the present commit, because it is missing or wholly merged.
	New bool
}

// Target chooses the branch for the stories at a path.
func (r *Repo) Target(ctx context.Context, cfg config.Git, p prd.PRD, sourcePath string) (t Target, err error) {
	if t.From, err = r.Branch(ctx); err != nil {
		return t, err
	}
	wish := p.BranchName
	switch {
	case wish == "" && t.From != "" && strings.HasPrefix(t.From, cfg.BranchPrefix):
		wish = t.From
	case wish == "":
		name := strings.TrimSuffix(path.Base(sourcePath), path.Ext(sourcePath))
		if name != path.Base(sourcePath) {
			name = strings.TrimPrefix(name, "prd-")
		}
		wish = cfg.BranchPrefix + cmp.Or(prd.Slug(p.Project), prd.Slug(name), "stories")
	}
	if strings.HasPrefix(wish, "-") || wish == "HEAD" || wish == "@" || !git.ValidRef(ctx, branchRef(wish)) {
		return t, fmt.Errorf("%.200q is not a valid branch name; correct `branchName` in the PRD, or `git.branch_prefix`", wish)
	}
	t.Branch = wish
	for try := 2; t.Branch != t.From; try++ {
		var spent bool
		if t.New, spent, err = r.examine(ctx, t.Branch, cfg, p); err != nil || !spent || try > maxBranchTries {
			break
		}
		t.Branch = fmt.Sprintf("%s-%d", wish, try)
	}
	return t, err
}

// examine reports whether a branch would start afresh, and whether it is spent and needs a new name: its run is over,
// and HEAD has moved on without it, as after a squash merge.
func (r *Repo) examine(ctx context.Context, branch string, cfg config.Git, p prd.PRD) (fresh, spent bool, err error) {
	tip, err := r.user.Resolve(branchRef(branch))
	switch {
	case err != nil:
		return false, false, err
	case tip == "" && !cfg.AutoCreateBranch:
		return false, false, fmt.Errorf("the branch %s does not exist, and `git.auto_create_branch` is false; create it", branch)
	case tip == "":
		return true, false, nil
	}
	if ahead, err := r.user.IsAncestor(ctx, "HEAD", tip); err != nil || ahead {
		return false, false, err
	}
	rec, err := r.Record(branch)
	if err != nil || rec == nil {
		// Ralph moves no branch that it has never worked on.
		return false, false, err
	}
	merged, err := r.user.IsAncestor(ctx, tip, "HEAD")
	// After --isolate, the user's checkout still shows the run's stories as open.
	imported, _ := r.user.Resolve(importedRef(branch))
	return merged, !merged && rec.State.Finish != nil && (p.BranchName == "" && imported == "" || !repeats(rec, p)), err
}

// repeats reports whether a story that is open in p is one of a run's.
func repeats(rec *record.Record, p prd.PRD) bool {
	known := byID(rec.PRD)
	return slices.ContainsFunc(p.Stories, func(s prd.Story) bool {
		return s.Status == prd.Todo && known[s.ID] != nil && !record.Replaced(*known[s.ID], s)
	})
}

// switchTo checks the target out. Git carries uncommitted stories over, or refuses.
func (r *Repo) switchTo(ctx context.Context, t Target) error {
	args := []string{"switch", "-q", "--no-overwrite-ignore", "--no-recurse-submodules", "--no-guess", t.Branch}
	if t.New {
		args = []string{"switch", "-q", "--no-track", "-C", t.Branch}
	}
	stale, err := r.staleRefs(t)
	if err != nil {
		return err
	}
	if _, err := r.git(ctx, args...); err != nil {
		return fmt.Errorf("switching to %s: %w", t.Branch, err)
	}
	return errors.Join(r.deleteRefs(ctx, stale), r.copyIndex())
}

// staleRefs returns the refs of an earlier run that a new branch does not inherit. Call it before the branch is made.
func (r *Repo) staleRefs(t Target) ([]string, error) {
	// A killed run's record is kept, since only it says which stories really passed.
	if !t.New || r.wasKilled(t.Branch) {
		return nil, nil
	}
	tip, err := r.user.Resolve(branchRef(t.Branch))
	if err != nil {
		return nil, err
	}
	// A branch with no commit of its own only looks merged, and its record may hold saved work.
	if rec, _ := r.Record(t.Branch); rec != nil && rec.State.Finish == nil && rec.State.Branch.Start == tip {
		return nil, nil
	}
	return []string{RecordRef(t.Branch), importedRef(t.Branch)}, nil
}

func (r *Repo) deleteRefs(ctx context.Context, refs []string) error {
	if len(refs) == 0 {
		return nil
	}
	return r.updateRefs(ctx, "delete "+strings.Join(refs, "\ndelete "))
}
