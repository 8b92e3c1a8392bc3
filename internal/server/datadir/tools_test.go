package datadir

import (
	"os"
	"path/filepath"
	"testing"
)

func TestToolsStayUntilTheLastRunReleasesThem(t *testing.T) {
	d, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var tool string
	var releases []func()
	for range 2 {
		dir, release, err := d.Tools(42)
		if err != nil {
			t.Fatal(err)
		}
		tool, releases = filepath.Join(dir, "node"), append(releases, release)
	}
	if err := os.WriteFile(tool, []byte("a program"), 0o600); err != nil {
		t.Fatal(err)
	}
	for i, release := range releases {
		release()
		if err := d.Trim(0); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(tool); (err == nil) != (i == 0) {
			t.Errorf("after %d of 2 runs have ended, looking for the tool gives: %v", i+1, err)
		}
	}
}
