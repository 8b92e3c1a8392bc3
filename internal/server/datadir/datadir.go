// Package datadir lays out a worker's disk. Everything in it is disposable, and several processes may share it.
package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"ralph/internal/git/checkout"
)

const (
	// MinFree is the space, in bytes, below which no run starts.
	MinFree = 256 << 20
	// unusedFor is how long a mirror, cache, tool or log outlives its last use.
	unusedFor = 14 * 24 * time.Hour
)

// Dir is the absolute path of a data directory.
type Dir string

// Open creates the directory if need be.
func Open(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	for _, sub := range []string{"work", "mirrors", "caches", "tools", "logs", "saved"} {
		if err == nil {
			err = os.MkdirAll(filepath.Join(path, sub), 0o700)
		}
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("creating the data directory: %w; set RALPH_DATA_DIR to a writable one", err)
	}
	return Dir(path), nil
}

func (d Dir) join(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

// Free returns how many bytes may still be written.
func (d Dir) Free() (uint64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(string(d), &stat); err != nil {
		return 0, fmt.Errorf("measuring the disk: %w", err)
	}
	return stat.Bavail * uint64(stat.Bsize), nil //nolint:gosec // a block size is positive
}

// Scratch returns an empty directory, which Prune removes if this process dies before it calls remove.
func (d Dir) Scratch() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp(d.join("work"), ""); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	remove = func() {
		_ = checkout.Remove(dir) // Prune tries again
		_ = lock.Close()
	}
	if _, err := lock.TryLock(); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

// Cache returns the directory for a repository's base cache, and marks it as used.
func (d Dir) Cache(repoID int64) (string, error) {
	// Sessions may have written a directory that has only the id as its name.
	dir := d.join("caches", strconv.FormatInt(repoID, 10)+"-base")
	return dir, touchDir(dir)
}

// Log returns the path of a run's log.
func (d Dir) Log(key string) string { return d.join("logs", key+".log") }

func touchDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Chtimes(dir, time.Now(), time.Now())
}

// Prune removes what dead processes left behind, and the mirrors, caches, tools and logs that have long been unused.
func (d Dir) Prune() error {
	// A scratch directory is locked a moment after it is made.
	err := d.prune("work", time.Minute)
	for _, sub := range append([]string{"logs", "saved"}, rebuildable...) {
		err = errors.Join(err, d.prune(sub, unusedFor))
	}
	return err
}

func (d Dir) prune(sub string, age time.Duration) error {
	entries, err := os.ReadDir(d.join(sub))
	for _, entry := range entries {
		path := d.join(sub, entry.Name())
		if info, statErr := entry.Info(); statErr != nil || time.Since(info.ModTime()) < age {
			continue
		}
		lock := flock.New(filepath.Join(path, "lock"))
		if free, lockErr := lock.TryLock(); free || lockErr != nil {
			err = errors.Join(err, checkout.Remove(path))
		}
		_ = lock.Close()
	}
	return err
}
