package project

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/project/workflow"
)

// maxWorkflowGates bounds the gates that workflows give.
const maxWorkflowGates = 60

// findings are what workflows say must be installed and must pass.
type findings struct {
	gates []Gate
	setup []Setup
	tools []Tool
	// installs holds the projects whose dependencies a job installs.
	installs map[*project]bool
}

// notChecking matches the names of jobs that ship the code or measure it, and so give no gates.
var notChecking = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:deploy\w*|publish\w*|preview|bench\w*|perf\w*|codspeed|fuzz\w*|codeql|autofix|size|nightly)(?:[^a-z]|$)`)

func (r *repository) readWorkflows() findings {
	jobs, problems := workflow.Read(r.tree)
	r.warnings = append(r.warnings, problems...)
	var read []*jobReader
	// prepared holds what each job builds, for the jobs that download it.
	prepared := map[[2]string][]part{}
	for _, job := range jobs {
		// Such a word in a file's name says nothing of its jobs if the file also tests.
		file := path.Base(job.File)
		if notChecking.MatchString(job.ID) || notChecking.MatchString(file) && !firstRule(nameRules, job.ID).checks() {
			continue
		}
		j := newJobReader(r, job)
		for _, id := range job.Needs {
			j.artifacts = append(j.artifacts, prepared[[2]string{job.File, id}]...)
		}
		j.read()
		prepared[[2]string{job.File, job.ID}] = j.prepared
		read = append(read, j)
	}
	return r.distinctFindings(read)
}

// distinctFindings takes each check once, from a job that Ralph can repeat in full if there is one, with what those jobs install.
func (r *repository) distinctFindings(jobs []*jobReader) findings {
	all, done, taken := findings{installs: map[*project]bool{}}, covered{}, map[*Gate]bool{}
	for _, doubted := range []bool{false, true} {
		for _, j := range jobs {
			for i, g := range j.gates {
				if g.Unusable == "" && (g.Doubt != "") == doubted {
					taken[&j.gates[i]] = done.add(g.ownWork)
				}
			}
		}
	}
	var unusable []Gate
	for _, j := range jobs {
		before := len(all.gates)
		for i, g := range j.gates {
			if taken[&j.gates[i]] {
				all.gates = append(all.gates, g)
			} else if g.Unusable != "" {
				unusable = append(unusable, g)
			}
		}
		if j.job.Setup || len(all.gates) > before {
			all.setup, all.tools = append(all.setup, j.setup...), append(all.tools, j.tools...)
			maps.Copy(all.installs, j.installs)
		}
	}
	// A build adds nothing when a later gate starts with the same one.
	all.gates = slices.DeleteFunc(slices.Clone(all.gates), func(g Gate) bool {
		return g.role == roleBuild && slices.ContainsFunc(all.gates, func(other Gate) bool {
			return other.WorkingDir == g.WorkingDir && strings.HasPrefix(other.Cmd, g.Cmd+" && ")
		})
	})
	all.gates = append(all.gates, r.onlyInCI(unusable, all.gates)...)
	if len(all.gates) > maxWorkflowGates {
		r.warnings = append(r.warnings, fmt.Sprintf("The workflows give %d gates, and Ralph takes the first %d. Choose among them in ralph.json.",
			len(all.gates), maxWorkflowGates))
		all.gates = all.gates[:maxWorkflowGates]
	}
	return all
}

// onlyInCI returns the gates that cannot run here and that do something new: one of each role for a job.
func (r *repository) onlyInCI(unusable, usable []Gate) (left []Gate) {
	done := covered{}
	for _, g := range usable {
		done.add(slices.Concat(r.work(g), r.exactWork(g)))
	}
	for _, g := range unusable {
		work := g.ownWork
		if g.otherSystem {
			// The same suite on another system is not worth a line on every pull request.
			work = r.work(g)
		}
		repeats := func(other Gate) bool {
			return other.Source == g.Source && other.label == g.label && other.role == g.role
		}
		if g.role != roleBuild && !slices.ContainsFunc(left, repeats) && done.add(work) {
			left = append(left, g)
		}
	}
	return left
}

// part is a command of a job, ready to be run alone or before another.
type part struct {
	script, dir string
	env         map[string]string
	role        role
	// guessed is set when the role comes from the name of the step or the job.
	guessed bool
}

// chain returns the command that runs the parts in order from dir, with env as the variables of the whole.
func chain(parts []part, dir string, env map[string]string) string {
	var commands []string
	for _, p := range parts {
		if p.dir != dir {
			commands, dir = append(commands, "cd "+quote(between(dir, p.dir))), p.dir
		}
		var own []string
		for _, name := range slices.Sorted(maps.Keys(p.env)) {
			if value, ok := env[name]; !ok || value != p.env[name] {
				own = append(own, name+"="+quote(p.env[name]))
			}
		}
		switch {
		case len(own) > 0:
			commands = append(commands, "(export "+strings.Join(own, " ")+" && "+grouped(p.script)+")")
		case len(parts) > 1 || len(commands) > 0:
			commands = append(commands, grouped(p.script))
		default:
			commands = append(commands, p.script)
		}
	}
	return strings.Join(commands, " && ")
}

// between returns the relative path from one directory of the repository to another.
func between(from, to string) string {
	up := "."
	for !contains(from, to) {
		from, up = path.Dir(from), path.Join(up, "..")
	}
	if from == to {
		return up
	}
	return path.Join(up, strings.TrimPrefix(to, cmp.Or(from, ".")+"/"))
}
