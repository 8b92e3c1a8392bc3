package local

import (
	"context"
	"os"
	"slices"

	"ralph/internal/git"
)

// workTree is the user's files as Ralph's private repository sees them.
type workTree struct {
	repo *Repo
	git  *git.Repo
}

// runGit runs the private repository's git on the user's files, with Ralph's copy of the index.
func (w *workTree) runGit(ctx context.Context, call git.Call) (git.Output, error) {
	_ = os.Remove(w.repo.State("index.lock")) // only a git that was killed leaves one
	call.Dir = w.repo.Root
	call.Env = append(call.Env, "GIT_WORK_TREE="+w.repo.Root, "GIT_INDEX_FILE="+w.repo.State("index"))
	return w.git.Run(ctx, call)
}

// indexAt makes Ralph's copy of the index that of commit, and keeps what it knows about unchanged files.
func (w *workTree) indexAt(ctx context.Context, commit string) error {
	read := gitCall("read-tree", "--reset", commit)
	_, err := w.runGit(ctx, read)
	// A power cut can leave the copy unreadable. Git can do without it, at the cost of reading every file.
	if err != nil && ctx.Err() == nil && os.Remove(w.repo.State("index")) == nil {
		_, err = w.runGit(ctx, read)
	}
	return err
}

// editsBetween returns the edits that turn one tree into another.
func (w *workTree) editsBetween(ctx context.Context, from, to string) ([]git.Edit, error) {
	changes, err := w.git.Changes(ctx, from, to)
	var edits []git.Edit
	for _, c := range changes {
		if c.NewObject == "" || c.OldPath != c.Path {
			edits = append(edits, git.Edit{Path: c.OldPath, Remove: true})
		}
		if c.NewObject != "" {
			edits = append(edits, git.Edit{Path: c.Path, Mode: c.NewMode, Object: c.NewObject})
		}
	}
	return edits, err
}

// filesOf returns the edits that make a tree from nothing.
func (w *workTree) filesOf(ctx context.Context, tree string) ([]git.Edit, error) {
	empty, err := w.git.Edit("", nil)
	if err != nil {
		return nil, err
	}
	return w.editsBetween(ctx, empty, tree)
}

// holds reports whether an edit would change nothing in one of the trees, of which any may be "".
func (w *workTree) holds(e git.Edit, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool {
		if tree == "" {
			return false
		}
		files := w.git.Tree(tree)
		info, err := files.Stat(e.Path)
		if err != nil || e.Remove {
			return e.Remove && (err != nil || info.IsDir() && !files.IsSubmodule(e.Path))
		}
		object, _ := files.Object(e.Path) // Stat has found it
		return object == e.Object && (e.Mode == "" || !info.Mode().IsRegular() || (e.Mode == git.ModeExecutable) == (info.Mode()&0o100 != 0))
	})
}
