package project

import (
	"io/fs"
	"regexp"
	"slices"

	"ralph/internal/check/filetree"
	"ralph/internal/check/project/command"
	"ralph/internal/config"
)

var failFastFlag = regexp.MustCompile(`^(--?(bail|exitfirst|maxfail|fail-?fast)(=.*)?|-[qvs]*[xbf][qvs]*)$`)

// StopsAtFailedTest reports whether a test that fails may keep other tests or checks of a gate from running, as it does
// in `pytest -x` and in `jest && eslint`.
func StopsAtFailedTest(tree fs.FS, g config.Gate) bool {
	tested := false
	for _, call := range command.Calls(filetree.New(tree), command.Command{Script: g.Cmd, Dir: g.WorkingDir}, nil) {
		switch r := roleOfCall(call); {
		case r == roleTest && call.Program() != "make" && slices.ContainsFunc(call.Args, failFastFlag.MatchString):
			return true
		case call.Followed:
		case tested && (slices.Contains(roles, r) || r == roleUnknown || r == roleUnchanged):
			return true
		case r == roleTest:
			tested = true
		}
	}
	return false
}
