package spend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const fileVersion = 1

// stored is the file spend/DATE/WRITER.json. Only its writer changes it, so it needs no lock.
type stored struct {
	Version int    `json:"version"`
	Micros  totals `json:"micro_usd"`
}

// load merges every writer's file for a date.
func (l *Ledger) load(date string) (totals, error) {
	dir := filepath.Join(l.dir, date)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	known := totals{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var s stored
		if err := json.Unmarshal(data, &s); err != nil {
			return nil, fmt.Errorf("%s is damaged; delete it to carry on: %w", path, err)
		}
		if s.Version != fileVersion {
			return nil, fmt.Errorf("%s has version %d, not %d: upgrade Ralph, or delete the file", path, s.Version, fileVersion)
		}
		known.raise(s.Micros)
	}
	return known, nil
}

// save replaces this writer's file for a date in one step. The caller holds mu.
func (l *Ledger) save(date string) error {
	data, err := json.Marshal(stored{Version: fileVersion, Micros: l.mine[date]})
	if err != nil {
		return err
	}
	path := filepath.Join(l.dir, date, l.writer)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path+".json")
}

// prune forgets old days. What it cannot delete it tries again on the next day. The caller holds mu.
func (l *Ledger) prune() {
	oldest := l.today().AddDate(0, 0, 1-keptDays)
	old := func(date string) bool {
		t, err := time.Parse(time.DateOnly, date)
		return err == nil && t.Before(oldest)
	}
	maps.DeleteFunc(l.mine, func(date string, _ totals) bool { return old(date) })
	entries, _ := os.ReadDir(l.dir)
	for _, entry := range entries {
		if old(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(l.dir, entry.Name()))
		}
	}
}
