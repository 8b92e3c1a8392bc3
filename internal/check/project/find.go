package project

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/project/command"
	"ralph/internal/check/project/workflow"
	"ralph/internal/config"
)

// find returns a tree's plan. Its found gates have no names yet.
func (r *repository) find(cfg config.Config) Plan {
	if cfg.Gates == nil || cfg.Setup == nil {
		r.discover()
	}
	ci := r.readWorkflows()
	if cfg.Gates != nil {
		// What a job installs is for its own gates.
		ci.setup = slices.DeleteFunc(ci.setup, func(s Setup) bool { return !strings.Contains(s.Source, workflow.SetupJob) })
		ci.installs, r.warnings = nil, nil
	}
	plan := Plan{Warnings: r.warnings}
	for _, p := range r.projects {
		plan.projects = append(plan.projects, p.dir)
	}
	own := r.manifestGates(ci.gates)
	if plan.Gates = mergeGates(ci.gates, own); cfg.Gates != nil {
		plan.Gates = nil
		for _, g := range cfg.Gates {
			plan.Gates = append(plan.Gates, Gate{Gate: g, Source: config.FileName})
		}
	}
	if plan.Setup = r.setup(plan.Gates, ci); cfg.Setup != nil {
		plan.Setup = nil
		for _, script := range cfg.Setup {
			plan.Setup = append(plan.Setup, Setup{Cmd: script, Source: config.FileName})
		}
	}
	plan.Tools = r.tools(cfg, plan, ci.tools)
	return plan
}

// manifestGates returns the projects' own gates, less those whose work CI's gates or an earlier one does.
func (r *repository) manifestGates(fromCI []Gate) (gates []Gate) {
	usable := slices.DeleteFunc(slices.Clone(fromCI), func(g Gate) bool { return g.Unusable != "" })
	ciTests := slices.ContainsFunc(usable, func(g Gate) bool { return g.role == roleTest })
	covered := r.coveredBy(usable)
	found := map[*project][]Gate{}
	for _, p := range r.projects {
		found[p] = p.gates(p)
	}
	// Tests go first, so that a step which they share with another gate stays a test.
	for _, wanted := range slices.Backward(roles) {
		var added []Gate
		for _, p := range r.projects {
			for _, g := range found[p] {
				if g.role != wanted || ciTests && g.role != roleTest && g.WorkingDir != "" || r.leftToWorkflow(p, g, fromCI) || !covered.add(r.work(g)) {
					continue
				}
				if ciTests && (g.role != roleTest || p.dir != ".") {
					g.Doubt = "it fails on the base, and no workflow is known to run it"
				}
				g.Paths, g.label = r.paths(p.dir), p.name
				added = append(added, g)
			}
		}
		gates = append(added, gates...)
	}
	return gates
}

// leftToWorkflow reports whether CI has its own way to do what a project's gate does. A project's tests then become the
// fallback of CI's.
func (r *repository) leftToWorkflow(p *project, own Gate, fromCI []Gate) bool {
	i := slices.IndexFunc(fromCI, func(g Gate) bool {
		if g.role != own.role || g.Unusable != "" {
			return false
		}
		inProject, itsOwn, anothers := false, false, false
		for _, call := range r.calls(g.Cmd, g.WorkingDir) {
			if r.innermost(call.Dir) == p.dir {
				program := words(call)[0]
				inProject, itsOwn = true, itsOwn || p.programs[program]
				anothers = anothers || slices.ContainsFunc(ecosystems, func(e *ecosystem) bool { return e.programs[program] })
			}
		}
		return inProject && (itsOwn || !anothers || p.ecosystem == makeEcosystem)
	})
	if i >= 0 && own.role == roleTest && fromCI[i].Fallback == nil && !fromCI[i].same(own) {
		fromCI[i].Fallback = &own.Gate
	}
	return i >= 0
}

// mergeGates puts CI's gates first, and lists a command that both name once.
func mergeGates(fromCI, own []Gate) []Gate {
	fromCI = slices.Clone(fromCI)
	own = slices.DeleteFunc(own, func(g Gate) bool {
		i := slices.IndexFunc(fromCI, g.same)
		if i >= 0 && fromCI[i].Unusable != "" {
			// The project's own command may well work without what CI gives it, and the base will show whether it does.
			g.Job, g.Doubt = fromCI[i].Job, fromCI[i].Unusable
			fromCI[i] = g
		}
		return i >= 0
	})
	return append(fromCI, own...)
}

