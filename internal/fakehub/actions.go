package fakehub

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/mux"
)

// CI is the result of one job. For Actions, it is a workflow run that has only that job.
type CI struct {
	SHA        string
	Name       string // "test" if empty
	Conclusion string // "failure", "success", "cancelled", "action_required" and so on; empty: not finished
	Status     string // of an unfinished job: "in_progress" if empty, "queued" or "waiting"
	Summary    string
	Log        string
	// App is the slug of another service that reports the check run, which then has no workflow run and no log.
	App string
	// Event is what started the workflow: "pull_request" if empty.
	Event string
	// Environment makes the job a deployment.
	Environment string
	// Workflow is the conclusion of the job's workflow run where that differs from the job's, as "success" does with
	// continue-on-error. "in_progress" leaves the run unfinished.
	Workflow string
	// Annotations are where Actions says that a runner was lost.
	Annotations []Annotation
}

const actionsSlug = "github-actions"

// RunCI reports a job on a commit, and returns the id of its check run, which is also the job's. A later job of the
// same name is a re-run, and hides this one from the list of the latest.
func (r *Repo) RunCI(ci CI) int64 {
	defer r.lock()()
	slug := cmp.Or(ci.App, actionsSlug)
	run := &checkRun{
		CheckRun: CheckRun{
			Name: cmp.Or(ci.Name, "test"), HeadSHA: ci.SHA, Summary: ci.Summary,
			Status: cmp.Or(ci.Status, "in_progress"), Conclusion: ci.Conclusion, Annotations: slices.Clone(ci.Annotations),
		},
		app: &App{ID: userID(slug), Slug: slug, Name: slug, Login: slug + "[bot]", Owner: "admin", Permissions: Permissions{}, Events: []string{}},
		ci:  ci,
	}
	if ci.Conclusion != "" {
		run.Status = "completed"
	}
	// The sender of a CI event is whoever pushed the commit, which may be the App itself.
	actor := "admin"
	for _, p := range r.pushes {
		if p.New == ci.SHA {
			actor = p.Actor
		}
	}
	r.addCheckRun(actor, run)
	if status, _ := run.workflowState(); status == "completed" {
		r.emit(actor, "check_suite", payload{Action: "completed", CheckSuite: new(r.checkSuiteJSON(run))})
		if run.isJob() {
			r.emit(actor, "workflow_run", payload{Action: "completed", WorkflowRun: new(r.workflowRunJSON(run))})
		}
	}
	return run.ID
}

func (run *checkRun) isJob() bool { return run.app.Slug == actionsSlug }

// workflowState returns the status and the conclusion of the run's workflow and suite.
func (run *checkRun) workflowState() (status, conclusion string) {
	if run.ci.Workflow == "in_progress" {
		return run.ci.Workflow, ""
	}
	return run.Status, cmp.Or(run.ci.Workflow, run.Conclusion)
}

// workflowRunID differs from the job's id and the suite's, so that a client that confuses them finds nothing.
func (run *checkRun) workflowRunID() int64 { return run.ID + 1<<40 }

func (run *checkRun) event() string { return cmp.Or(run.ci.Event, "pull_request") }

type workflowRunJSON struct {
	ID         int64           `json:"id"`
	Name       string          `json:"name"`
	WorkflowID int64           `json:"workflow_id"`
	SuiteID    int64           `json:"check_suite_id"`
	Attempt    int             `json:"run_attempt"`
	Event      string          `json:"event"`
	HeadSHA    string          `json:"head_sha"`
	HeadBranch *string         `json:"head_branch"`
	Status     string          `json:"status"`
	Conclusion *string         `json:"conclusion"`
	HTMLURL    string          `json:"html_url"`
	Pulls      []pullBriefJSON `json:"pull_requests"`
	HeadRepo   repoNameJSON    `json:"head_repository"`
	CreatedAt  time.Time       `json:"created_at"`
}

