package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"ralph/internal/git"
	"ralph/internal/proc"
)

// No commit can hold a change to a submodule's files, so no gate may pass thanks to one. In a throwaway checkout each
// submodule is therefore a checkout of its own, which is reset whenever the outer one is read or restored.

// maxSubmodules bounds those of one checkout, at all depths.
const maxSubmodules = 1000

// Source is a repository that checkouts are made from.
type Source struct {
	Repo *git.Repo
	// Objects is the directory of Repo's objects, which checkouts read but cannot write.
	Objects string
	Origin  Origin
	// Submodules and LFS may be nil.
	Submodules Finder
	LFS        LFS
}

// Submodule is a commit of another repository, at a path of a tree.
type Submodule struct {
	Path, Commit string
	// Source holds the commit.
	Source *Source
}

// Finder returns the submodules of a tree that are to be checked out, without those nested in them.
type Finder func(ctx context.Context, tree string) ([]Submodule, error)

// LFS gets the Git LFS objects that files are about to need.
type LFS interface {
	Fetch(ctx context.Context, tree string) error
	FetchPatch(ctx context.Context, patch []byte) error
}

// throwaway returns the options of a checkout whose .git is Ralph's to replace. With no branch, its HEAD is detached.
func (s *Source) throwaway(site proc.Site, state, branch string) Options {
	dotGit := newGitDir(s.Objects, branch, s.Origin)
	return Options{
		Repo: s.Repo, Site: site, State: state, Disposable: true, Find: s.Submodules, LFS: s.LFS,
		Attach: func(_ context.Context, commit, index string) error { return dotGit.attach(site.Dir, commit, index) },
	}
}

// submodules are the checkouts inside a checkout's directory.
type submodules struct {
	dir, state string
	open       map[string]inner
	// opened counts for the outermost checkout and all that are in it.
	opened *int
}

type inner struct {
	*Checkout
	source *Source
}

// resetAll gives each submodule its committed files, and returns the paths of those that had others.
func (s *submodules) resetAll(ctx context.Context, wanted []Submodule) (reverted []string, err error) {
	before := s.open
	s.open = make(map[string]inner, len(wanted))
	for _, sub := range wanted {
		in, changed := before[sub.Path], false
		if in.source == sub.Source {
			changed, err = s.reset(ctx, in.Checkout, sub)
		} else {
			in, err = s.add(ctx, sub)
		}
		if err != nil {
			return nil, fmt.Errorf("checking out the submodule %s: %w", sub.Path, err)
		}
		if s.open[sub.Path] = in; changed {
			reverted = append(reverted, sub.Path)
		}
		for _, name := range in.ResetSubmodules {
			reverted = append(reverted, path.Join(sub.Path, name))
		}
	}
	return reverted, nil
}

func (s *submodules) add(ctx context.Context, sub Submodule) (inner, error) {
	if *s.opened++; *s.opened > maxSubmodules {
		return inner{}, fmt.Errorf("there are more than %d submodules", maxSubmodules)
	}
	if err := errors.Join(s.remove(sub.Path), s.makeDir(sub.Path)); err != nil {
		return inner{}, err
	}
	state := filepath.Join(s.state, fmt.Sprint("submodule-", *s.opened))
	c, err := New(sub.Source.throwaway(proc.Site{Dir: filepath.Join(s.dir, sub.Path)}, state, ""))
	if err != nil {
		return inner{}, err
	}
	c.submodules.opened = s.opened
	return inner{c, sub.Source}, c.Reset(ctx, sub.Commit)
}

func (s *submodules) reset(ctx context.Context, c *Checkout, sub Submodule) (changed bool, err error) {
	if err := s.makeDir(sub.Path); err != nil {
		return false, err
	}
	// Files that git cannot read count as changed, and Advance then starts afresh.
	found, _ := c.Peek(ctx)
	return found != c.known, c.Advance(ctx, sub.Commit)
}

// keep leaves the files that are new in the submodules on disk.
func (s *submodules) keep(ctx context.Context) error {
	for name, in := range s.open {
		if err := s.makeDir(name); err != nil {
			return err
		}
		if err := in.Keep(ctx, func(string) bool { return false }); err != nil {
			return err
		}
	}
	return nil
}

// drop removes the submodules that changes remove or replace with files. Git would leave their files behind.
func (s *submodules) drop(changes []git.Change) error {
	for _, c := range changes {
		if _, open := s.open[c.OldPath]; open && (c.NewMode != git.ModeSubmodule || c.Path != c.OldPath) {
			delete(s.open, c.OldPath)
			if err := s.remove(c.OldPath); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *submodules) makeDir(name string) error {
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return MakeDirs(root, name)
}

func (s *submodules) remove(name string) error {
	// Making the directory first removes any link that would lead the removal elsewhere.
	if err := s.makeDir(name); err != nil {
		return err
	}
	return Remove(filepath.Join(s.dir, name))
}
