//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestReplayCountsOnlyTheExpectedTests(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	p := replayer{
		mirrors: tempDir(t), out: tempDir(t), jobs: 2, timeout: patience,
		env: workerEnviron([]string{"RALPH_TOOLS=off", "PIP_INDEX_URL=http://127.0.0.1/simple", "GITHUB_TOKEN=the-callers-own"}),
	}
	dir := filepath.Join(p.mirrors, "acme", "sum")
	gitIn(t, p.mirrors, "init", "-q", "-b", "trunk", dir)
	commit := func(subject, code, test string) string {
		err := errors.Join(
			os.WriteFile(dir+"/Makefile", []byte("test:\n\tgit describe | grep ^v1 && test -n \"$$PIP_INDEX_URL\" && sh -e sum_test.sh\n"), 0o644),
			os.WriteFile(dir+"/sum.sh", []byte(code+"\n"), 0o644), os.WriteFile(dir+"/sum_test.sh", []byte(test+"\n"), 0o644))
		if err != nil {
			t.Fatal(err)
		}
		gitIn(t, dir, "add", ".")
		gitIn(t, dir, "commit", "-qm", subject)
		return strings.TrimSpace(gitIn(t, dir, "rev-parse", "HEAD"))
	}
	const first = `test "$(sh sum.sh 1 2)" = 3`
	const second = first + "\n" + `test "$(sh sum.sh 1 2 3)" = 6`
	commit("Add two numbers", `echo $(($1 + $2))`, first)
	gitIn(t, dir, "tag", "-am", "The first", "v1")
	good := commit(`Add a "third" number`, `echo $(($1 + $2 + ${3:-0}))`, second)
	gitIn(t, dir, "tag", "-am", "The second", "v1.1")
	otherTests := commit("Reorder the sum", `echo $((${3:-0} + $1 + $2))`, second)
	broken := commit("Break the sum", `echo 0`, second)
	onRed := commit("Break it differently", `echo 1`, second)
	list := fmt.Sprintf("# A comment.\nacme/sum %s ^make test$\nacme/sum %s ctest\nacme/sum %s\nacme/sum %s\nacme/filtered 1234567\n",
		good, otherTests, broken, onRed)
	cases, err := parseReplayList(list, regexp.MustCompile("sum"))
	if err != nil {
		t.Fatal(err)
	}

	table := replayTable(p.replayAll(t, cases))
	for _, want := range []string{
		good[:12] + " +(done|clean) +\\d+ +yes +yes +`make test` passed", otherTests[:12] + ` +done +\d+ +no +no `,
		broken[:12] + ` +blocked +\d+ +yes +no `, onRed[:12] + ` +not started +\d+ +no +no `,
		"2 of 4 started", "2 of 4 needed a person", "1 of 4 landed their story with those tests, and 1 of those",
	} {
		if !regexp.MustCompile(want).MatchString(table) {
			t.Errorf("the table does not match %s:\n%s", want, table)
		}
	}
	for name, want := range map[string]string{"status.md": "US-001", "description.md": "Closes #1", "state.json": "make test", "log": "acme/sum"} {
		if got, err := os.ReadFile(filepath.Join(p.out, cases[1].label(), name)); !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %q: %v\n%s", name, want, err, got)
		}
	}
	// A run this short may get further before the harness looks.
	for stop, want := range map[replayOutcome]string{outcomeBase: `\t(base|done)\t\d+\tyes\t`, outcomeStory: `\t(story|done)\t\d+\tyes\tyes\t`} {
		p.stop = stop
		if row := p.replayAll(t, cases[:1])[0].row(); !regexp.MustCompile(want).MatchString(row) {
			t.Errorf("stopped at the %s, the row does not match %s: %s", stop, want, row)
		}
	}
	if strings.Contains(strings.Join(p.env, " "), "GITHUB_TOKEN") {
		t.Error("the worker got the caller's token")
	}
}
