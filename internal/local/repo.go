// Package local is the user's own repository as the loop's store and workspace.
//
// Ralph reads and writes the files through a private repository that shares the user's objects, so that nothing which
// a session puts in .git runs in Ralph's git. The user's own git only moves refs, with hooks off.
package local

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"ralph/internal/git"
	"ralph/internal/proc/environ"
	"ralph/internal/record"
)

// ErrNoRepository means that a directory is in no work tree.
var ErrNoRepository = errors.New("this is not a git work tree; go to one, or make one with `git init`")

var errNoCommit = errors.New("the repository has no commit yet; make one, with `git commit --allow-empty -m Start` if need be")

// ErrBusy means that another command holds the work tree.
var ErrBusy = errors.New("another Ralph is working in this checkout; wait for it, or use another clone for a second one")

// Repo is a work tree and its repository.
type Repo struct {
	// Root is the top of the work tree.
	Root string
	// gitDir is this work tree's own; common is what all work trees share.
	gitDir, common, objects, hash string
	env                           []string
	// user is only asked for objects.
	user *git.Repo

	head     *headFile
	journal  *journalFile
	settings *gitSettings
}

// locators are the variables that would point git at another repository.
var locators = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX"}

// Open returns the repository that dir is in, and changes nothing. Git runs with env.
func Open(ctx context.Context, dir string, env []string) (*Repo, error) {
	env = environ.WithoutFunc(env, func(name string) bool { return name == "LC_ALL" || slices.Contains(locators, name) })
	out, err := git.Run(ctx, git.Call{Dir: dir, Env: env, Args: []string{
		"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "objects", "--show-object-format",
	}})
	if strings.Contains(out.Stderr, "not a git repository") || strings.Contains(out.Stderr, "must be run in a work tree") {
		return nil, ErrNoRepository
	}
	if err != nil {
		return nil, fmt.Errorf("finding the repository: %w", err)
	}
	lines := strings.Split(out.Line(), "\n")
	if len(lines) != 5 {
		return nil, errors.New("finding the repository: git is older than 2.38, or a directory's name holds a line break")
	}
	r := &Repo{
		Root: lines[0], gitDir: lines[1], common: lines[2], objects: lines[3], hash: lines[4],
		env: env, user: git.Open(lines[1], env),
	}
	r.head, r.journal, r.settings = &headFile{r}, &journalFile{r.State("run.json")}, &gitSettings{r}
	return r, nil
}

// Close ends the process that reads objects.
func (r *Repo) Close() { r.user.Close() }

// State returns a path in the directory, under .git, where Ralph keeps this work tree's state and logs.
func (r *Repo) State(name ...string) string {
	return filepath.Join(append([]string{r.gitDir, "ralph"}, name...)...)
}

// Lock takes the work tree for one command, or returns ErrBusy.
func (r *Repo) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(r.State(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(r.State("lock"))
	switch held, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the checkout: %w", err)
	case !held:
		return nil, ErrBusy
	}
	return func() { _ = lock.Unlock() }, nil // the lock also ends with the process
}

// git runs git with the user's configuration.
func (r *Repo) git(ctx context.Context, args ...string) (git.Output, error) {
	return git.Run(ctx, git.Call{Args: args, Dir: r.Root, Env: r.env})
}

// updateRefs applies update-ref's commands, all or none.
func (r *Repo) updateRefs(ctx context.Context, commands ...string) error {
	_, err := r.user.Run(ctx, git.Call{
		Args: []string{"update-ref", "--no-deref", "-m", "ralph", "--stdin"}, Stdin: strings.NewReader(strings.Join(commands, "\n") + "\n"),
	})
	return err
}

// Branch returns the branch that is checked out, or "". While gates run, it is the one that HEAD will go back to.
func (r *Repo) Branch(ctx context.Context) (string, error) {
	out, err := r.git(ctx, "branch", "--show-current")
	if err == nil && out.Line() == "" && r.head.atProvisional() {
		branch, _, err := r.Last()
		return branch, err
	}
	return out.Line(), err
}

func branchRef(branch string) string { return "refs/heads/" + branch }

// RecordRef returns the ref whose tree is the record of a branch's run.
func RecordRef(branch string) string { return "refs/ralph-local/record/" + url.PathEscape(branch) }

func storyFilesRef(branch string) string { return "refs/ralph-local/papers/" + url.PathEscape(branch) }

// Record returns the record of a branch's run, or nil if it has had none.
func (r *Repo) Record(branch string) (*record.Record, error) {
	tree, err := r.user.Resolve(RecordRef(branch))
	if err != nil || tree == "" {
		return nil, err
	}
	return record.Read(r.user, tree)
}

// replaceFile writes a file of Ralph's own in one step.
func replaceFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(name+".ralph", data, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".ralph", name)
}

// contents returns a file that may well be missing.
func contents(name string) []byte {
	data, _ := os.ReadFile(name) // git too takes what it cannot read as empty
	return data
}
