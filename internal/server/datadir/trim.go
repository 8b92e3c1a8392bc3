package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"ralph/internal/git/checkout"
)

// blockSize is the unit in which stat counts a file's blocks.
const blockSize = 512

// rebuildable are the directories that hold, for each repository, something that can be fetched or built again.
// An entry's time is that of its last use, and whoever uses it holds its file named "lock".
var rebuildable = []string{"caches", "mirrors", "tools"}

// stored is an entry of a rebuildable directory.
type stored struct {
	path  string
	used  time.Time
	bytes int64
}

// Trim empties caches, mirrors and tools until together they take at most limit bytes, and the disk has MinFree. Any
// that alone is over the limit goes first, then the least recently used. It leaves those that are in use.
func (d Dir) Trim(limit int64) error {
	return d.trim(limit, func() bool {
		free, err := d.Free()
		return err == nil && free < MinFree
	})
}

func (d Dir) trim(limit int64, diskFull func() bool) (err error) {
	var total int64
	var oversized, others []stored
	for _, s := range slices.SortedFunc(slices.Values(d.measure()), func(a, b stored) int { return a.used.Compare(b.used) }) {
		if total += s.bytes; s.bytes > limit {
			oversized = append(oversized, s)
		} else {
			others = append(others, s)
		}
	}
	for _, s := range slices.Concat(oversized, others) {
		if total <= limit && !diskFull() {
			break
		}
		emptied, failure := d.empty(s)
		// One that is too large goes when its run leaves, so the others need not make room for it.
		if err = errors.Join(err, failure); emptied || s.bytes > limit {
			total -= s.bytes
		}
	}
	return err
}

// measure returns the entries that hold something.
func (d Dir) measure() []stored {
	var all []stored
	for _, sub := range rebuildable {
		entries, _ := os.ReadDir(d.join(sub)) // one that is missing takes no space
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || !info.IsDir() {
				continue
			}
			path := d.join(sub, entry.Name())
			if bytes := diskUsage(path); bytes > 0 {
				all = append(all, stored{path: path, used: info.ModTime(), bytes: bytes})
			}
		}
	}
	return all
}

// diskUsage returns the bytes of all that lies below dir, which may change meanwhile. Hard links count once.
func diskUsage(dir string) (bytes int64) {
	linked := map[uint64]bool{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, _ error) error {
		if info == nil || path == dir {
			return nil
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && !linked[stat.Ino] {
			bytes += stat.Blocks * blockSize
			if stat.Nlink > 1 && !info.IsDir() {
				linked[stat.Ino] = true
			}
		}
		return nil
	})
	return bytes
}

// empty removes what an entry holds, unless it is in use or was used since it was measured. The lock file stays, since
// a run may be waiting for it.
func (d Dir) empty(s stored) (emptied bool, err error) {
	// Moving is quick, so a run waits only a moment, and a crash leaves no half of a tool.
	trash, remove, err := d.Scratch()
	if err == nil {
		defer remove()
	}
	if info, err := os.Stat(s.path); err != nil || !info.ModTime().Equal(s.used) {
		return false, nil //nolint:nilerr // another process has removed it
	}
	lock := flock.New(filepath.Join(s.path, "lock"))
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		path := filepath.Join(s.path, entry.Name())
		// A full disk has no room for the trash.
		if path != lock.Path() && (trash == "" || os.Rename(path, filepath.Join(trash, entry.Name())) != nil) {
			err = errors.Join(err, checkout.Remove(path))
		}
	}
	return err == nil, err
}
