package datadir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

const mirrorWait = 20 * time.Minute

// Fetcher fetches one ref into a repository and returns where it points, or "".
type Fetcher func(ctx context.Context, repo *git.Repo, ref string) (string, error)

// Seed gives repo the history of a ref by way of the repository's mirror, so that only what is new crosses the
// network. Afterwards repo needs nothing from the mirror. It returns where the ref points, or "".
func (d Dir) Seed(ctx context.Context, repo *git.Repo, repoID int64, ref string, fetch Fetcher) (tip string, err error) {
	err = d.throughMirror(ctx, repo, repoID, "git", func(ctx context.Context, mirror *git.Repo) (err error) {
		tip, err = fetch(ctx, mirror, ref)
		return err
	})
	if err != nil || tip == "" {
		return "", err
	}
	_, err = repo.Run(ctx, git.Call{Args: []string{"update-ref", ref, tip}})
	return tip, err
}

// Filler brings a mirror up to date.
type Filler func(ctx context.Context, mirror *git.Repo) error

// SeedSubmodule gives repo the objects of a repository's submodule, by way of a mirror that only that repository uses.
func (d Dir) SeedSubmodule(ctx context.Context, repo *git.Repo, repoID int64, url string, fill Filler) error {
	return d.throughMirror(ctx, repo, repoID, named("submodule", url), fill)
}

// LFSCache returns the directory for the LFS objects of a repository's submodule or, with no URL, for its own.
func (d Dir) LFSCache(repoID int64, url string) string {
	return d.join("mirrors", strconv.FormatInt(repoID, 10), named("lfs", url))
}

func named(kind, url string) string { return fmt.Sprintf("%s-%.16x", kind, sha256.Sum256([]byte(url))) }

func (d Dir) throughMirror(ctx context.Context, repo *git.Repo, repoID int64, name string, fill Filler) error {
	dir := d.join("mirrors", strconv.FormatInt(repoID, 10))
	if err := touchDir(dir); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	defer lock.Close()
	wait, cancel := context.WithTimeout(ctx, mirrorWait)
	defer cancel()
	if _, err := lock.TryLockContext(wait, 20*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for the repository's mirror: %w", err)
	}
	mirror := filepath.Join(dir, name)
	err := seed(ctx, repo, mirror, fill)
	if err != nil && ctx.Err() == nil {
		// A crash can leave a mirror with stale locks or half a pack.
		if err := checkout.Remove(mirror); err != nil {
			return err
		}
		return seed(ctx, repo, mirror, fill)
	}
	return err
}

func seed(ctx context.Context, repo *git.Repo, dir string, fill Filler) error {
	mirror, err := git.Init(ctx, dir, git.Isolated())
	if err != nil {
		return err
	}
	defer mirror.Close()
	if err := fill(ctx, mirror); err != nil {
		return err
	}
	if err := mirror.Tidy(ctx); err != nil {
		return err
	}
	if err := linkObjects(filepath.Join(dir, "objects"), filepath.Join(repo.Dir(), "objects")); err != nil {
		return fmt.Errorf("copying from the mirror: %w", err)
	}
	return nil
}

func linkObjects(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "info":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o755)
		case strings.HasPrefix(entry.Name(), "tmp_"):
			return nil
		}
		err = os.Link(filepath.Join(from, name), filepath.Join(to, name))
		if err == nil || errors.Is(err, fs.ErrExist) {
			return nil
		}
		// Not every file system has hard links.
		return checkout.CopyFile(filepath.Join(from, name), filepath.Join(to, name))
	})
}
