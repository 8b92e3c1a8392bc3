// Package project is what Ralph knows of ecosystems. From a repository's manifests and workflows it finds the tools,
// the setup and the gates. It only reads files.
package project

import (
	"cmp"
	"io/fs"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/internal/check/filetree"
	"ralph/internal/config"
)

// Plan is what is run on a checkout.
type Plan struct {
	Tools []Tool
	Setup []Setup
	Gates []Gate
	// Warnings name the files that could not be used.
	Warnings []string
	// projects are the directories of the projects that were found.
	projects []string
}

// Tool is a program that the plan needs, and the file that says so.
type Tool struct {
	config.Tool
	Source string
	// OneOfMany is set when CI also runs with other versions, so that another version is no cause for a warning.
	OneOfMany bool
}

// Setup is a command that installs dependencies.
type Setup struct {
	// Cmd runs in Dir, which is empty for the root.
	Cmd, Dir, Source string
	// Optional is set when the gates may well work without it.
	Optional bool
	// ecosystem is empty for a command that comes from a workflow or from ralph.json.
	ecosystem string
}

// Script returns the command as it is run from the root.
func (s Setup) Script() string {
	if s.Dir == "" {
		return s.Cmd
	}
	return "cd " + quote(s.Dir) + " && " + grouped(s.Cmd)
}

// Configured reports whether ralph.json names the command.
func (s Setup) Configured() bool { return s.Source == config.FileName }

// Serves reports whether a gate may need what the command installs.
func (s Setup) Serves(g Gate) bool {
	return contains(s.Dir, g.WorkingDir) || contains(g.WorkingDir, s.Dir)
}

// Gate is a gate, and what is known of where it comes from.
type Gate struct {
	config.Gate
	Source string
	// Job is how the names of CI's check runs for this gate start; empty when that is not known.
	Job string
	// Unusable says why Ralph never runs the gate, such as: it needs Docker.
	Unusable string
	// Doubt says why the gate may not work here. If it does fail on the base, that is taken for the reason.
	Doubt string
	// Fallback is the project's own test command, for when this one from a workflow cannot run. It may be nil.
	Fallback *config.Gate
	// Tools are the names of those that it is seen to use.
	Tools []string

	role role
	// label tells it from another gate of the same role.
	label       string
	otherSystem bool
	// ownWork is what a workflow's check comes down to, without the steps that prepare for it.
	ownWork []string
}

// Configured reports whether ralph.json names the gate.
func (g Gate) Configured() bool { return g.Source == config.FileName }

// Detect finds the plan for a tree, as if it had no ralph.json.
func Detect(tree fs.FS) Plan { return Resolve(config.Config{}, tree) }

// Resolve returns the plan for the base of a run. What is configured wins.
func Resolve(cfg config.Config, tree fs.FS) Plan {
	r := newRepository(tree)
	plan := r.find(cfg)
	plan.Gates = nameGates(nil, plan.Gates)
	return plan
}

// Extend returns the plan for a tree that follows the base. The known gates all stay, under their names, and newly
// found ones are added. A project's setup stays too, but follows its manifest, so that a project which changes package
// manager is not installed by two. Nothing that is new can excuse itself: it has no Doubt, and is never Optional.
func (p Plan) Extend(cfg config.Config, tree fs.FS) Plan {
	r := newRepository(tree)
	found := r.find(cfg)
	next := Plan{Tools: followTools(p.Tools, found.Tools), Gates: slices.Clone(p.Gates), Warnings: p.Warnings, projects: found.projects}
	for _, s := range found.Setup {
		s.Optional = s.Optional && slices.Contains(p.Setup, s)
		next.Setup = append(next.Setup, s)
	}
	for _, s := range p.Setup {
		replaces := func(now Setup) bool {
			return now.Dir == s.Dir && (now.Cmd == s.Cmd || s.ecosystem != "" && now.ecosystem == s.ecosystem)
		}
		if !slices.ContainsFunc(found.Setup, replaces) {
			next.Setup = append(next.Setup, s)
		}
	}
	covered := r.coveredBy(p.Gates)
	var added []Gate
	for _, g := range found.Gates {
		if i := slices.IndexFunc(next.Gates, g.same); i >= 0 {
			next.Gates[i].Paths = widest(next.Gates[i].Paths, g.Paths)
		} else if g.Unusable == "" && covered.add(r.work(g)) {
			g.Doubt = ""
			added = append(added, g)
		}
	}
	next.Gates = nameGates(next.Gates, added)
	return next
}

func (g Gate) same(other Gate) bool { return g.Cmd == other.Cmd && g.WorkingDir == other.WorkingDir }

func widest(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Affected returns the gates that a change to those files can affect.
func (p Plan) Affected(changed []string) []Gate {
	// A file that belongs to no project, such as a shared schema, may be used by any.
	shared := slices.ContainsFunc(changed, func(name string) bool {
		return path.Ext(name) != ".md" && !slices.ContainsFunc(p.projects, func(dir string) bool { return contains(dir, name) })
	})
	return slices.DeleteFunc(slices.Clone(p.Gates), func(g Gate) bool {
		if len(g.Paths) == 0 || shared && !g.Configured() {
			return false
		}
		return !slices.ContainsFunc(changed, func(name string) bool {
			return slices.ContainsFunc(g.Paths, func(glob string) bool {
				return doublestar.MatchUnvalidated(glob, name) || contains(glob, name)
			})
		})
	})
}

// Commands returns the gates as they are run.
func Commands(gates []Gate) []config.Gate {
	commands := make([]config.Gate, len(gates))
	for i, g := range gates {
		commands[i] = g.Gate
	}
	return commands
}

// AllCommands is Commands with the gates' fallbacks.
func AllCommands(gates []Gate) []config.Gate {
	commands := Commands(gates)
	for _, g := range gates {
		if g.Fallback != nil {
			commands = append(commands, *g.Fallback)
		}
	}
	return commands
}

// SetupScripts returns the setup commands as they are run from the root.
func (p Plan) SetupScripts() (scripts []string) {
	for _, s := range p.Setup {
		scripts = append(scripts, s.Script())
	}
	return scripts
}

// Versions returns the tools without their sources.
func (p Plan) Versions() (tools []config.Tool) {
	for _, tool := range p.Tools {
		tools = append(tools, tool.Tool)
	}
	return tools
}

// contains reports whether a path is a directory or lies inside it. Both "" and "." are the root.
func contains(dir, name string) bool {
	_, inside := filetree.Within(cmp.Or(name, "."), dir)
	return inside || dir == "" || dir == "."
}
