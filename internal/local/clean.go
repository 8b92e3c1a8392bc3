package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// WithCleanCheckout calls use with a checkout of HEAD outside the work tree, like the one that ends a run, and with the
// repository that holds its objects. It changes none of the user's files.
func (r *Repo) WithCleanCheckout(ctx context.Context, sites Sites, use func(co *checkout.Checkout, repo *git.Repo, commit string) error) (err error) {
	unlock, err := r.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	run := &Run{repo: r, opts: Options{Sites: sites}}
	if run.tip, err = r.user.Resolve("HEAD"); err != nil || run.tip == "" {
		return errors.Join(errNoCommit, err)
	}
	if run.Git, err = r.openPrivate(ctx); err != nil {
		return err
	}
	defer run.Git.Close()
	if err := r.copySettings(ctx, run.Git, "AGENTS.md"); err != nil {
		return err
	}
	if run.journal.Branch, err = r.Branch(ctx); err != nil {
		return err
	}
	run.journal.Branch = cmp.Or(run.journal.Branch, "ralph")
	if run.origin, err = r.origin(ctx); err != nil {
		return err
	}
	if run.submodules, err = r.openSubmodules(ctx, run.tip); err != nil {
		return err
	}
	defer run.submodules.close()
	if run.journal.Temp, err = os.MkdirTemp("", tempPrefix); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, checkout.Remove(run.journal.Temp)) }()
	co, err := run.farm(true).OpenClean(ctx, run.tip)
	if err != nil {
		return err
	}
	return use(co, run.Git, run.tip)
}

// Files returns the work tree's files, less the directories that git ignores.
func (r *Repo) Files(ctx context.Context) (fs.FS, error) {
	out, err := r.git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	files := unignored{ReadLinkFS: os.DirFS(r.Root).(fs.ReadLinkFS), ignored: map[string]bool{}}
	for _, name := range out.Fields() {
		files.ignored[strings.TrimSuffix(name, "/")] = true
	}
	return files, err
}

// unignored is a directory whose listings leave out what git ignores.
type unignored struct {
	fs.ReadLinkFS
	ignored map[string]bool
}

func (u unignored) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(u.ReadLinkFS, dir)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return u.ignored[path.Join(dir, e.Name())] }), err
}
