package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ralph/internal/git/checkout"
)

// While gates run in the user's checkout, HEAD is detached at a provisional commit of the work, and the branch stays
// where it is. A file names that commit from before HEAD moves until it is back, so that a crash can be undone.

func (r *Repo) headFile() string        { return filepath.Join(r.gitDir, "HEAD") }
func (r *Repo) provisionalFile() string { return r.State("provisional") }

// provisional returns the commit that gates were last shown, or "" if HEAD has been put back since.
func (r *Repo) provisional() string { return string(contents(r.provisionalFile())) }

// atProvisional reports whether HEAD is that commit.
func (r *Repo) atProvisional() bool {
	commit := r.provisional()
	if commit == "" {
		return false
	}
	head, _ := r.user.Resolve("HEAD") // the next use of git reports a broken repository
	return head == commit
}

// detachHead moves HEAD from a branch to a provisional commit.
func (r *Repo) detachHead(ctx context.Context, branch, commit string) error {
	if err := replaceFile(r.provisionalFile(), []byte(commit)); err != nil {
		return err
	}
	if swapped, err := r.swapHead(symbolic(branch), commit+"\n"); swapped {
		return err
	}
	return r.updateRefs(ctx, "update HEAD "+commit)
}

// attachHead makes HEAD name a branch.
func (r *Repo) attachHead(ctx context.Context, branch string) error {
	swapped, err := r.swapHead(r.provisional()+"\n", symbolic(branch))
	if !swapped && string(contents(r.headFile())) != symbolic(branch) {
		_, err = r.user.Run(ctx, gitCall("symbolic-ref", "-m", "ralph", "HEAD", branchRef(branch)))
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(r.provisionalFile())
}

func symbolic(branch string) string { return "ref: " + branchRef(branch) + "\n" }

// swapHead rewrites HEAD's file if it holds what is expected. That saves a process, and keeps provisional commits out
// of the reflog. A repository that keeps HEAD in a reftable never matches.
func (r *Repo) swapHead(from, to string) (swapped bool, err error) {
	info, err := os.Lstat(r.headFile())
	if err != nil || string(contents(r.headFile())) != from {
		return false, nil
	}
	staged := r.headFile() + ".lock"
	if err := errors.Join(os.WriteFile(staged, []byte(to), 0o600), os.Chmod(staged, info.Mode().Perm())); err != nil {
		return true, err
	}
	return true, os.Rename(staged, r.headFile())
}

// leaveProvisional is for a checkout in which someone has used git since a run was killed in a gate. It makes sure that
// no later run builds on the provisional commit, and that the work in it is not lost.
func (r *Repo) leaveProvisional(ctx context.Context, branch string, notify func(string)) error {
	commit := r.provisional()
	if kept, _ := r.user.Resolve(commit); kept == "" {
		return os.RemoveAll(r.provisionalFile())
	}
	if out, _ := r.git(ctx, "branch", "--show-current"); out.Line() == "" && r.atProvisional() {
		if err := r.attachHead(ctx, branch); err != nil {
			return err
		}
		_, err := r.git(ctx, "reset", "-q")
		return err
	}
	// An error means that HEAD has no commit.
	if built, _ := r.user.IsAncestor(ctx, commit, "HEAD"); built {
		return fmt.Errorf("HEAD builds on %.12s, a commit of unfinished work that Ralph made only to run the gates; "+
			"drop it with `git rebase --onto %.12[1]s^ %.12[1]s`", commit)
	}
	ref := backupRef(commit)
	if err := r.updateRefs(ctx, "update "+ref+" "+commit); err != nil {
		return err
	}
	notify(fmt.Sprintf("Unfinished work is set aside in %s; `git cherry-pick -n -m1 %[1]s` brings it back.", ref))
	return os.RemoveAll(r.provisionalFile())
}

// origin returns the user's branches, tags and view of the remote `origin`, for an isolated checkout.
func (r *Repo) origin(ctx context.Context) (origin checkout.Origin, err error) {
	if origin.Refs, err = r.user.Refs(ctx, "refs/heads", "refs/tags", "refs/remotes/origin"); err != nil {
		return origin, fmt.Errorf("listing the repository's refs: %w", err)
	}
	// Both fail when there is no such remote.
	head, _ := r.git(ctx, "symbolic-ref", "-q", "refs/remotes/origin/HEAD")
	address, _ := r.git(ctx, "config", "remote.origin.url")
	origin.Head, origin.URL = strings.TrimPrefix(head.Line(), "refs/remotes/origin/"), withoutCredentials(address.Line())
	return origin, nil
}

// withoutCredentials drops the user, password and query from an address. SSH keeps its user, which is no secret.
func withoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return address
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && (scheme != "ssh" || strings.Contains(rest[:at], ":")) {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}
