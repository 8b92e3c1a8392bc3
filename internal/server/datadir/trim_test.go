package datadir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func TestTrimEmptiesTheLeastRecentlyUsed(t *testing.T) {
	const size = 1 << 20
	oldestFirst := []string{"tools/1", "caches/2", "mirrors/3", "tools/4", "caches/5"}
	for name, c := range map[string]struct {
		limit       int64
		inUse, want []string
		// large has five times the size of the others, and the disk is full while it holds full.
		large, full string
	}{
		"within the limit":     {limit: 5*size + size/2, want: oldestFirst},
		"over it":              {limit: 2*size + size/2, want: []string{"tools/4", "caches/5"}},
		"the oldest is busy":   {limit: 2*size + size/2, inUse: []string{"tools/1"}, want: []string{"tools/1", "caches/5"}},
		"nothing may stay":     {limit: 0, inUse: []string{"caches/2", "mirrors/3"}, want: []string{"caches/2", "mirrors/3"}},
		"one alone is over it": {limit: 4*size + size/2, large: "caches/5", want: oldestFirst[:4]},
		"and that one is busy": {limit: 4*size + size/2, large: "caches/5", inUse: []string{"caches/5"}, want: oldestFirst},
		"the disk is full":     {limit: 9 * size, full: "mirrors/3", inUse: []string{"caches/2"}, want: []string{"caches/2", "tools/4", "caches/5"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, content := must(Open(t.TempDir())), make([]byte, size)
			must(rand.Read(content))
			for i, entry := range oldestFirst {
				file := d.join(entry, "sub", "file")
				err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o400), os.Link(file, file+"-link"))
				if entry == c.large {
					err = errors.Join(err, os.WriteFile(file+"-more", bytes.Repeat(content, 4), 0o400))
				}
				if slices.Contains(c.inUse, entry) {
					lock := flock.New(d.join(entry, "lock"))
					defer lock.Close()
					err = errors.Join(err, lock.RLock())
				}
				if err := errors.Join(err, os.Chtimes(d.join(entry), time.Time{}, time.Now().Add(time.Duration(i-9)*time.Hour))); err != nil {
					t.Fatal(err)
				}
			}
			gone := func(entry string) bool {
				_, err := os.Stat(d.join(entry, "sub"))
				return err != nil
			}
			if err := d.trim(c.limit, func() bool { return !gone(c.full) }); err != nil {
				t.Fatal(err)
			}
			left := slices.DeleteFunc(slices.Clone(oldestFirst), gone)
			if trash := must(os.ReadDir(d.join("work"))); !slices.Equal(left, c.want) || len(trash) > 0 {
				t.Errorf("%q are left, and the trash %v; want %q and none", left, trash, c.want)
			}
		})
	}
}
