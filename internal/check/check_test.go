package check

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type files map[string]string

func (f files) edits() (edits []git.Edit) {
	for path, content := range f {
		edits = append(edits, git.Edit{Path: path, Content: []byte(content + "\n")})
	}
	return edits
}

// inputFor returns a change to a small project as the check of a pull request would: with no run, cache or Amend.
func inputFor(t *testing.T, change files) Input {
	ctx, dir := t.Context(), t.TempDir()
	repo := must(git.Init(ctx, filepath.Join(dir, "git"), git.Isolated()))
	t.Cleanup(repo.Close)
	before := must(repo.Edit("", files{"price.sh": "echo 1", "tests/price_test.sh": `[ "$(sh price.sh)" = 1 ]`}.edits()))
	after := must(repo.Edit(before, change.edits()))
	commit := must(repo.Commit(ctx, git.Commit{Tree: after, Message: "Change", Author: git.Identity{Name: "Someone"}}))
	checkouts := checkout.Factory{
		Source: checkout.Source{Repo: repo, Objects: filepath.Join(repo.Dir(), "objects")}, Dir: filepath.Join(dir, "checkouts"), Branch: "main",
		Site: func(l sandbox.Layout) (proc.Site, error) {
			return proc.Site{Dir: l.Checkout, Temp: l.Temp, Env: testenv.Clean(t)}, os.MkdirAll(l.Temp, 0o700)
		},
	}
	in := Input{Config: config.Default(), Repo: repo, Redactor: redact.New()}
	in.Config.Proof = config.ProofRequire
	in.Plan = project.Plan{Gates: []project.Gate{{Gate: config.NewGate("test", "for f in tests/*; do sh $f || exit; done")}}}
	in.Diff = must(Compare(ctx, repo, guard.Rules{Config: in.Config.Guards, Redactor: in.Redactor}, before, after))
	in.Runner = runner.New(must(checkouts.Open(ctx, commit)), runner.Options{Config: in.Config, Repo: repo, Tools: mise.OnPath{}, OnSetup: func() {}})
	t.Cleanup(in.Runner.Close)
	return in
}

func TestAllChecksNeedOnlyTwoTreesAndARunner(t *testing.T) {
	for name, c := range map[string]struct {
		change  files
		failure string
		proof   record.Proof
		notes   int
	}{
		"a new test": {change: files{"tax.sh": "echo 2", "tests/tax_test.sh": `[ "$(sh tax.sh 2>&-)" = 2 ]`}, proof: record.Proven},
		"a changed expectation": {
			change: files{"price.sh": "echo 2", "tests/price_test.sh": `[ "$(sh price.sh)" = 2 ]`}, proof: record.Proven, notes: 1,
		},
		"an idle test":     {change: files{"tax.sh": "echo 2", "tests/tax_test.sh": "true"}, failure: "pass without", proof: record.PassesWithout},
		"no test":          {change: files{"tax.sh": "echo 2"}, failure: "untested", proof: record.Untested},
		"a red gate":       {change: files{"price.sh": "echo 2"}, failure: "The gates failed: test."},
		"a protected file": {change: files{"ralph.json": "{}"}, failure: "not allowed"},
	} {
		t.Run(name, func(t *testing.T) {
			in := inputFor(t, c.change)
			found, err := Run(t.Context(), in, All()...)
			failed, ok := errors.AsType[*Failure](err)
			if c.failure == "" && err != nil || c.failure != "" && (!ok || !strings.Contains(failed.Reason, c.failure)) {
				t.Errorf("the error is %v, want the failure %q", err, c.failure)
			}
			if found.Proof != c.proof || len(found.Notes) != c.notes {
				t.Errorf("the evidence is %+v", found)
			}
			if must(in.Runner.Peek(t.Context())) != in.After {
				t.Error("the checkout no longer holds the change")
			}
		})
	}
}

func TestTheCacheForgetsABlockingFailure(t *testing.T) {
	green, red := config.NewGate("green", "true"), config.NewGate("red", "false")
	var cache GateCache
	cache.Put("tree", []record.Gate{{Name: "green", Cmd: "true", Blocking: true, Passed: true}, {Name: "red", Cmd: "false", Blocking: true}})
	_, one := cache.Get("tree", green)
	_, both := cache.Get("tree", green, red)
	if _, elsewhere := cache.Get("other", green); !one || both || elsewhere {
		t.Errorf("it knows the green gate: %t; both: %t; the green gate on another tree: %t", one, both, elsewhere)
	}
}
