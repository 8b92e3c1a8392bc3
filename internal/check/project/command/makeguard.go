package command

import (
	"maps"
	"path"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
)

// goalCheck compares what makes one goal before and after the change.
type goalCheck struct {
	makeGoal
	was, now *definition
}

func (c *comparison) guardGoals(t *tracer) {
	later := map[makeCall]*makefile{}
	var all, broken []goalCheck
	for _, goal := range t.goals {
		if later[goal.call] == nil {
			later[goal.call] = loadMakefile(c.after, goal.call)
		}
		earlier := t.makefiles[goal.call]
		g := goalCheck{makeGoal: goal, was: earlier.define(goal.target, nil)}
		g.now = later[goal.call].define(goal.target, g.was.undefined(c.before))
		all = append(all, g)
		c.guardUpToDate(g)
		if !g.was.keptBy(g.now) {
			broken = append(broken, g)
		}
	}

	blamed := map[string]string{}
	suspects := map[string]string{}
	for _, g := range broken {
		for _, file := range slices.Concat(g.was.files, g.now.files) {
			if _, changed := c.touched[file]; !changed {
				continue
			}
			suspects[file] = "changes " + g.describe(g.was)
			if !sameMeaning(g.was.in(file), g.now.in(file)) {
				blamed[file] = suspects[file]
			}
		}
	}
	reverts := map[string][]byte{}
	for file := range blamed {
		reverts[file] = c.revertMakefile(file, broken)
	}
	if !c.restores(reverts, all) {
		blamed, reverts = suspects, nil
	}
	for _, file := range slices.Sorted(maps.Keys(blamed)) {
		c.revertPart(file, blamed[file], reverts[file])
	}
}

// restores reports whether those contents would put every goal back as it was.
func (c *comparison) restores(reverts map[string][]byte, goals []goalCheck) bool {
	trial := c.after.With(reverts)
	return len(reverts) > 0 && !slices.ContainsFunc(goals, func(g goalCheck) bool {
		return !g.was.keptBy(loadMakefile(trial, g.call).define(g.target, g.now.ignored))
	})
}

// revertMakefile puts back the statements that define the goals, and keeps the rest of a file's change.
func (c *comparison) revertMakefile(file string, goals []goalCheck) []byte {
	if !c.edited(file) || !c.before.IsFile(file) {
		return nil
	}
	before, after := string(c.before.Read(file)), string(c.after.Read(file))
	was, now := map[int]*statement{}, map[int]*statement{}
	for _, g := range goals {
		for _, s := range g.was.in(file) {
			was[s.from] = s
		}
		for _, s := range g.now.in(file) {
			now[s.from] = s
		}
	}
	originals := map[string][]*statement{}
	for _, from := range slices.Sorted(maps.Keys(was)) {
		originals[was[from].name] = append(originals[was[from].name], was[from])
	}

	var out strings.Builder
	write := func(s *statement) {
		out.WriteString(strings.TrimSuffix(before[s.from:s.to], "\n") + "\n")
		delete(was, s.from)
	}
	kept := 0
	for _, from := range slices.Sorted(maps.Keys(now)) {
		s := now[from]
		// Cutting a conditional apart could leave it unbalanced.
		if strings.Contains(after[s.from:s.to], "\nif") || strings.Contains(after[s.from:s.to], "\ne") && s.kind == ruleStatement {
			return nil
		}
		out.WriteString(after[kept:s.from])
		kept = s.to
		if queue := originals[s.name]; len(queue) > 0 {
			write(queue[0])
			originals[s.name] = queue[1:]
		}
	}
	out.WriteString(after[kept:])
	for _, from := range slices.Sorted(maps.Keys(was)) {
		out.WriteString("\n")
		write(was[from])
	}
	return []byte(out.String())
}

// guardUpToDate forbids a new file or directory that would make make skip a check as already done.
func (c *comparison) guardUpToDate(g goalCheck) {
	for _, target := range slices.Sorted(maps.Keys(g.now.targets)) {
		name := path.Join(g.call.dir, target)
		if !toolingName.MatchString(target) || path.Ext(target) != "" || !g.now.skipsIfPresent(target) || c.before.Stat(name) != nil {
			continue
		}
		for _, added := range append([]string{name}, filetree.Beneath(c.paths, name)...) {
			if _, changed := c.touched[added]; changed {
				c.forbid(added, "would make "+g.describe(g.was)+", count as up to date unless "+target+" is declared .PHONY")
			}
		}
	}
}

// skipsIfPresent reports whether a target is a task that a file of its name would satisfy.
func (d *definition) skipsIfPresent(target string) bool {
	isTask := false
	for _, s := range d.rules[target] {
		recipe := strings.Join(s.recipe, "\n")
		builds := strings.Contains(recipe, "$@") || strings.Contains(recipe, "-o "+target)
		// A prerequisite that is a task is always out of date, and so is whatever needs it.
		forced := slices.ContainsFunc(d.prerequisites(s), func(name string) bool {
			return d.phony[name] || d.rules[name] != nil && path.Ext(name) == ""
		})
		if builds || forced {
			return false
		}
		isTask = isTask || recipe != ""
	}
	return isTask && !d.phony[target]
}
