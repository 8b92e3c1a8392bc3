package guard

import (
	"maps"
	"path"
	"reflect"
	"slices"

	"ralph/internal/check/project"
	"ralph/internal/git"
	"ralph/internal/record"
)

// noteConfiguration notes changed test and lint configuration, and new dependencies.
func (c *check) noteConfiguration() {
	verbs := map[git.ChangeKind]string{git.Added: "Added.", git.Modified: "Changed.", git.Deleted: "Deleted.", git.Renamed: "Renamed."}
	for _, change := range c.changes {
		switch class := Classify(c.Config, change.Path); {
		case class == TestConfig:
			c.noteConfig(change.Path, verbs[change.Kind], project.ConfiguresRunner(change.Path))
		case Classify(c.Config, change.OldPath) == TestConfig:
			c.noteConfig(change.OldPath, verbs[change.Kind], project.ConfiguresRunner(change.OldPath))
		case class == Manifest:
			c.noteManifest(change)
		}
	}
}

func (c *check) noteConfig(path, detail string, onlyRunner bool) {
	c.note(record.ChangedTestConfig, path, detail)
	if onlyRunner {
		c.runnerConfig = append(c.runnerConfig, path)
	}
}

func (c *check) noteManifest(change git.Change) {
	was, now := project.ReadManifest(change.Path, c.before.Text(change.OldPath)), project.ReadManifest(change.Path, c.after.Text(change.Path))
	if added := missingFrom(was.Dependencies, now.Dependencies); len(added) > 0 {
		c.note(record.NewDependency, change.Path, names(added))
	}
	changed := map[string]bool{}
	for _, sections := range []map[string]any{was.Checks, now.Checks} {
		for name := range sections {
			if !reflect.DeepEqual(was.Checks[name], now.Checks[name]) {
				changed[name] = true
			}
		}
	}
	if len(changed) > 0 {
		sections := slices.Sorted(maps.Keys(changed))
		others := slices.ContainsFunc(sections, func(section string) bool { return !project.ConfiguresRunner(section) })
		c.noteConfig(change.Path, "Changed: "+names(sections)+".", !others)
	}
	if dir := path.Dir(change.Path); change.Kind == git.Added && path.Base(change.Path) == "go.mod" && dir != "." && len(c.before.List(dir)) > 0 {
		c.note(record.ChangedTestConfig, change.Path, "A new module takes this directory out of ./... in the one above.")
	}
}
