package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// toolsPatience bounds the wait for a directory of tools that is being removed.
const toolsPatience = 5 * time.Minute

// Tools returns the directory for the tools that a repository names. It is not removed until release is called.
func (d Dir) Tools(repoID int64) (dir string, release func(), err error) {
	dir = d.join("tools", strconv.FormatInt(repoID, 10))
	ctx, cancel := context.WithTimeout(context.Background(), toolsPatience)
	defer cancel()
	for {
		lock := flock.New(filepath.Join(dir, "lock"))
		if err = touchDir(dir); err == nil {
			_, err = lock.TryRLockContext(ctx, 50*time.Millisecond)
		}
		if err == nil {
			// Whoever held the lock before may have removed the directory.
			_, err = os.Stat(lock.Path())
		}
		if err == nil {
			return dir, func() {
				_ = touchDir(dir) // at worst the tools seem older than they are
				_ = lock.Close()
			}, nil
		}
		_ = lock.Close()
		if !errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
			return "", nil, fmt.Errorf("opening the directory for tools: %w", err)
		}
	}
}
