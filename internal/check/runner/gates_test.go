package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/check/gate"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newRunner returns a runner on a commit with one file, and that commit's tree. $LOG is a file outside the checkout.
func newRunner(t *testing.T) (r *Runner, tree, log string) {
	dir := t.TempDir()
	repo := must(git.Init(t.Context(), filepath.Join(dir, "git"), git.Isolated()))
	t.Cleanup(repo.Close)
	tree, log = must(repo.Edit("", []git.Edit{{Path: "a.sh", Content: []byte("true\n")}})), filepath.Join(dir, "log")
	commit := must(repo.Commit(t.Context(), git.Commit{Tree: tree, Message: "Start", Author: git.Identity{Name: "Ralph"}}))
	factory := checkout.Factory{
		Source: checkout.Source{Repo: repo, Objects: filepath.Join(repo.Dir(), "objects")}, Dir: filepath.Join(dir, "checkouts"), Branch: "main",
		Site: func(l sandbox.Layout) (proc.Site, error) {
			return proc.Site{Dir: l.Checkout, Temp: l.Temp, Env: testenv.Clean(t, "LOG="+log)}, os.MkdirAll(l.Temp, 0o700)
		},
	}
	r = New(must(factory.Open(t.Context(), commit)), Options{Repo: repo, Tools: mise.OnPath{}, OnSetup: func() {}})
	t.Cleanup(r.Close)
	return r, tree, log
}

func TestAFailedBlockingGateRunsTwice(t *testing.T) {
	r, tree, log := newRunner(t)
	var seen []string
	results := must(r.Run(t.Context(), []config.Gate{
		config.NewGate("red", "echo red >>$LOG; echo broken >&2; exit 3"),
		config.NewGate("flaky", "echo flaky >>$LOG; test -e $LOG.once || { touch $LOG.once; false; }"),
		{Name: "advice", Cmd: "echo advice >>$LOG; false"},
		config.NewGate("green", "echo green | tee -a $LOG"),
	}, tree, How{Each: func(g record.Gate) { seen = append(seen, g.Name) }})).Gates
	if got := strings.Join(strings.Fields(string(must(os.ReadFile(log)))), " "); got != "red red flaky flaky advice green" {
		t.Errorf("ran %s", got)
	}
	if got := strings.Join(seen, " "); got != "red flaky advice green" {
		t.Errorf("reported %s", got)
	}
	if results[0].Flaky || !results[1].Flaky || !results[1].Passed || results[2].Passed || results[3].Output != "" {
		t.Errorf("results: %+v", results)
	}
	if gate.Green(results) || !gate.Green(results[1:]) {
		t.Error("only the blocking failure should count")
	}
	if got, want := gate.Failures(results), "Gate red failed with exit code 3.\n$ "+results[0].Cmd+"\nbroken"; got != want {
		t.Errorf("Failures = %q, want %q", got, want)
	}
}

func TestASecondRunDoesNotPassOnWhatTheFirstWrote(t *testing.T) {
	r, tree, _ := newRunner(t)
	for _, cmd := range []string{"grep -q fixed a.sh || { echo '# fixed' >>a.sh; false; }", "test -e new/a.snap || { mkdir new; touch new/a.snap; false; }"} {
		if results := must(r.Run(t.Context(), []config.Gate{config.NewGate("test", cmd)}, tree, How{})); gate.Green(results.Gates) {
			t.Errorf("%s passed", cmd)
		}
		if now := must(r.Peek(t.Context())); now != tree {
			t.Errorf("%s left its changes", cmd)
		}
	}
}
