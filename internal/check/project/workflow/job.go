package workflow

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"
	"golang.org/x/mod/semver"
)

// job returns the runs of a job that are worth repeating: those on one system, with one choice of tool versions.
func (r *reader) job(outer contexts, w *actionlint.Workflow, job *actionlint.Job, file string, depth int) []Job {
	if job.Environment != nil || !outer.allows(job.If) {
		return nil
	}
	combinations := outer.combinations(job.Strategy)
	if len(combinations) == 0 {
		combinations = []combination{nil}
	}
	var runs []run
	for _, values := range combinations {
		c := maps.Clone(outer)
		// A matrix that another job computes has no values here.
		c["matrix"] = value{fields: values, partial: values == nil}
		if !c.isSet(job.ContinueOnError) && r.steps <= maxSteps {
			runs = append(runs, newRun(r.variant(c, w, job, file, depth)))
		}
	}
	if len(runs) == 0 {
		return nil
	}
	best := slices.MinFunc(runs, betterRun)
	many := slices.ContainsFunc(runs, func(other run) bool { return !slices.Equal(other.versions, best.versions) })
	var jobs []Job
	for _, candidate := range runs {
		if candidate.system == best.system && slices.Equal(candidate.versions, best.versions) {
			for _, j := range candidate.jobs {
				j.ManyVersions = j.ManyVersions || many
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

func (r *reader) variant(c contexts, w *actionlint.Workflow, job *actionlint.Job, file string, depth int) []Job {
	j := Job{File: file, ID: job.ID.Value, Setup: job.ID.Value == SetupJob, System: c.system(job.RunsOn)}
	if j.Name = cmp.Or(c.expand(job.Name), j.ID); !Known(j.Name) {
		j.Name = ""
	}
	if job.WorkflowCall != nil {
		return r.called(c, j, job.WorkflowCall, depth)
	}
	for _, id := range job.Needs {
		j.Needs = append(j.Needs, id.Value)
	}
	if job.Container != nil {
		j.Container = c.expand(job.Container.Image)
	}
	if job.Services != nil {
		j.Services = slices.Sorted(maps.Keys(job.Services.Value))
	}
	if j.System != "" {
		c["runner"] = partial(map[string]value{"os": text(j.System)})
	}
	shared := Step{Env: c.environment(c.environment(nil, w.Env), job.Env), Timeout: minutes(job.TimeoutMinutes)}
	shared.SharedSecrets = secretsIn(shared.Env)
	for _, defaults := range []*actionlint.Defaults{w.Defaults, job.Defaults} {
		if defaults != nil && defaults.Run != nil {
			shared.Shell, shared.Dir = cmp.Or(c.expand(defaults.Run.Shell), shared.Shell), cmp.Or(c.expand(defaults.Run.WorkingDirectory), shared.Dir)
		}
	}
	j.Steps = r.expandSteps(c, job.Steps, shared, depth)
	return []Job{j}
}

// called returns the jobs of the reusable workflow that a job calls. One in another repository becomes a single step.
func (r *reader) called(c contexts, caller Job, call *actionlint.WorkflowCall, depth int) (jobs []Job) {
	with := map[string]string{}
	for name, input := range call.Inputs {
		with[name] = c.expand(input.Value)
	}
	uses := c.expand(call.Uses)
	file, local := localPath(uses)
	if !local {
		caller.Steps = []Step{actionStep(Step{}, uses, with)}
		return []Job{caller}
	}
	w := r.load(file, r.tree.Text(file))
	if w == nil || depth == maxNesting {
		return nil
	}
	defaults := map[string]string{}
	if event, ok := w.FindWorkflowCallEvent(); ok {
		for _, input := range event.Inputs {
			defaults[input.ID] = c.expand(input.Default)
		}
	}
	inner := pullRequest()
	inner["inputs"] = table(defaults, with)
	for _, job := range inFileOrder(w) {
		for _, j := range r.job(inner, w, job, file, depth+1) {
			j.Name = caller.Name
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (c contexts) system(runner *actionlint.Runner) string {
	if runner == nil {
		return ""
	}
	var labels string
	for _, label := range append(slices.Clip(runner.Labels), runner.LabelsExpr) {
		if label != nil {
			v := c.resolve(label.Value)
			for _, part := range append(v.items, v) {
				labels += " " + strings.ToLower(part.text)
			}
		}
	}
	switch {
	case strings.Contains(labels, "windows"):
		return "Windows"
	case strings.Contains(labels, "macos"):
		return "macOS"
	}
	return ""
}

// run is the jobs that one combination of a matrix starts.
type run struct {
	jobs   []Job
	system string
	// versions are those that its container and its actions are asked for.
	versions []string
	steps    int
}

func newRun(jobs []Job) run {
	r := run{jobs: jobs}
	for i, job := range jobs {
		if i == 0 || job.System == "" {
			r.system = job.System
		}
		if _, tag, ok := strings.Cut(job.Container, ":"); ok {
			r.versions = append(r.versions, tag)
		}
		for _, step := range job.Steps {
			for _, input := range slices.Sorted(maps.Keys(step.With)) {
				if strings.HasSuffix(input, "version") || input == "toolchain" {
					r.versions = append(r.versions, step.With[input])
				}
			}
			if step.Run != "" {
				r.steps++
			}
		}
	}
	return r
}

var (
	releasedVersion = regexp.MustCompile(`^[v^~]?(\d+(?:\.\d+){0,2})(?:\.[x*])*$`)
	stableVersion   = regexp.MustCompile(`^(?:stable|lts/\*)$`)
)

// Newest orders versions: "stable" first, then releases from the newest, then previews and other implementations.
func Newest(a, b string) int {
	key := func(version string) string {
		if stableVersion.MatchString(version) {
			return "v999999"
		}
		if match := releasedVersion.FindStringSubmatch(version); match != nil {
			return "v" + match[1]
		}
		return ""
	}
	return semver.Compare(key(b), key(a))
}

// betterRun prefers Linux, then released versions, then the run with the most steps, then the newest versions.
func betterRun(a, b run) int {
	previews := func(r run) (n int) {
		for _, version := range r.versions {
			if version != "" && Newest(version, "") == 0 {
				n++
			}
		}
		return n
	}
	return cmp.Or(cmp.Compare(a.system, b.system), cmp.Compare(previews(a), previews(b)), cmp.Compare(b.steps, a.steps),
		slices.CompareFunc(a.versions, b.versions, Newest))
}
