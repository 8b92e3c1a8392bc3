//go:build beads

package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
)

func TestRunWithBeads(t *testing.T) {
	t.Parallel()
	programs := filepath.Dir(testenv.Program(t, "bd"))
	if fakemodel.Isolate(t) {
		testscript.Run(t, scriptParams("testdata/script/beads", programs))
	}
}