// setup returns the commands that install the root's projects and those that a gate works on, and then CI's own.
func (r *repository) setup(gates []Gate, ci findings) (all []Setup) {
	for _, p := range r.projects {
		gated, doubted := r.worksOn(p, gates)
		if p.setup == nil || !gated && p.dir != "." && !ci.installs[p] {
			continue
		}
		// Python has many ways to install, so Ralph's own is a must only for Ralph's own gate.
		ownWay := p.ecosystem == pythonEcosystem && !slices.ContainsFunc(gates, func(g Gate) bool { return g.Source == p.source || g.Configured() }) && gated
		for _, s := range p.setup(p) {
			s.Dir, s.Source, s.ecosystem = p.workingDir(), p.source, p.name
			s.Optional = s.Optional || doubted || ownWay
			all = append(all, s)
		}
	}
	for _, s := range ci.setup {
		if !slices.ContainsFunc(all, func(other Setup) bool { return other.Script() == s.Script() }) {
			all = append(all, s)
		}
	}
	return all
}

// worksOn reports whether any gate runs something in a project, and whether there is a doubt about each that does.
func (r *repository) worksOn(p *project, gates []Gate) (some, doubted bool) {
	doubted = true
	for _, g := range gates {
		for _, call := range r.calls(g.Cmd, g.WorkingDir) {
			if g.Unusable == "" && r.innermost(call.Dir) == p.dir {
				some, doubted = true, doubted && g.Doubt != ""
			}
		}
	}
	return some, some && doubted
}

// covered is a set of things that gates do.
type covered map[string]bool

// add reports whether any of the work is new, which is how the same tests are kept from running twice.
func (c covered) add(work []string) bool {
	before := len(c)
	for _, item := range work {
		c[item] = true
	}
	return len(c) > before
}

func (r *repository) coveredBy(gates []Gate) covered {
	c := covered{}
	for _, g := range gates {
		c.add(r.work(g))
	}
	return c
}

// wholeSuite matches the programs that run all of a project's tests or checks, whatever their flags.
var wholeSuite = regexp.MustCompile(`^(go test|gotestsum|go vet|cargo (test|nextest)|pytest|unittest|jest|vitest|mocha|ctest)\b`)

var sameSuite = strings.NewReplacer("gotestsum", "go test", "nextest", "test")

// work returns what a gate comes down to, with every way of running a whole suite counted as one.
func (r *repository) work(g Gate) []string {
	return r.leaves(g, func(line string) string {
		if suite := wholeSuite.FindString(line); suite != "" {
			return sameSuite.Replace(suite)
		}
		return line
	})
}

var branches = regexp.MustCompile(`\b(?:case|if) `)

// exactWork is work with the flags, since CI may run one suite in two ways. Where a condition or a variable decides
// what runs, the command itself counts.
func (r *repository) exactWork(g Gate) []string {
	work := r.leaves(g, func(line string) string { return line })
	if branches.MatchString(g.Cmd) || slices.ContainsFunc(work, command.HoldsUnknown) {
		work = append(work, path.Join(".", g.WorkingDir)+": "+g.Cmd)
	}
	return work
}

func (r *repository) leaves(g Gate, simplify func(line string) string) (work []string) {
	for _, call := range r.calls(g.Cmd, g.WorkingDir) {
		if line := strings.Join(words(call), " "); !call.Followed && !inert.MatchString(line) {
			work = append(work, call.Dir+": "+simplify(line))
		}
	}
	if len(work) == 0 {
		return []string{path.Join(".", g.WorkingDir) + ": " + g.Cmd}
	}
	return work
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

// nameGates returns the known gates followed by the added ones, each under a name of its own.
func nameGates(known, added []Gate) []Gate {
	const longest = 50
	taken := map[string]bool{}
	for _, g := range known {
		taken[g.Name] = true
	}
	for _, g := range added {
		var candidates []string
		for _, label := range []string{"", strings.TrimPrefix(g.label, string(g.role))} {
			name := notInName.ReplaceAllString(string(g.role)+" "+g.WorkingDir+" "+label, "-")
			candidates = append(candidates, strings.TrimRight(name[:min(len(name), longest)], "-"))
		}
		// The plain name is for a gate that runs.
		if g.Unusable != "" {
			candidates[0] = candidates[1]
		}
		for n := 0; g.Name == ""; n++ {
			name := candidates[min(n, 1)]
			if n > 1 {
				name = fmt.Sprintf("%s-%d", name, n)
			}
			if !taken[name] {
				g.Name, taken[name] = name, true
			}
		}
		if g.Fallback != nil {
			g.Fallback.Name = g.Name + "-fallback"
		}
		known = append(known, g)
	}
	return known
}

// newGate returns a gate of a project's own.
func newGate(r role, cmd string, in folder, source string) Gate {
	g := Gate{Gate: config.NewGate("", cmd), Source: source, role: r}
	g.WorkingDir = in.workingDir()
	return g
}

// withCI returns variables that include CI=true, without which some test runners watch for changes for ever.
func withCI(env map[string]string) map[string]string {
	all := map[string]string{"CI": "true"}
	maps.Copy(all, env)
	return all
}
