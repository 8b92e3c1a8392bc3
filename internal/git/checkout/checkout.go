// Package checkout keeps the directories that agents and gates work in, and reads and restores their files through a
// repository that they cannot reach.
package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ralph/internal/git"
	"ralph/internal/proc"
)

// DependencyDirs are ignore patterns for what package managers and interpreters leave behind.
// As with any ignored path, files that are already tracked stay tracked.
const DependencyDirs = `node_modules/
.pnpm-store/
bower_components/
.venv/
venv/
__pycache__/
*.egg-info/
.pytest_cache/
.mypy_cache/
.ruff_cache/
.tox/
.nox/
.ralph-build/
.gradle/
/target/
/vendor/bundle/
`

// SubmoduleResetter gives the submodules in a checkout's directory their committed files, and returns those that had others.
type SubmoduleResetter func(ctx context.Context, dir string) (paths []string, err error)

// Options describe a checkout.
type Options struct {
	Repo *git.Repo
	Site proc.Site
	// State is a directory of Ralph's own, for the checkout's index.
	State string
	// Aside are paths that snapshots and restores leave alone.
	Aside []string
	// Ignore holds more ignore patterns.
	Ignore string
	// Attach makes the checkout's own .git show commit as its head, with a copy of the index file.
	Attach func(ctx context.Context, commit, index string) error
	// Detach, if set, stands in for Attach when commit is a provisional one, which no branch may point at.
	Detach func(ctx context.Context, commit, index string) error
	// Overlay, if set, returns a tree with the paths of Aside as a commit of it would have them.
	Overlay func(ctx context.Context, tree string) (string, error)
	// Owner is set for a checkout in which a person may be working, and whose files are always looked at first.
	Owner Owner
	// Submodules, if set, runs after Attach. It is for submodules that someone else has checked out.
	Submodules SubmoduleResetter
	// Find, if set, names the submodules that the checkout fills and resets itself.
	Find Finder
	// LFS, if set, is asked before files are written.
	LFS LFS
	// Disposable says that nobody's own submodules are in the directory, so git need never look inside one.
	Disposable bool
	// Release, if set, runs when the checkout is closed.
	Release func()
}

// Checkout is one working directory. It is not safe for concurrent use.
type Checkout struct {
	Site proc.Site
	// ResetSubmodules are the submodules in which the last snapshot or restore undid changes.
	ResetSubmodules []string
	// Merging is the commit that the work merges in, or "". ShowAsCommit makes it the second parent.
	Merging string

	opts   Options
	commit string
	// known is the tree that was last restored, or returned by Snapshot.
	known string
	// indexed is the tree that the index holds, or "" when git must be asked.
	indexed string
	// looked is when the last snapshot began.
	looked time.Time
	// kept are by-products that stay on disk, but out of snapshots.
	kept       []string
	shown      provisional
	submodules submodules
	// cache is nil unless the checkout is of a repository with a base cache.
	cache *privateCache
	// factory made the checkout, and writable are the directories that its commands write. A person's own has neither.
	factory  Factory
	writable []string
}

// New returns a checkout of the directory opts.Site.Dir. Call Reset or Adopt before anything else.
func New(opts Options) (*Checkout, error) {
	c := &Checkout{Site: opts.Site, opts: opts, submodules: submodules{dir: opts.Site.Dir, state: opts.State, opened: new(int)}}
	if err := os.MkdirAll(opts.State, 0o700); err != nil {
		return nil, err
	}
	return c, c.writeIgnore()
}

// Close releases the checkout.
func (c *Checkout) Close() {
	if c.opts.Release != nil {
		c.opts.Release()
	}
}

// Adopt takes the directory as it is, as a checkout of commit, given an index file that describes it.
func (c *Checkout) Adopt(commit, index string) error {
	c.commit, c.known, c.indexed = commit, commit, ""
	return errors.Join(CopyIndex(index, c.index()), CopyIndex(index, c.baseIndex()))
}

// Snapshot stores the files, less ignored ones, and returns their tree.
// It also undoes whatever was done to the checkout's own .git.
func (c *Checkout) Snapshot(ctx context.Context) (string, error) {
	tree, err := c.snapshot(ctx)
	if err != nil {
		return "", err
	}
	if c.known = tree; c.opts.Owner != nil {
		if err := c.opts.Owner.Taken(ctx, c.commit, tree); err != nil {
			return "", err
		}
	}
	return tree, c.attach(ctx)
}

// Peek returns the tree of the files for a caller that will discard them.
func (c *Checkout) Peek(ctx context.Context) (string, error) { return c.snapshot(ctx) }

