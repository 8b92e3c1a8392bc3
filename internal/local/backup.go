package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"ralph/internal/check/guard"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

// runBranch is the branch that a run works on, as it was last stored.
type runBranch struct {
	name, tip string
	rec       *record.Record
}

// backups keeps a copy of whatever a run is about to delete or overwrite, and tells the user. Changes that git would
// hold go under a ref. All else becomes a plain file, since it may hold secrets and a sandboxed session can read git's
// objects.
type backups struct {
	workTree
	branch   *runBranch
	redactor *redact.Redactor
	notify   func(string)
}

// notice words what the user is told, given what was kept and where.
type notice func(what, where string) string

// setAsideAs is the notice for changes that a person may want back.
func setAsideAs(lead string) notice {
	return func(files, ref string) string {
		return fmt.Sprintf("%s (%s) is set aside in %s; `git cherry-pick -n -m1 %[3]s` brings it back.", lead, files, ref)
	}
}

// putBackNotice is the notice for changes to files that only Ralph writes.
func putBackNotice(lost []string) notice {
	return func(_, ref string) string {
		return "Put back " + firstFew(lost) + ": during a run, stories can be added, but only Ralph changes the rest. " +
			"`git show " + ref + "` has the change."
	}
}

// keepEdits keeps edits as a commit on top of the tip. The caller may leave the notice empty, and give it later.
func (b *backups) keepEdits(ctx context.Context, edits []git.Edit, say notice) error {
	if len(edits) == 0 {
		return nil
	}
	base, err := b.git.TreeOf(b.branch.tip)
	if err == nil {
		edits, err = b.keepSecrets(ctx, base, edits)
	}
	if err != nil || len(edits) == 0 {
		return err
	}
	tree, err := b.git.Edit(base, edits)
	if err != nil {
		return err
	}
	id, err := b.git.Commit(ctx, git.Commit{
		Tree: tree, Parents: []string{b.branch.tip}, Author: ralph, Message: "Set aside by Ralph on " + b.branch.name + "\n",
	})
	if err != nil {
		return err
	}
	return b.keepCommit(ctx, id, firstFew(paths(edits)), say)
}

// keepCommit gives a commit a ref of its own.
func (b *backups) keepCommit(ctx context.Context, commit, what string, say notice) error {
	ref := backupRefs + commit[:12]
	if err := b.repo.updateRefs(ctx, "update "+ref+" "+commit); err != nil {
		return err
	}
	if text := say(what, ref); text != "" {
		b.notify(text)
	}
	return nil
}

const backupRefs = "refs/ralph-local/aside/"

// keepSecrets keeps the edits that the guards take for secrets as plain files, and returns the others.
func (b *backups) keepSecrets(ctx context.Context, base string, edits []git.Edit) ([]git.Edit, error) {
	tree, err := b.git.Edit(base, edits)
	if err != nil {
		return nil, err
	}
	changes, err := b.git.Changes(ctx, base, tree)
	if err != nil {
		return nil, err
	}
	// What the guards cannot read is kept all the same.
	report, _ := guard.Rules{Redactor: b.redactor}.Check(b.git.Tree(base), b.git.Tree(tree), changes)
	dir, kept := b.newDir(), []string(nil)
	for _, v := range report.Violations {
		if !v.Secret || slices.Contains(kept, v.Path) {
			continue
		}
		if content, err := b.git.ReadBlob(tree+":"+v.Path, maxStoryFileSize); err == nil {
			if err := replaceFile(filepath.Join(dir, v.Path), content); err != nil {
				return nil, err
			}
			kept = append(kept, v.Path)
		}
	}
	if len(kept) > 0 {
		b.notify(fmt.Sprintf("What seems to hold a secret (%s) is in no commit, and is kept in %s.", firstFew(kept), dir))
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e git.Edit) bool { return slices.Contains(kept, e.Path) }), nil
}

// moveAway moves those of the names that exist, in the directory from, into a new directory under .git.
func (b *backups) moveAway(from string, names []string, say notice) error {
	if len(names) == 0 {
		return nil
	}
	root, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, moved := b.newDir(), []string(nil)
	for _, name := range names {
		if _, err := root.Lstat(name); err != nil || checkout.Obstacle(root, path.Dir(name)) != "" {
			continue
		}
		to := filepath.Join(dir, name)
		if err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), move(filepath.Join(from, name), to)); err != nil {
			err = fmt.Errorf("keeping a copy of %s: %w", name, err)
			break
		}
		moved = append(moved, name)
	}
	if len(moved) > 0 {
		b.notify(say(firstFew(moved), dir))
	}
	return err
}

// move renames a file or directory. A linked work tree may be on another file system than its repository.
func move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	switch info, statErr := os.Lstat(from); {
	case statErr != nil:
		return statErr
	case info.IsDir():
		err = os.CopyFS(to, os.DirFS(from))
	case info.Mode().IsRegular():
		err = checkout.CopyFile(from, to)
	default:
		target, readErr := os.Readlink(from)
		err = cmp.Or(readErr, os.Symlink(target, to))
	}
	if err != nil {
		return err
	}
	return checkout.Remove(from)
}

// putBack gives a file the content of its saved copy, and keeps the changed one. An empty copy stands for no file.
func (b *backups) putBack(file, saved string) error {
	kept := filepath.Join(b.newDir(), filepath.Base(file))
	if err := replaceFile(kept, contents(file)); err != nil {
		return err
	}
	b.notify(fmt.Sprintf("%s was changed during the run, and has been put back. The changed file is %s.", file, kept))
	if before := contents(saved); len(before) > 0 {
		return replaceFile(file, before)
	}
	return os.Remove(file)
}

// newDir names a new directory for plain files.
func (b *backups) newDir() string {
	return b.repo.State("saved", time.Now().Format("2006-01-02-150405.000000"))
}
