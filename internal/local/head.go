package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// headFile moves the HEAD of a work tree.
//
// While gates run in the user's checkout, HEAD is detached at a provisional commit of the work, and the branch stays
// where it is. A file names that commit from before HEAD moves until it is back, so that a crash can be undone.
type headFile struct{ repo *Repo }

func (h *headFile) path() string            { return filepath.Join(h.repo.gitDir, "HEAD") }
func (h *headFile) provisionalFile() string { return h.repo.State("provisional") }

// provisional returns the commit that gates were last shown, or "" if HEAD has been put back since.
func (h *headFile) provisional() string { return string(contents(h.provisionalFile())) }

// atProvisional reports whether HEAD is that commit.
func (h *headFile) atProvisional() bool {
	commit := h.provisional()
	if commit == "" {
		return false
	}
	head, _ := h.repo.user.Resolve("HEAD") // the next use of git reports a broken repository
	return head == commit
}

// detach moves HEAD from a branch to a provisional commit.
func (h *headFile) detach(ctx context.Context, branch, commit string) error {
	if err := replaceFile(h.provisionalFile(), []byte(commit)); err != nil {
		return err
	}
	if swapped, err := h.swap(symbolic(branch), commit+"\n"); swapped {
		return err
	}
	return h.repo.updateRefs(ctx, "update HEAD "+commit)
}

// attach makes HEAD name a branch.
func (h *headFile) attach(ctx context.Context, branch string) error {
	swapped, err := h.swap(h.provisional()+"\n", symbolic(branch))
	if !swapped && string(contents(h.path())) != symbolic(branch) {
		_, err = h.repo.user.Run(ctx, gitCall("symbolic-ref", "-m", "ralph", "HEAD", branchRef(branch)))
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(h.provisionalFile())
}

func symbolic(branch string) string { return "ref: " + branchRef(branch) + "\n" }

// swap rewrites HEAD's file if it holds what is expected. That saves a process, and keeps provisional commits out
// of the reflog. A repository that keeps HEAD in a reftable never matches.
func (h *headFile) swap(from, to string) (swapped bool, err error) {
	info, err := os.Lstat(h.path())
	if err != nil || string(contents(h.path())) != from {
		return false, nil
	}
	staged := h.path() + ".lock"
	if err := errors.Join(os.WriteFile(staged, []byte(to), 0o600), os.Chmod(staged, info.Mode().Perm())); err != nil {
		return true, err
	}
	return true, os.Rename(staged, h.path())
}

// leaveProvisional is for a checkout in which someone has used git since a run was killed in a gate. It makes sure that
// no later run builds on the provisional commit, and that the work in it is not lost.
func (h *headFile) leaveProvisional(ctx context.Context, branch string, kept *backups) error {
	commit := h.provisional()
	if id, _ := h.repo.user.Resolve(commit); id == "" {
		return os.RemoveAll(h.provisionalFile())
	}
	if out, _ := h.repo.git(ctx, "branch", "--show-current"); out.Line() == "" && h.atProvisional() {
		if err := h.attach(ctx, branch); err != nil {
			return err
		}
		_, err := h.repo.git(ctx, "reset", "-q")
		return err
	}
	// An error means that HEAD has no commit.
	if built, _ := h.repo.user.IsAncestor(ctx, commit, "HEAD"); built {
		return fmt.Errorf("HEAD builds on %.12s, a commit of unfinished work that Ralph made only to run the gates; "+
			"drop it with `git rebase --onto %.12[1]s^ %.12[1]s`", commit)
	}
	err := kept.keepCommit(ctx, commit, unfinishedWork, func(what, ref string) string {
		return fmt.Sprintf("%s is set aside in %s; `git cherry-pick -n -m1 %[2]s` brings it back.", what, ref)
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(h.provisionalFile())
}
