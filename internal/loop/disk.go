package loop

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"ralph/internal/record"
)

// diskVersion is the format of onDisk that this release writes.
const diskVersion = 1

// Disk is where a worker keeps the work of one run that the record cannot take. The zero value is nowhere.
type Disk struct {
	// Worker is the machine's name, for the status.
	Worker, Dir string
}

// onDisk is the file beside a patch. It lets the work be found even if the record could not be told of it.
type onDisk struct {
	Version int `json:"version"`
	record.Checkpoint
	// Attempts and Discards are the story's counts when the work was saved.
	Attempts int `json:"attempts"`
	Discards int `json:"discards"`
}

func (d Disk) path(id, extension string) string { return filepath.Join(d.Dir, fileName(id)+extension) }

// HasWork reports whether any story's work is kept here.
func (d Disk) HasWork() bool {
	entries, _ := os.ReadDir(d.Dir) // most runs have no such directory
	return len(entries) > 0
}

func (d Disk) write(id string, saved onDisk, patch []byte, why string) (*record.DiskPatch, error) {
	saved.Version, saved.Disk = diskVersion, &record.DiskPatch{Worker: d.Worker, Path: d.path(id, ".patch"), Why: why}
	about, err := json.Marshal(saved)
	// The description goes first and comes back last, so that it never stands beside half a patch.
	d.remove(id)
	if err := errors.Join(err, os.MkdirAll(d.Dir, 0o700), os.WriteFile(saved.Disk.Path, patch, 0o600)); err != nil {
		return nil, err
	}
	return saved.Disk, os.WriteFile(d.path(id, ".json"), about, 0o600)
}

// read returns a story's work, or false if there is none that can be read.
func (d Disk) read(id string) (saved onDisk, patch []byte, ok bool) {
	if d.Dir == "" {
		return saved, nil, false
	}
	about, err := os.ReadFile(d.path(id, ".json"))
	if err != nil || json.Unmarshal(about, &saved) != nil || saved.Version != diskVersion {
		return saved, nil, false
	}
	patch, err = os.ReadFile(d.path(id, ".patch"))
	return saved, patch, err == nil
}

func (d Disk) remove(id string) {
	if d.Dir != "" {
		// What stays is never taken for newer work, and goes with the run's other old files.
		_, _ = os.Remove(d.path(id, ".json")), os.Remove(d.path(id, ".patch"))
	}
}