func (r *Repo) workflowRunJSON(run *checkRun) workflowRunJSON {
	status, conclusion := run.workflowState()
	return workflowRunJSON{
		ID: run.workflowRunID(), Name: run.Name, WorkflowID: userID(run.Name), SuiteID: run.suiteID, Attempt: 1, Event: run.event(),
		HeadSHA: run.HeadSHA, HeadBranch: orNull(run.branch), Status: status, Conclusion: orNull(conclusion),
		HTMLURL: fmt.Sprintf("%s/actions/runs/%d", r.htmlURL(), run.workflowRunID()),
		Pulls:   r.pullsOf(run), HeadRepo: r.nameJSON(), CreatedAt: run.startedAt,
	}
}

type jobJSON struct {
	ID         int64   `json:"id"`
	RunID      int64   `json:"run_id"`
	Name       string  `json:"name"`
	HeadSHA    string  `json:"head_sha"`
	Status     string  `json:"status"`
	Conclusion *string `json:"conclusion"`
	HTMLURL    string  `json:"html_url"`
}

func (r *Repo) jobJSON(run *checkRun) jobJSON {
	return jobJSON{run.ID, run.workflowRunID(), run.Name, run.HeadSHA, run.Status, orNull(run.Conclusion), r.checkRunURL(run)}
}

// onJob finds the job that the path names, by its own id or its workflow run's.
func onJob(handle func(*call, *checkRun) (any, error)) handler {
	return func(c *call) (any, error) {
		jobID, runID := c.id("job_id"), c.id("run_id")
		run, err := find(c.repo.checks, func(run *checkRun) bool {
			return run.isJob() && (run.ID == jobID || run.workflowRunID() == runID)
		})
		if err != nil {
			return nil, err
		}
		return handle(c, run)
	}
}

func listWorkflowRuns(c *call) (any, error) {
	found := filter(c.repo.checks, func(run *checkRun) bool {
		status, conclusion := run.workflowState()
		return run.isJob() && c.wants("head_sha", run.HeadSHA) && c.wants("branch", run.branch) && c.wants("event", run.event()) &&
			c.wants("check_suite_id", strconv.FormatInt(run.suiteID, 10)) &&
			(c.wants("status", status) || c.wants("status", conclusion))
	})
	slices.Reverse(found)
	return struct {
		Total int               `json:"total_count"`
		Runs  []workflowRunJSON `json:"workflow_runs"`
	}{len(found), page(c, found, c.repo.workflowRunJSON)}, nil
}

func getWorkflowRun(c *call, run *checkRun) (any, error) { return c.repo.workflowRunJSON(run), nil }

func getJob(c *call, run *checkRun) (any, error) { return c.repo.jobJSON(run), nil }

func listJobs(c *call, run *checkRun) (any, error) {
	return struct {
		Total int       `json:"total_count"`
		Jobs  []jobJSON `json:"jobs"`
	}{1, page(c, []*checkRun{run}, c.repo.jobJSON)}, nil
}

type logLink struct {
	text    string
	written time.Time
	expires time.Time
}

func redirectToLog(c *call, run *checkRun) (any, error) {
	h, key := c.hub, rand.Text()
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.logLinks, func(_ string, link logLink) bool { return time.Now().After(link.expires) })
	h.logLinks[key] = logLink{run.ci.Log, run.startedAt, time.Now().Add(time.Minute)}
	c.header.Set("Location", h.blobURL+"/job-logs/"+key)
	return nil, nil
}

// serveLog refuses a request that carries a token, which on GitHub would have gone to another company's host.
func (h *Hub) serveLog(w http.ResponseWriter, req *http.Request) {
	h.mu.Lock()
	link := h.logLinks[mux.Vars(req)["key"]]
	h.mu.Unlock()
	if time.Now().After(link.expires) || req.Header.Get("Authorization") != "" {
		http.Error(w, "Server failed to authenticate the request.", http.StatusForbidden)
		return
	}
	// As Actions writes it: a byte order mark, and the time before each line.
	var log strings.Builder
	log.WriteString("\uFEFF")
	stamp := link.written.Format("2006-01-02T15:04:05.0000000Z ")
	for line := range strings.Lines(link.text) {
		log.WriteString(stamp)
		log.WriteString(line)
	}
	w.Header().Set("Content-Type", "text/plain")
	http.ServeContent(w, req, "", link.written, strings.NewReader(log.String()))
}
