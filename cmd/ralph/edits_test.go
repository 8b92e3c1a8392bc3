package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// personsEdits are what a person may do during a run. Each leaves the mark $M somewhere, and overwrites no other.
var personsEdits = []string{
	`echo "# $M" >>README`,
	`echo "// $M" >>lib.go`,
	`echo "$M" >>notes.txt`,
	`echo "$M" >>local.env`,
	`echo "$M" >>progress.txt`,
	`echo "# $M" >>.github/workflows/ci.yml`,
	`echo "# $M" >>test.sh`,
	`echo "# $M" >>.git/info/exclude`,
	`printf '// %s\nfunc TestMine(t *testing.T) { t.Skip() }\n' "$M" >>old_test.go`,
	`echo "$M ghp_$(echo "$M" | git hash-object --stdin | cut -c1-36)" >"token-$N.txt"`,
	`echo "hidden-$N" >>.gitignore && echo "$M" >"hidden-$N"`,
	`echo "$M" >"staged-$N" && git add "staged-$N" && rm "staged-$N"`,
	`echo "$M" >"done-$N" && git add "done-$N" && git commit -qm Mine "done-$N" && rm "done-$N"`,
	`git init -q "repo-$N" && git -C "repo-$N" commit -q --allow-empty -m "$M"`,
	`git init -q "empty-$N" && echo "$M" >"empty-$N/.git/description"`,
	`git worktree add -q "hotfix-$N" && git -C "hotfix-$N" commit -q --allow-empty -m Fix && echo "$M" >"hotfix-$N/fix"`,
	`git switch -q main; echo "# $M" >>README`,
}

// Each seed is a run in which the person acts during the setup, sessions, gates, trials and reviews, and a second one
// that finishes the stories.
func TestNoEditIsLostAtAnyPhase(t *testing.T) {
	const seeds, turns = 8, 14
	template, err := os.ReadFile("testdata/edits.txt")
	if err != nil {
		t.Fatal(err)
	}
	params := scriptParams(t.TempDir())
	params.Cmds["kept"] = scriptKept
	for seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // the seed makes the test repeatable
		flags := []string{"", "", "", "", "", "--parallel=2", "--isolate", "--isolate"}[seed%8]
		ending := []string{"", `kill -INT $(cat "$WORK/pid"); sleep 60`, `kill -KILL $(cat "$WORK/pid")`, `touch "$WORK/ask"`}[seed%4]
		script, endsAt := "env FLAGS="+flags+"\n"+string(template), 4+random.IntN(turns-4)
		for turn := 1; turn <= turns; turn++ {
			script += fmt.Sprintf("-- turn-%d.sh --\n", turn)
			for i := range 2 {
				script += fmt.Sprintf("N=%d-%d M=mark-%[1]d-%[2]d.\n%s && echo $M >>\"$WORK/marks\"\n", turn, i, personsEdits[random.IntN(len(personsEdits))])
			}
			if turn == endsAt {
				script += ending + "\n"
			}
		}
		if err := os.WriteFile(filepath.Join(params.Dir, fmt.Sprintf("seed%d.txt", seed)), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, params)
}

var namedCopy = regexp.MustCompile(`refs/ralph-local/aside/\w+|--glob=refs/ralph-local/aside|/\S+/ralph/saved/[\d-]+\.\d+`)

// kept MARKS OUTPUT checks that each mark is in the work tree or the index, on a branch, or in a copy that the output names.
func scriptKept(ts *testscript.TestScript, _ bool, args []string) {
	var found strings.Builder
	dirs, revisions := []string{ts.MkAbs(".")}, []string{"--branches"}
	for _, place := range namedCopy.FindAllString(ts.ReadFile(args[1]), -1) {
		if filepath.IsAbs(place) {
			dirs = append(dirs, place)
		} else {
			revisions = append(revisions, place)
		}
	}
	ts.Check(ts.Exec("git", append([]string{"log", "-p", "-m"}, revisions...)...))
	found.WriteString(ts.ReadFile("stdout") + ts.ReadFile(".git/info/exclude"))
	ts.Check(ts.Exec("git", "diff", "--cached"))
	found.WriteString(ts.ReadFile("stdout"))
	for _, dir := range dirs {
		ts.Check(filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
			switch {
			case name == ts.MkAbs(".git"):
				return fs.SkipDir
			case err == nil && d.Type().IsRegular():
				found.WriteString(ts.ReadFile(name))
			}
			return err
		}))
	}
	for mark := range strings.FieldsSeq(ts.ReadFile(args[0])) {
		if !strings.Contains(found.String(), mark) {
			ts.Fatalf("%s is lost; the output was:\n%s", mark, ts.ReadFile(args[1]))
		}
	}
}
