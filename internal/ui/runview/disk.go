package runview

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"

	"ralph/internal/record"
)

// maxFile is the size at which a list's file is cut down to half of it.
const maxFile = 2 << 20

// runSummary holds what Redis has of a run, for Restore.
var runSummary = list{name: "run", most: 1}

type summary struct {
	Run   Run   `json:"run"`
	Facts Facts `json:"facts"`
}

// Disk keeps the board of a process whose Redis is embedded, so that it outlasts a restart and takes little memory. Each
// run has a folder, and each of its lists a file with a value on each line.
type Disk struct {
	dir     string
	log     logrus.FieldLogger
	failing atomic.Bool
}

// NewDisk returns the board in dir, which is made when it is first needed.
func NewDisk(dir string, log logrus.FieldLogger) *Disk {
	return &Disk{dir: filepath.Join(dir, "v1"), log: log}
}

// listsOf returns where lists are kept. The disk may be nil.
func listsOf(disk *Disk, rdb redis.UniversalClient) listStore {
	if disk != nil {
		return disk
	}
	return redisLists{rdb}
}

func (d *Disk) path(run string, l list) string {
	return filepath.Join(d.dir, run, l.name+l.suffix()+".jsonl")
}

// append drops what the disk does not take, since the list of runs must stay current on a full one.
func (d *Disk) append(_ context.Context, run string, added additions) error {
	err := os.MkdirAll(filepath.Join(d.dir, run), 0o700)
	for l, items := range added {
		if err == nil && l.most == 1 {
			err = replaceFile(d.path(run, l), items[0].data)
		} else if err == nil {
			err = appendFile(d.path(run, l), items)
		}
	}
	if wasFailing := d.failing.Swap(err != nil); err != nil && !wasFailing {
		d.log.WithError(err).Warn("the dashboard cannot write its logs and timelines; runs go on")
	}
	return nil
}

func replaceFile(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.WriteFile(path+".tmp", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

func appendFile(path string, items []item) error {
	slices.SortStableFunc(items, func(a, b item) int { return a.at.Compare(b.at) })
	var lines []byte
	for _, it := range items {
		// The newline comes first, so that half a line from a crash spoils no other.
		lines = append(append(lines, '\n'), it.data...)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	info, statErr := f.Stat()
	if err := errors.Join(err, statErr, f.Close()); err != nil || info.Size() <= maxFile {
		return err
	}
	all, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, whole, _ := bytes.Cut(newest(all, maxFile/2), []byte("\n"))
	return replaceFile(path, whole)
}

func (d *Disk) read(_ context.Context, run string, lists ...list) (map[list][]string, error) {
	values := map[list][]string{}
	for _, l := range lists {
		data, err := os.ReadFile(d.path(run, l))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		values[l] = newest(strings.Split(string(data), "\n"), l.most)
	}
	return values, nil
}

// Prune removes the runs that are too old or too many.
func (d *Disk) Prune() error {
	_, err := d.prune(context.Background())
	return err
}

// prune returns the runs that are left, last changed first.
func (d *Disk) prune(ctx context.Context) (kept []summary, err error) {
	folders, err := os.ReadDir(d.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	remove := func(run string) { err = errors.Join(err, os.RemoveAll(filepath.Join(d.dir, run))) }
	for _, folder := range folders {
		stored, _ := d.read(ctx, folder.Name(), runSummary) // an unreadable run is left to grow old
		if found := decode[summary](stored[runSummary]...); len(found) > 0 && found[0].Run.ID == folder.Name() {
			kept = append(kept, found[0])
		} else if info, statErr := folder.Info(); statErr == nil && time.Since(info.ModTime()) > Kept {
			remove(folder.Name())
		}
	}
	slices.SortFunc(kept, func(a, b summary) int { return b.Run.Updated.Compare(a.Run.Updated) })
	for last := len(kept) - 1; last >= maxRuns || last >= 0 && time.Since(kept[last].Run.Updated) > Kept; last-- {
		remove(kept[last].Run.ID)
		kept = kept[:last]
	}
	return kept, err
}

// Restore lists the disk's runs in an empty Redis, and returns them, last changed first. Call it before any is driven.
func (d *Disk) Restore(ctx context.Context, rdb redis.UniversalClient) (runs []Run, err error) {
	kept, pruneErr := d.prune(ctx)
	_, err = rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, s := range kept {
			s.Run.Queued = s.Run.State == record.Running
			run, facts, err := s.encode()
			if err != nil {
				return err
			}
			runs = append(runs, s.Run)
			pipe.HSet(ctx, runsKey, s.Run.ID, run)
			pipe.ZAdd(ctx, indexKey, redis.Z{Score: float64(s.Run.Updated.UnixMilli()), Member: s.Run.ID})
			pipe.Set(ctx, detailKey+s.Run.ID, facts, Kept)
		}
		return nil
	})
	if err = cmp.Or(err, pruneErr); err != nil {
		err = fmt.Errorf("restoring the dashboard from %s: %w", d.dir, err)
	}
	return runs, err
}
