// Package workflow reads a repository's GitHub Actions workflows, and returns the jobs that a pull request would start,
// with their matrices, conditions, expressions and local actions worked out.
package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/rhysd/actionlint"
	"go.yaml.in/yaml/v3"

	"ralph/internal/check/filetree"
)

const (
	dir = ".github/workflows"
	// SetupJob is the job in which a repository tells GitHub's own coding agent how to install its dependencies.
	SetupJob = "copilot-setup-steps"
	maxSize  = 256 << 10
	// maxNesting bounds workflows and actions that call others, and maxSteps the steps that are worked out in all.
	maxNesting = 4
	maxSteps   = 200_000
)

// Job is one job of a workflow, for one choice from its matrix.
type Job struct {
	File, ID string
	// Name is how the names of its check runs start. It is empty when that cannot be known.
	Name string
	// Setup is set for a job that installs dependencies and checks nothing.
	Setup bool
	// Needs are the ids of the jobs that run before it.
	Needs []string
	// System is "Windows" or "macOS", and empty for Linux.
	System string
	// Container is the image that it runs in, and Services are the names of those that run beside it.
	Container string
	Services  []string
	// ManyVersions is set when its matrix also runs it with other versions of its tools.
	ManyVersions bool
	Steps        []Step
}

// Step is a script, or a call of an action or a workflow in another repository.
type Step struct {
	Name string
	// Run is the script, Shell its shell if the step names one, and Dir where it runs.
	Run, Shell, Dir string
	// Uses is the action in lower case, Ref its version, and With its inputs.
	Uses, Ref string
	With      map[string]string
	// Env includes the job's and the workflow's variables.
	Env     map[string]string
	Timeout time.Duration
	// Secrets are those that the step itself names; SharedSecrets are those that its job or workflow gives every step.
	Secrets, SharedSecrets []string
}

var secretName = regexp.MustCompile(regexp.QuoteMeta(secretPrefix) + `(\w+)`)

func secretsIn(env map[string]string, more ...string) (names []string) {
	for _, text := range append(slices.Collect(maps.Values(env)), more...) {
		for _, match := range secretName.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Known reports whether a text holds neither a secret nor any other value that only CI has.
func Known(s string) bool { return text(s).known() }

// reader is the state of one call to Read.
type reader struct {
	tree     *filetree.Tree
	parsed   map[string]*actionlint.Workflow
	steps    int
	problems []string
}

// Read returns the jobs in file order, and a sentence for each file that could not be read.
// It leaves out jobs that may fail, and those that deploy to an environment.
func Read(tree *filetree.Tree) (jobs []Job, problems []string) {
	r := &reader{tree: tree, parsed: map[string]*actionlint.Workflow{}}
	var files []string
	chosen := runsOnMainBranch
	for _, name := range tree.List(dir) {
		file := path.Join(dir, name)
		if ext := path.Ext(name); ext != ".yml" && ext != ".yaml" || r.load(file, tree.Text(file)) == nil {
			continue
		}
		if files = append(files, file); runsOnPullRequests(r.parsed[file]) {
			chosen = runsOnPullRequests
		}
	}
	for _, file := range files {
		w := r.parsed[file]
		for _, job := range inFileOrder(w) {
			if job.ID.Value == SetupJob || chosen(w) {
				jobs = append(jobs, r.job(pullRequest(), w, job, file, 0)...)
			}
		}
	}
	if r.steps > maxSteps {
		r.problems = append(r.problems, fmt.Sprintf("The workflows have more than %d steps with their matrices, so the later ones give no gates.", maxSteps))
	}
	return jobs, r.problems
}

// load parses a file once. The parser also objects to keys that are newer than it, so only a file with no jobs fails.
func (r *reader) load(file, source string) *actionlint.Workflow {
	if w, ok := r.parsed[file]; ok {
		return w
	}
	w, err := parse(source)
	if err != nil {
		r.problems = append(r.problems, fmt.Sprintf("%s gives no gates, since it cannot be read: %v. Correct it.", file, err))
	}
	r.parsed[file] = w
	return w
}

func parse(source string) (*actionlint.Workflow, error) {
	if len(source) > maxSize {
		return nil, fmt.Errorf("it is larger than %d KiB", maxSize>>10)
	}
	// Decoding refuses aliases that expand without bound, which the workflow parser would follow.
	var document any
	if err := yaml.Unmarshal([]byte(source), &document); err != nil || document == nil {
		return nil, err
	}
	w, problems := actionlint.Parse([]byte(source))
	if (w == nil || len(w.Jobs) == 0) && len(problems) > 0 {
		return nil, fmt.Errorf("line %d: %s", problems[0].Line, problems[0].Message)
	}
	return w, nil
}

func inFileOrder(w *actionlint.Workflow) []*actionlint.Job {
	jobs := slices.DeleteFunc(slices.Collect(maps.Values(w.Jobs)), func(j *actionlint.Job) bool { return j == nil || j.ID == nil })
	slices.SortFunc(jobs, func(a, b *actionlint.Job) int {
		return cmp.Or(cmp.Compare(a.ID.Pos.Line, b.ID.Pos.Line), cmp.Compare(a.ID.Pos.Col, b.ID.Pos.Col))
	})
	return jobs
}

// runsOnMainBranch picks the workflows that say what must pass when none runs on a pull request.
func runsOnMainBranch(w *actionlint.Workflow) bool {
	return slices.ContainsFunc(w.On, func(e actionlint.Event) bool {
		hook, ok := e.(*actionlint.WebhookEvent)
		return ok && hook.EventName() == "push" && hook.Branches != nil &&
			slices.ContainsFunc(hook.Branches.Values, func(s *actionlint.String) bool { return s.Value == "main" || s.Value == "master" })
	})
}

// runsOnPullRequests also counts a workflow that runs on a push to any branch, whose checks a pull request shows too.
func runsOnPullRequests(w *actionlint.Workflow) bool {
	has := func(values []*actionlint.String, wanted ...string) bool {
		return slices.ContainsFunc(values, func(s *actionlint.String) bool { return slices.Contains(wanted, s.Value) })
	}
	return slices.ContainsFunc(w.On, func(e actionlint.Event) bool {
		hook, ok := e.(*actionlint.WebhookEvent)
		switch {
		case !ok:
			return false
		case hook.EventName() == "pull_request":
			return len(hook.Types) == 0 || has(hook.Types, "opened", "synchronize", "ready_for_review")
		case hook.EventName() != "push":
			return hook.EventName() == "merge_group"
		case hook.Branches != nil:
			return has(hook.Branches.Values, "**", "*")
		}
		return hook.Tags == nil || hook.BranchesIgnore != nil
	})
}
