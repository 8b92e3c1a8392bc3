package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	Actions bool
}

// Hosting services report deployments as ordinary checks, so only their names give them away.
var (
	deploymentName    = regexp.MustCompile(`(?i)^(deploy|deployment)([ :/(]|$)|^deploy-(to-)?(preview|staging|prod)|^(vercel|netlify)\b|^pages.build.(and.)?deployment`)
	deploymentSenders = []string{"vercel", "netlify", "github-pages", "cloudflare-workers-and-pages", "render"}
)

// CIFailures lists the checks whose latest result on a commit is a failure, by name. It leaves out the App's own
// check and deployments. Commit statuses count where the App may read them.
func (r *Repo) CIFailures(ctx context.Context, sha string) ([]CIFailure, error) {
	failures, err := r.failedCheckRuns(ctx, sha)
	if err != nil {
		return nil, fmt.Errorf("listing the check runs on %s: %w", sha, err)
	}
	statuses, err := r.failedStatuses(ctx, sha)
	if err != nil {
		return nil, fmt.Errorf("listing the statuses of %s: %w", sha, err)
	}
	failures = append(failures, statuses...)
	slices.SortFunc(failures, func(a, b CIFailure) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return failures, nil
}

func (w wireCheckRun) failed() bool { return w.Conclusion == "failure" || w.Conclusion == "timed_out" }

func (w wireCheckRun) deploys() bool {
	return w.Deployment != nil || deploymentName.MatchString(w.Name) || slices.Contains(deploymentSenders, w.App.Slug)
}

func (r *Repo) failedCheckRuns(ctx context.Context, sha string) ([]CIFailure, error) {
	runs, err := list[wireCheckRun](ctx, r, "commits/"+url.PathEscape(sha)+"/check-runs", url.Values{"filter": {"latest"}})
	runs = slices.DeleteFunc(runs, func(w wireCheckRun) bool { return w.isOwn(r.app.cfg.AppID) || w.deploys() })
	if !slices.ContainsFunc(runs, wireCheckRun.failed) {
		return nil, optional(err)
	}
	workflows, err := r.workflowsBySuite(ctx, sha)
	if err != nil {
		return nil, err
	}
	// A workflow that ran twice has two suites, and two workflows may each have a job of the same name.
	type check struct {
		app, workflow int64
		name          string
	}
	latest := map[check]wireCheckRun{}
	for _, run := range runs {
		workflow := workflows[run.Suite.ID]
		key := check{run.App.ID, workflow.WorkflowID, run.Name}
		if run.ID >= latest[key].ID && !strings.HasPrefix(workflow.Event, "deployment") {
			latest[key] = run
		}
	}
	return convert(slices.Collect(maps.Values(latest)), wireCheckRun.failed, func(w wireCheckRun) CIFailure {
		summary := strings.TrimSpace(w.Output.Title + "\n" + w.Output.Summary + "\n" + w.Output.Text)
		return CIFailure{
			ID: w.ID, Name: w.Name, URL: cmp.Or(w.HTMLURL, w.DetailsURL), Actions: w.App.Slug == actionsApp,
			Summary: cut.Start(r.app.cfg.Redactor.String(summary), maxSummaryBytes),
		}
	}), nil
}

type wireWorkflowRun struct {
	SuiteID    int64  `json:"check_suite_id"`
	WorkflowID int64  `json:"workflow_id"`
	Event      string `json:"event"`
}

func (r *Repo) workflowsBySuite(ctx context.Context, sha string) (map[int64]wireWorkflowRun, error) {
	runs, err := list[wireWorkflowRun](ctx, r, "actions/runs", url.Values{"head_sha": {sha}})
	bySuite := make(map[int64]wireWorkflowRun, len(runs))
	for _, run := range runs {
		bySuite[run.SuiteID] = run
	}
	delete(bySuite, 0)
	return bySuite, optional(err)
}

type wireStatus struct {
	ID          int64  `json:"id"`
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

func (r *Repo) failedStatuses(ctx context.Context, sha string) ([]CIFailure, error) {
	// The combined status holds the latest of each context. "error" is CI's own fault, or a cancellation.
	latest, err := list[wireStatus](ctx, r, "commits/"+url.PathEscape(sha)+"/status", nil)
	return convert(latest, func(w wireStatus) bool {
		return w.State == "failure" && !deploymentName.MatchString(w.Context)
	}, func(w wireStatus) CIFailure {
		summary := cut.Start(r.app.cfg.Redactor.String(w.Description), maxSummaryBytes)
		return CIFailure{ID: w.ID, Name: w.Context, URL: w.TargetURL, Summary: summary}
	}), optional(err)
}
