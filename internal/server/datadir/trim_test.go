package datadir

import (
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
	}{
		"within the limit":   {limit: 5*size + size/2, want: oldestFirst},
		"over it":            {limit: 2*size + size/2, want: []string{"tools/4", "caches/5"}},
		"the oldest is busy": {limit: 2*size + size/2, inUse: []string{"tools/1"}, want: []string{"tools/1", "caches/5"}},
		"nothing may stay":   {limit: 0, inUse: []string{"caches/2", "mirrors/3"}, want: []string{"caches/2", "mirrors/3"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, content := must(Open(t.TempDir())), make([]byte, size)
			must(rand.Read(content))
			for i, entry := range oldestFirst {
				file := d.join(entry, "sub", "file")
				err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o400), os.Link(file, file+"-link"))
				if slices.Contains(c.inUse, entry) {
					lock := flock.New(d.join(entry, "lock"))
					defer lock.Close()
					err = errors.Join(err, lock.RLock())
				}
				if err := errors.Join(err, os.Chtimes(d.join(entry), time.Time{}, time.Now().Add(time.Duration(i-9)*time.Hour))); err != nil {
					t.Fatal(err)
				}
			}
			if err := d.Trim(c.limit); err != nil {
				t.Fatal(err)
			}
			left := slices.DeleteFunc(slices.Clone(oldestFirst), func(entry string) bool {
				_, err := os.Stat(d.join(entry, "sub"))
				return err != nil
			})
			if trash := must(os.ReadDir(d.join("work"))); !slices.Equal(left, c.want) || len(trash) > 0 {
				t.Errorf("%q are left, and the trash %v; want %q and none", left, trash, c.want)
			}
		})
	}
}
