package app

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/cut"
)

const (
	actionsApp      = "github-actions"
	maxSummaryBytes = 8000
)

// CIFailure is a check that failed on a commit.
type CIFailure struct {
	ID                 int64
	Name, URL, Summary string
	// Actions reports whether it is a GitHub Actions job, whose log JobLog returns.
	Actions  bool
	Workflow WorkflowOutcome
}

// Hosting services report deployments as ordinary checks, so only their names give them away.
var (
	deploymentName    = regexp.MustCompile(`(?i)^(deploy|deployment)([ :/(]|$)|^deploy-(to-)?(preview|staging|prod)|^(vercel|netlify)\b|^pages.build.(and.)?deployment`)
	deploymentSenders = []string{"vercel", "netlify", "github-pages", "cloudflare-workers-and-pages", "render"}
)

// CIFailures lists the checks whose latest result on a commit is a failure, by name. It leaves out the App's own
// check and deployments. Commit statuses count where the App may read them.
func (r *Repo) CIFailures(ctx context.Context, sha string) ([]CIFailure, error) {
	ci, err := r.CI(ctx, sha)
	return ci.Failures, err
}

// CI is what the repository's checks say of a commit.
type CI struct {
	// Failures are as CIFailures lists them.
	Failures []CIFailure
	// Results has the result of every check, by name, the App's own and deployments too. Of several, it has the worst.
	Results map[string]CheckResult
	// StatusesHidden is set when the App may not read commit statuses.
	StatusesHidden bool
}

// CheckResult is where a check stands. A greater one is worse.
type CheckResult int

// The results of a check. One that has not reported has the zero value.
const (
	CheckSkipped CheckResult = iota + 1
	CheckPassed
	CheckRunning
	// CheckNotPassed covers a failure, a cancellation and a wait for approval.
	CheckNotPassed
)

func resultOf(conclusion string) CheckResult {
	switch conclusion {
	case "skipped":
		return CheckSkipped
	case "success", "neutral":
		return CheckPassed
	case "", "pending":
		return CheckRunning
	}
	return CheckNotPassed
}

