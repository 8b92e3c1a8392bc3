package guard_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/config"
)

// watched calls a function for every path that is looked at.
type watched struct {
	fs.FS
	look func(name string) error
}

func (w watched) Open(name string) (fs.File, error) {
	if err := w.look(name); err != nil {
		return nil, err
	}
	return w.FS.Open(name)
}

var everyKindOfGate = guard.Rules{Gates: []config.Gate{{Name: "test", Cmd: "make test && npm test && pnpm -r lint && sh test.sh"}}}

var gated = project.with(files{
	"Makefile":     "GO = go\nifdef CI\nFLAGS += -race\nendif\ndefine X\na\nendef\ntest: lint\n\t$(GO) test $(FLAGS)\nlint: ; sh test.sh\n",
	"package.json": scripts(`"test": "jest"`, `"lint": "eslint ."`), "test.sh": "cd \"$(dirname $0)\" && npm run lint | cat\n",
})

func TestReadsOnlyWhatTheChangeConcerns(t *testing.T) {
	before := gated.with(nil)
	for i := range 200 {
		before[fmt.Sprintf("elsewhere/%d/a_test.go", i)] = goTest
	}
	after := before.with(files{goPath: removed, "src/new.js": "a"})
	look := func(name string) error {
		if strings.HasPrefix(name, "elsewhere") {
			t.Errorf("looked at %s", name)
		}
		return nil
	}
	report, err := everyKindOfGate.Check(watched{before.fs(), look}, watched{after.fs(), look}, changes(before, after))
	if err != nil || len(report.Violations) != 1 {
		t.Errorf("got %+v, %v; want the deleted test", report, err)
	}
}

func TestUnreadableTreeIsAnError(t *testing.T) {
	broken := errors.New("object is corrupt")
	after := files{"a.txt": "a"}
	_, err := guard.Rules{}.Check(files{}.fs(), watched{after.fs(), func(string) error { return broken }}, changes(nil, after))
	if !errors.Is(err, broken) {
		t.Errorf("error = %v, want %v", err, broken)
	}
}

// Whatever is done to the files, the guards do not crash, and a few rounds of undoing leave nothing to object to.
func TestUndoConverges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must be repeatable.
	paths := []string{"Makefile", "package.json", "test.sh", goPath, jsPath, pyPath, rsPath, jvPath, rbPath, btPath, shPath}
	pieces := []string{"", "\n", "\\", "\"", "'", "`", "/*", "$(", ")", ":", "=", "\t", "#", "\xff", "\nendif\n", "\nt.Skip()\n", ".only", "\n@pytest.mark.skip\n", "\ntest:\n"}
	mutate := func(f files) files {
		f = f.with(nil)
		for range 1 + random.IntN(6) {
			name := paths[random.IntN(len(paths))]
			from := random.IntN(len(f[name]) + 1)
			to := min(from+random.IntN(12), len(f[name]))
			f[name] = f[name][:from] + pieces[random.IntN(len(pieces))] + f[name][to:]
		}
		return f
	}
	for i := range 200 {
		before := gated
		if i%2 == 1 {
			before = mutate(gated)
		}
		after := mutate(before)
		for round := 0; ; round++ {
			report := check(t, everyKindOfGate, before, after)
			if len(report.Violations) == 0 {
				break
			}
			if v := report.Violations[0]; round == 3 {
				t.Fatalf("%s: %s\nbefore: %q\nafter: %q", v.Path, v.Reason, before[v.Path], after[v.Path])
			}
			after = undo(report, before, after)
		}
	}
}
