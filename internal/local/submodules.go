package local

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// A story's commit cannot hold edits inside a submodule, so they are undone before the gates run.

// submodule is one that the user has checked out. Its path is from the root.
type submodule struct{ path, commit string }

// submodules lists those of a commit of the repository at dir, each followed by its own.
func (w *workTree) submodules(ctx context.Context, dir, commit string) (found []submodule, err error) {
	if modified(filepath.Join(w.repo.Root, dir, ".gitmodules")).IsZero() {
		return nil, nil
	}
	out, err := w.repo.git(ctx, "-C", dir, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return nil, fmt.Errorf("listing the submodules in %s: %w", dir, err)
	}
	for _, entry := range out.Fields() {
		link, isLink := strings.CutPrefix(entry, git.ModeSubmodule+" commit ")
		id, name, _ := strings.Cut(link, "\t")
		name = path.Join(dir, name)
		if !isLink || modified(filepath.Join(w.repo.Root, name, ".git")).IsZero() {
			continue
		}
		nested, err := w.submodules(ctx, name, id)
		if err != nil {
			return nil, err
		}
		found = append(append(found, submodule{name, id}), nested...)
	}
	return found, nil
}

// listEdits asks for the tracked files that differ. It ignores line endings, or some files committed with CRLF would always differ.
var listEdits = []string{"diff", "-z", "--numstat", "--no-renames", "--ignore-cr-at-eol", "--ignore-submodules"}

// submoduleEdits returns the files with uncommitted changes in one of the user's submodules, from the root.
func (w *workTree) submoduleEdits(ctx context.Context, s submodule) (names []string, err error) {
	out, err := w.repo.git(ctx, slices.Concat([]string{"-C", s.path}, listEdits, []string{"HEAD", "--"})...)
	if err != nil {
		return nil, fmt.Errorf("looking at the submodule %s: %w", s.path, err)
	}
	for _, entry := range out.Fields() {
		names = append(names, path.Join(s.path, strings.SplitN(entry, "\t", 3)[2]))
	}
	return names, nil
}

// editsInSubmodules is submoduleEdits for all of a commit's.
func (w *workTree) editsInSubmodules(ctx context.Context, commit string) (names []string, err error) {
	all, err := w.submodules(ctx, ".", commit)
	for _, s := range all {
		edited, err := w.submoduleEdits(ctx, s)
		if err != nil {
			return nil, err
		}
		names = append(names, edited...)
	}
	return names, err
}

// revertSubmodules returns the SubmoduleResetter for the user's own checkout of a commit.
func (u *userCheckout) revertSubmodules(commit string) checkout.SubmoduleResetter {
	return func(ctx context.Context, _ string) (reverted []string, err error) {
		all, err := u.submodules(ctx, ".", commit)
		for _, s := range all {
			changed, err := u.revertSubmodule(ctx, s)
			if err != nil {
				return nil, fmt.Errorf("checking out the submodule %s: %w", s.path, err)
			}
			if changed {
				reverted = append(reverted, s.path)
			}
		}
		return reverted, err
	}
}

// revertSubmodule undoes the edits to one in the user's own checkout.
func (u *userCheckout) revertSubmodule(ctx context.Context, s submodule) (changed bool, err error) {
	names, err := u.submoduleEdits(ctx, s)
	if err != nil || len(names) == 0 {
		return false, err
	}
	err = u.moveAway(u.repo.Root, names, func(_, dir string) string {
		return fmt.Sprintf("Put back %s, since no commit can hold a change inside a submodule. The changed files are in %s.", firstFew(names), dir)
	})
	if err != nil {
		return false, err
	}
	var specs strings.Builder
	for _, name := range names {
		specs.WriteString(":(literal)" + strings.TrimPrefix(name, s.path+"/") + "\x00")
	}
	_, err = git.Run(context.WithoutCancel(ctx), git.Call{
		Args: []string{"restore", "-q", "--source=HEAD", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul"},
		Dir:  filepath.Join(u.repo.Root, s.path), Env: u.repo.env, Stdin: strings.NewReader(specs.String()),
	})
	return true, err
}

// userSubmodules are the repositories of the user's submodules, from which isolated checkouts get theirs.
type userSubmodules struct {
	// sources are by path from the root.
	sources map[string]*checkout.Source
}

// openSubmodules opens those that the user has checked out at a commit.
func (w *workTree) openSubmodules(ctx context.Context, commit string) (u userSubmodules, err error) {
	u.sources = map[string]*checkout.Source{}
	all, err := w.submodules(ctx, ".", commit)
	for _, s := range all {
		sub, err := Open(ctx, filepath.Join(w.repo.Root, s.path), w.repo.env)
		if err != nil {
			return u, fmt.Errorf("opening the submodule %s: %w", s.path, err)
		}
		source := &checkout.Source{Repo: sub.user, Objects: sub.objects, Submodules: u.finder(sub.user, s.path)}
		u.sources[s.path] = source
		if source.Origin, err = sub.cloneOrigin(ctx); err != nil {
			return u, err
		}
	}
	return u, err
}

// finder returns the Finder for the repository that is checked out in dir.
func (u userSubmodules) finder(repo *git.Repo, dir string) checkout.Finder {
	return func(_ context.Context, tree string) (found []checkout.Submodule, err error) {
		files := repo.Tree(tree)
		for _, full := range slices.Sorted(maps.Keys(u.sources)) {
			name, inside := strings.CutPrefix(full, dir+"/")
			if !inside && dir != "." || !files.IsSubmodule(name) {
				continue
			}
			commit, err := files.Object(name)
			if err == nil {
				_, err = u.sources[full].Repo.TreeOf(commit)
			}
			if err != nil {
				return nil, fmt.Errorf("checking out the submodule %s (`git submodule update --init --recursive` may help): %w", full, err)
			}
			found = append(found, checkout.Submodule{Path: name, Commit: commit, Source: u.sources[full]})
		}
		return found, nil
	}
}

// objects returns the directories that the checkouts' own git reads.
func (u userSubmodules) objects() (dirs []string) {
	for _, source := range u.sources {
		dirs = append(dirs, source.Objects, lfsObjects(source.Objects))
	}
	return dirs
}

// lfsObjects returns where git-lfs looks for the objects of a repository whose own objects are borrowed.
func lfsObjects(objects string) string { return filepath.Join(filepath.Dir(objects), "lfs", "objects") }

func (u userSubmodules) close() {
	for _, source := range u.sources {
		source.Repo.Close()
	}
}
