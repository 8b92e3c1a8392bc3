// Package userdir reads a user's directory, in a git repository or not, and never writes to it or to its .git.
package userdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc/environ"
)

const maxFiles = 500_000

// Tree is a project's files: those that git tracks or would track.
type Tree struct {
	root, scratch string
	env           []string
}

// New returns the tree at root, which is the top of a repository or in none. It keeps its own files in scratch.
func New(root, scratch string, environ []string) Tree {
	return Tree{root: root, scratch: scratch, env: withoutRepository(environ)}
}

// withoutRepository returns env less the variables that would point git at one repository from anywhere.
func withoutRepository(env []string) []string {
	return environ.Without(env, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
}

func (t Tree) git(ctx context.Context, dir string, args ...string) (git.Output, error) {
	return git.Run(ctx, git.Call{Args: args, Dir: dir, Env: t.env})
}

// file is a regular file or a symbolic link, by its path from the root.
type file struct {
	name string
	fs.FileInfo
}

func (f file) isLink() bool { return f.Mode()&fs.ModeSymlink != 0 }

// files lists the tree in order, with what its submodules and nested repositories hold.
func (t Tree) files(ctx context.Context) ([]file, error) {
	var files []file
	for pending := []string{"."}; len(pending) > 0; pending = pending[1:] {
		names, err := t.names(ctx, pending[0])
		if err != nil {
			return nil, fmt.Errorf("listing the files of %s: %w", t.root, err)
		}
		if len(files)+len(names) > maxFiles {
			return nil, fmt.Errorf("%s holds more than %d files; run this in a project's directory, or ignore some in .gitignore", t.root, maxFiles)
		}
		for _, name := range names {
			name = filepath.Join(pending[0], name)
			switch info, err := os.Lstat(filepath.Join(t.root, name)); {
			case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			case err != nil:
				return nil, err
			case info.Mode().IsRegular(), info.Mode()&fs.ModeSymlink != 0:
				files = append(files, file{name, info})
			case info.IsDir() && isRepository(filepath.Join(t.root, name)):
				pending = append(pending, name)
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(files, func(a, b file) bool { return a.name == b.name }), nil
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func (t Tree) names(ctx context.Context, dir string) ([]string, error) {
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	for _, pattern := range strings.Fields(checkout.DependencyDirs) {
		args = append(args, "--exclude="+pattern)
	}
	if dir == "." && !isRepository(t.root) {
		// An empty repository elsewhere lets git apply the ignore files.
		empty, err := git.Init(ctx, filepath.Join(t.scratch, "empty.git"), t.env)
		if err != nil {
			return nil, err
		}
		defer empty.Close()
		t.env = append(slices.Clip(t.env), "GIT_DIR="+empty.Dir(), "GIT_WORK_TREE="+t.root)
	}
	out, err := t.git(ctx, filepath.Join(t.root, dir), args...)
	return out.Fields(), err
}