// store puts the files in the index, and returns their tree.
func (c *Checkout) store(ctx context.Context) (string, error) {
	for range 8 {
		before := c.indexed
		c.indexed = ""
		if c.opts.Disposable && c.mayHoldLinks() {
			before = ""
			if err := c.flatten(ctx); err != nil {
				return "", err
			}
		}
		out, err := c.git(ctx, append([]string{"add", "-A", "--verbose", "--", "."}, c.pathspecs("exclude,literal")...)...)
		if strings.Contains(out.Stderr, "embedded git repository") || strings.Contains(out.Stderr, "does not have a commit checked out") {
			if err := c.flatten(ctx); err != nil {
				return "", err
			}
			continue
		}
		// Setting aside an ignored path makes git complain after it has done the work.
		if err != nil && !strings.HasPrefix(out.Stderr, "The following paths are ignored") {
			return "", err
		}
		if before != "" && len(out.Stdout) == 0 {
			c.indexed = before
			return before, nil
		}
		if out, err = c.git(ctx, "write-tree"); err == nil {
			c.indexed = out.Line()
		}
		return c.indexed, err
	}
	return "", errors.New("the checkout holds repositories nested too deeply")
}

// Keep leaves the files that are new since the last snapshot or restore on disk, but out of later snapshots,
// except those that wanted picks.
func (c *Checkout) Keep(ctx context.Context, wanted func(path string) bool) error {
	list := append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory", "--", "."},
		c.pathspecs("exclude,literal")...)
	out, err := c.git(ctx, list...)
	if err != nil {
		return err
	}
	for _, name := range out.Fields() {
		if !wanted(name) && !strings.ContainsAny(name, "\r\n") {
			c.kept = append(c.kept, strings.TrimSuffix(name, "/"))
		}
	}
	return errors.Join(c.writeIgnore(), c.submodules.keep(ctx))
}

// Apply applies a patch to the files, wholly or not at all.
func (c *Checkout) Apply(ctx context.Context, patch []byte) error {
	if c.opts.LFS != nil {
		if err := c.opts.LFS.FetchPatch(ctx, patch); err != nil {
			return err
		}
	}
	c.indexed = ""
	_, err := c.opts.Repo.Run(ctx, c.call(git.Call{
		Args: []string{"apply", "--index", "--whitespace=nowarn"}, Stdin: bytes.NewReader(patch),
	}))
	return err
}

var ignoreEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)

func (c *Checkout) writeIgnore() error {
	patterns := []string{DependencyDirs, c.opts.Ignore}
	for _, name := range c.kept {
		patterns = append(patterns, "/"+ignoreEscapes.Replace(name))
	}
	return os.WriteFile(c.ignoreFile(), []byte(strings.Join(patterns, "\n")+"\n"), 0o600)
}

func (c *Checkout) pathspecs(magic string) []string {
	specs := make([]string, len(c.opts.Aside))
	for i, name := range c.opts.Aside {
		specs[i] = ":(" + magic + ")" + name
	}
	return specs
}

func (c *Checkout) attach(ctx context.Context) error {
	if err := c.opts.Attach(ctx, c.commit, c.baseIndex()); err != nil {
		return fmt.Errorf("resetting the checkout's .git: %w", err)
	}
	return c.resetSubmodules(ctx)
}

// resetSubmodules gives the submodules the files of the commits that the last snapshot or restore has for them.
func (c *Checkout) resetSubmodules(ctx context.Context) (err error) {
	switch {
	case c.opts.Submodules != nil:
		c.ResetSubmodules, err = c.opts.Submodules(ctx, c.Site.Dir)
	case c.opts.Find != nil:
		var wanted []Submodule
		if wanted, err = c.opts.Find(ctx, c.known); err == nil {
			c.ResetSubmodules, err = c.submodules.resetAll(ctx, wanted)
		}
	}
	return err
}

func (c *Checkout) git(ctx context.Context, args ...string) (git.Output, error) {
	// A git that was killed leaves its lock behind, and nothing else uses this index.
	_ = os.Remove(c.index() + ".lock")
	return c.opts.Repo.Run(ctx, c.call(git.Call{Args: args}))
}

func (c *Checkout) call(call git.Call) git.Call {
	call.Dir = c.Site.Dir
	config := git.Config{{"core.excludesFile", c.ignoreFile()}, {"checkout.workers", "0"}, {"core.safecrlf", "false"}, {"core.splitIndex", "false"}}
	call.Env = append(config.Env(), "GIT_WORK_TREE="+c.Site.Dir, "GIT_INDEX_FILE="+c.index())
	return call
}

func (c *Checkout) index() string      { return filepath.Join(c.opts.State, "index") }
func (c *Checkout) baseIndex() string  { return filepath.Join(c.opts.State, "index.base") }
func (c *Checkout) ignoreFile() string { return filepath.Join(c.opts.State, "ignore") }
