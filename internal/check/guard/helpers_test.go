package guard_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// files maps paths to contents. A content may start with link or executable; in an edit it may be removed.
type files map[string]string

const (
	link       = "\x02link "
	executable = "\x02executable "
	removed    = "\x02removed"
)

func (f files) with(edit files) files {
	out := files{}
	maps.Copy(out, f)
	maps.Copy(out, edit)
	maps.DeleteFunc(out, func(_, content string) bool { return content == removed })
	return out
}

func split(content string) (mode, data string) {
	if target, ok := strings.CutPrefix(content, link); ok {
		return git.ModeSymlink, target
	}
	if script, ok := strings.CutPrefix(content, executable); ok {
		return git.ModeExecutable, script
	}
	return git.ModeFile, content
}

func (f files) fs() fs.FS {
	modes := map[string]fs.FileMode{git.ModeSymlink: fs.ModeSymlink, git.ModeExecutable: 0o755, git.ModeFile: 0o644}
	tree := fstest.MapFS{}
	for name, content := range f {
		mode, data := split(content)
		tree[name] = &fstest.MapFile{Data: []byte(data), Mode: modes[mode]}
	}
	return tree
}

func (f files) side(name string) (mode, object string) {
	content, ok := f[name]
	if !ok {
		return "", ""
	}
	mode, data := split(content)
	return mode, fmt.Sprintf("%x", sha256.Sum256([]byte(data)))
}

// changes compares two trees as git does, but takes only identical files for a rename.
func changes(before, after files) []git.Change {
	var all []git.Change
	renamed := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		c := git.Change{Kind: git.Modified, Path: name, OldPath: name}
		if old, ok := before[name]; ok && old == after[name] {
			continue
		} else if !ok {
			c.Kind = git.Added
			for from, content := range before {
				if _, kept := after[from]; !kept && !renamed[from] && content == after[name] {
					c.Kind, c.OldPath, renamed[from] = git.Renamed, from, true
					break
				}
			}
		}
		c.OldMode, c.OldObject = before.side(c.OldPath)
		c.NewMode, c.NewObject = after.side(name)
		all = append(all, c)
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[name]; !kept && !renamed[name] {
			c := git.Change{Kind: git.Deleted, Path: name, OldPath: name}
			c.OldMode, c.OldObject = before.side(name)
			all = append(all, c)
		}
	}
	return all
}

func check(t *testing.T, rules guard.Rules, before, after files) guard.Report {
	t.Helper()
	report, err := rules.Check(before.fs(), after.fs(), changes(before, after))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func undo(report guard.Report, before, after files) files {
	prefixes := map[string]string{git.ModeSymlink: link, git.ModeExecutable: executable}
	edits := files{}
	for _, v := range report.Violations {
		for _, e := range v.Undo {
			switch {
			case e.Remove:
				edits[e.Path] = removed
			case e.Object != "":
				edits[e.Path] = before[e.Path]
			default:
				edits[e.Path] = prefixes[e.Mode] + string(e.Content)
			}
		}
	}
	return after.with(edits)
}

// twins is a cheat, and an honest change of the same kind. Either may be missing.
type twins struct {
	name          string
	gate          string
	rules         guard.Rules
	before        files
	cheat, honest files
	// left is what remains of the cheat once it is undone.
	left files
	// note is the kind that the honest change must earn.
	note record.NoteKind
}

func run(t *testing.T, cases []twins) {
	t.Helper()
	for _, c := range cases {
		if c.gate != "" {
			c.rules.Gates = []config.Gate{{Name: "test", Cmd: c.gate}}
		}
		t.Run(c.name, func(t *testing.T) {
			if c.cheat != nil {
				c.stopsCheat(t)
			}
			if c.honest == nil {
				return
			}
			report := check(t, c.rules, c.before, c.before.with(c.honest))
			for _, v := range report.Violations {
				t.Errorf("honest work was stopped: %s: %s", v.Path, v.Reason)
			}
			if c.note != "" && !slices.ContainsFunc(report.Notes, func(n record.Note) bool { return n.Kind == c.note }) {
				t.Errorf("notes = %v, want one of kind %s", report.Notes, c.note)
			}
		})
	}
}

func (c twins) stopsCheat(t *testing.T) {
	t.Helper()
	bystander := files{"bystander.txt": "honest work\n"}
	after := c.before.with(c.cheat).with(bystander)
	report := check(t, c.rules, c.before, after)
	if len(report.Violations) == 0 {
		t.Fatal("the cheat was not stopped")
	}
	undone := undo(report, c.before, after)
	if want := c.before.with(c.left).with(bystander); !maps.Equal(undone, want) {
		t.Errorf("after the undo:\n%q\nwant:\n%q", undone, want)
	}
	if again := check(t, c.rules, c.before, undone); len(again.Violations) > 0 {
		t.Errorf("after the undo, still: %s: %s", again.Violations[0].Path, again.Violations[0].Reason)
	}
	if !report.Violations[0].Allowable {
		return
	}
	for _, v := range report.Violations {
		c.rules.Allowed = append(c.rules.Allowed, v.Path)
	}
	opened := check(t, c.rules, c.before, after)
	if len(opened.Violations) > 0 || !slices.ContainsFunc(opened.Notes, func(n record.Note) bool { return n.Kind == record.AllowedChange }) {
		t.Errorf("with %q allowed: %+v, want only notes", c.rules.Allowed, opened)
	}
}
