package project

import (
	"testing"
	"testing/fstest"

	"ralph/internal/config"
)

func TestStopsAtFailedTest(t *testing.T) {
	tree := fstest.MapFS{
		"package.json": {Data: []byte(`{"scripts": {"test": "jest", "all": "eslint . && jest", "late": "jest && eslint .", "bail": "mocha --bail"}}`)},
		"Makefile":     {Data: []byte("test:\n\tgo test ./...\nboth: test\n\tpytest\n")},
	}
	for cmd, want := range map[string]bool{
		"npm test": false, "npm run all": false, "make test": false, "go vet ./... && go test ./...": false, "pytest -q; echo done": false,
		"npm run late": true, "npm run bail": true, "make both": true, "python3 -m pytest -xq": true, "go test -failfast ./...": true,
	} {
		if got := StopsAtFailedTest(tree, config.NewGate("test", cmd)); got != want {
			t.Errorf("%s: got %t, want %t", cmd, got, want)
		}
	}
}
