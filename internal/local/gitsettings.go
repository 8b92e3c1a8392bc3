package local

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/git"
)

// operations are what git leaves in .git during a merge, a rebase and the like.
var operations = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"}

func (r *Repo) checkIdle() error {
	for _, name := range operations {
		if _, err := os.Lstat(filepath.Join(r.gitDir, name)); err == nil {
			return fmt.Errorf("git is in the middle of a merge, rebase or cherry-pick (%s); finish or abort it", name)
		}
	}
	return nil
}

// gitSettings undoes a session's changes to .git/config and the files beside it.
type gitSettings struct{ repo *Repo }

// files maps the files of .git that the next run would trust to Ralph's copies of them.
func (s *gitSettings) files() map[string]string {
	files := map[string]string{filepath.Join(s.repo.gitDir, "config.worktree"): s.repo.State("saved", "config.worktree")}
	for _, name := range []string{"config", "info/attributes", "info/exclude"} {
		files[filepath.Join(s.repo.common, name)] = s.repo.State("saved", filepath.Base(name))
	}
	return files
}

func (s *gitSettings) save() error {
	for file, saved := range s.files() {
		if err := replaceFile(saved, contents(file)); err != nil {
			return err
		}
	}
	return nil
}

// restore undoes changes to the repository's settings, and keeps the changed file.
func (s *gitSettings) restore(ctx context.Context, kept *backups) error {
	for file, saved := range s.files() {
		now := contents(file)
		before, err := os.ReadFile(saved)
		switch {
		case err != nil:
		case bytes.Equal(now, before):
		case filepath.Base(file) == "config" && slices.Equal(s.list(ctx, file), s.list(ctx, saved)):
			err = replaceFile(saved, now)
		default:
			err = kept.putBack(file, saved)
		}
		if err != nil {
			return fmt.Errorf("putting back %s: %w", file, err)
		}
	}
	return nil
}

// list lists a configuration file, less what editors, `git push -u` and git-lfs note there as they go.
func (s *gitSettings) list(ctx context.Context, file string) []string {
	call := gitCall("config", "-z", "--list", "--file", file)
	call.Dir, call.Env = string(filepath.Separator), s.repo.env
	out, err := git.Run(ctx, call)
	if err != nil {
		return []string{file}
	}
	return slices.DeleteFunc(out.Fields(), func(entry string) bool {
		return strings.HasPrefix(entry, "branch.") || strings.HasPrefix(entry, "lfs.repositoryformatversion\n")
	})
}

func gitCall(args ...string) git.Call { return git.Call{Args: args} }