// CI reads the latest result of each check run and commit status on a commit.
func (r *Repo) CI(ctx context.Context, sha string) (CI, error) {
	ci := CI{Results: map[string]CheckResult{}}
	if err := r.addCheckRuns(ctx, &ci, sha); err != nil {
		return CI{}, fmt.Errorf("listing the check runs on %s: %w", sha, err)
	}
	if err := r.addStatuses(ctx, &ci, sha); err != nil {
		return CI{}, fmt.Errorf("listing the statuses of %s: %w", sha, err)
	}
	slices.SortFunc(ci.Failures, func(a, b CIFailure) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return ci, nil
}

func (w wireCheckRun) failed() bool { return w.Conclusion == "failure" || w.Conclusion == "timed_out" }

func (w wireCheckRun) deploys() bool {
	return w.Deployment != nil || deploymentName.MatchString(w.Name) || slices.Contains(deploymentSenders, w.App.Slug)
}

func (r *Repo) latestCheckRuns(ctx context.Context, sha string) ([]wireCheckRun, error) {
	runs, _, err := listIfAvailable[wireCheckRun](ctx, r, "checks", "commits/"+url.PathEscape(sha)+"/check-runs", url.Values{"filter": {"latest"}})
	return runs, err
}

func (r *Repo) addCheckRuns(ctx context.Context, ci *CI, sha string) error {
	runs, err := r.latestCheckRuns(ctx, sha)
	if err != nil {
		return err
	}
	fails := func(w wireCheckRun) bool { return w.failed() && !w.isOwn(r.app.cfg.AppID) && !w.deploys() }
	var workflows map[int64]wireWorkflowRun
	if slices.ContainsFunc(runs, func(w wireCheckRun) bool {
		return resultOf(w.Conclusion) == CheckNotPassed && !w.isOwn(r.app.cfg.AppID)
	}) {
		if workflows, err = r.workflowsBySuite(ctx, sha); err != nil {
			return err
		}
	}
	// A workflow that ran twice has two suites, and two workflows may each have a job of the same name.
	type check struct {
		app, workflow int64
		name          string
	}
	latest := map[check]wireCheckRun{}
	for _, run := range runs {
		if key := (check{run.App.ID, workflows[run.Suite.ID].WorkflowID, run.Name}); run.ID >= latest[key].ID {
			latest[key] = run
		}
	}
	for _, w := range latest {
		ci.Results[w.Name] = max(ci.Results[w.Name], resultOf(w.Conclusion))
		if workflow := workflows[w.Suite.ID]; fails(w) && !strings.HasPrefix(workflow.Event, "deployment") {
			summary := strings.TrimSpace(w.Output.Title + "\n" + w.Output.Summary + "\n" + w.Output.Text)
			ci.Failures = append(ci.Failures, CIFailure{
				ID: w.ID, Name: w.Name, URL: cmp.Or(w.HTMLURL, w.DetailsURL), Actions: w.App.Slug == actionsApp,
				Summary: cut.Start(r.app.cfg.Redactor.String(summary), maxSummaryBytes), Workflow: workflow.outcome(),
			})
		}
	}
	return nil
}

// WorkflowOutcome is what became of the workflow that a failed job belongs to.
type WorkflowOutcome string

// The outcomes of a workflow. It has none when it failed with the job, or is not known.
const (
	WorkflowRunning WorkflowOutcome = "running"
	// WorkflowPassed means that the job is allowed to fail.
	WorkflowPassed    WorkflowOutcome = "passed"
	WorkflowCancelled WorkflowOutcome = "cancelled"
)

type wireWorkflowRun struct {
	SuiteID    int64  `json:"check_suite_id"`
	WorkflowID int64  `json:"workflow_id"`
	Event      string `json:"event"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
}

// outcome does not count a wait for someone's approval as running, since that may never end.
func (w wireWorkflowRun) outcome() WorkflowOutcome {
	switch {
	case slices.Contains([]string{"in_progress", "queued", "pending", "requested"}, w.Status):
		return WorkflowRunning
	case w.Conclusion == "success":
		return WorkflowPassed
	case w.Conclusion == "cancelled" || w.Conclusion == "startup_failure":
		return WorkflowCancelled
	}
	return ""
}

func (r *Repo) workflowsBySuite(ctx context.Context, sha string) (map[int64]wireWorkflowRun, error) {
	runs, _, err := listIfAvailable[wireWorkflowRun](ctx, r, "actions", "actions/runs", url.Values{"head_sha": {sha}})
	bySuite := make(map[int64]wireWorkflowRun, len(runs))
	for _, run := range runs {
		// A run that another has replaced stands or falls with that one.
		if i := slices.IndexFunc(runs, func(w wireWorkflowRun) bool {
			return w.WorkflowID == run.WorkflowID && w.SuiteID > run.SuiteID && w.outcome() == WorkflowRunning
		}); i >= 0 {
			run.Status = runs[i].Status
		}
		bySuite[run.SuiteID] = run
	}
	delete(bySuite, 0)
	return bySuite, err
}

type wireStatus struct {
	ID          int64  `json:"id"`
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

func (r *Repo) addStatuses(ctx context.Context, ci *CI, sha string) error {
	// The combined status holds the latest of each context. "error" is CI's own fault, or a cancellation.
	latest, available, err := listIfAvailable[wireStatus](ctx, r, "statuses", "commits/"+url.PathEscape(sha)+"/status", nil)
	ci.StatusesHidden = !available
	for _, w := range latest {
		ci.Results[w.Context] = max(ci.Results[w.Context], resultOf(w.State))
		if w.State == "failure" && !deploymentName.MatchString(w.Context) {
			summary := cut.Start(r.app.cfg.Redactor.String(w.Description), maxSummaryBytes)
			ci.Failures = append(ci.Failures, CIFailure{ID: w.ID, Name: w.Context, URL: w.TargetURL, Summary: summary})
		}
	}
	return err
}

// FailureNotes returns the messages of a check run's annotations of the level "failure". For a job that has no log,
// they are all that says why.
func (r *Repo) FailureNotes(ctx context.Context, checkRun int64) ([]string, error) {
	all, _, err := listIfAvailable[wireAnnotation](ctx, r, "checks", fmt.Sprintf("check-runs/%d/annotations", checkRun), nil)
	return convert(all, func(w wireAnnotation) bool { return w.Level == "failure" }, func(w wireAnnotation) string {
		return cut.Start(r.app.cfg.Redactor.String(w.Message), maxSummaryBytes)
	}), doing(err, "reading the annotations of check run %d", checkRun)
}
