package fakehub

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// CheckRun is a check run, the App's own or one from CI.
type CheckRun struct {
	ID          int64
	App         string // its slug
	Name        string
	HeadSHA     string
	Status      string
	Conclusion  string
	Title       string
	Summary     string
	Text        string
	DetailsURL  string
	ExternalID  string
	Annotations []Annotation // as on GitHub, each update adds to them
	Actions     []Action
}

// Annotation is a check run's note on some lines.
type Annotation struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Level     string `json:"annotation_level"`
	Title     string `json:"title"`
	Message   string `json:"message"`
}

// Action is a check run's button.
type Action struct {
	Label       string `json:"label"`
	Description string `json:"description"`
	Identifier  string `json:"identifier"`
}

type checkRun struct {
	CheckRun
	app         *App
	suiteID     int64
	branch      string
	startedAt   time.Time
	completedAt time.Time
	ci          CI // what it was made from, if it is not the App's own
}

// CheckRuns returns the check runs on a commit, or all of them if sha is empty, oldest first.
func (r *Repo) CheckRuns(sha string) []CheckRun {
	defer r.lock()()
	found := filter(r.checks, func(run *checkRun) bool { return sha == "" || run.HeadSHA == sha })
	return mapped(found, func(run *checkRun) CheckRun {
		out := run.CheckRun
		out.Annotations, out.Actions = slices.Clone(run.Annotations), slices.Clone(run.Actions)
		return out
	})
}

// PressButton presses one of a check run's buttons. It is an error if the run has no such button.
func (r *Repo) PressButton(actor string, checkRunID int64, identifier string) error {
	defer r.lock()()
	run := must(r.checkRun(checkRunID))
	if !slices.ContainsFunc(run.Actions, func(a Action) bool { return a.Identifier == identifier }) {
		return fmt.Errorf("pressing %q: check run %s has no such button", identifier, run.Name)
	}
	r.emitCheckRun(actor, run, payload{Action: "requested_action", RequestedAction: &identifierJSON{identifier}})
	return nil
}

// Rerun presses GitHub's own "Re-run" on one of the App's check runs.
func (r *Repo) Rerun(actor string, checkRunID int64) {
	defer r.lock()()
	r.emitCheckRun(actor, must(r.checkRun(checkRunID)), payload{Action: "rerequested"})
}

func (r *Repo) checkRun(id int64) (*checkRun, error) {
	return find(r.checks, func(run *checkRun) bool { return run.ID == id })
}

// addCheckRun stores a run. An App has one suite for each commit, except Actions, which has one for each workflow run.
func (r *Repo) addCheckRun(actor string, run *checkRun) {
	run.ID, run.App, run.suiteID, run.startedAt = r.hub.nextID(), run.app.Slug, r.hub.nextID(), r.hub.now()
	for _, other := range r.checks {
		if other.HeadSHA == run.HeadSHA && other.App == run.App && !run.isJob() {
			run.suiteID = other.suiteID
		}
	}
	for _, p := range r.pushes {
		if p.New == run.HeadSHA && strings.HasPrefix(p.Ref, heads) {
			run.branch = p.Ref[len(heads):]
		}
	}
	r.checks = append(r.checks, run)
	r.settle(actor, run, "created")
}

// settle sends the given events, and `completed` if the run has only now ended.
func (r *Repo) settle(actor string, run *checkRun, actions ...string) {
	if run.Status != "completed" {
		run.completedAt = time.Time{}
	} else if run.completedAt.IsZero() {
		run.completedAt, actions = r.hub.now(), append(actions, "completed")
	}
	for _, action := range actions {
		r.emitCheckRun(actor, run, payload{Action: action})
	}
}

func (r *Repo) emitCheckRun(actor string, run *checkRun, p payload) {
	p.CheckRun = &hookCheckRunJSON{r.checkRunJSON(run), r.checkSuiteJSON(run)}
	if run.Status == "waiting" { // A job is announced as queued, before it starts to wait.
		p.CheckRun.Status, p.CheckRun.Suite.Status = "queued", "queued"
	}
	r.emit(actor, "check_run", p)
}

type idJSON struct {
	ID int64 `json:"id"`
}

type checkRunJSON struct {
	ID          int64      `json:"id"`
	Name        string     `json:"name"`
	HeadSHA     string     `json:"head_sha"`
	Status      string     `json:"status"`
	Conclusion  *string    `json:"conclusion"`
	ExternalID  string     `json:"external_id"`
	HTMLURL     string     `json:"html_url"`
	DetailsURL  string     `json:"details_url"`
	StartedAt   time.Time  `json:"started_at"`
	CompletedAt *time.Time `json:"completed_at"`
	Output      struct {
		Title       *string `json:"title"`
		Summary     *string `json:"summary"`
		Text        *string `json:"text"`
		Annotations int     `json:"annotations_count"`
	} `json:"output"`
	App        appJSON         `json:"app"`
	Suite      idJSON          `json:"check_suite"`
	Pulls      []pullBriefJSON `json:"pull_requests"`
	Deployment *deploymentJSON `json:"deployment,omitempty"`
}

type deploymentJSON struct {
	ID          int64  `json:"id"`
	Task        string `json:"task"`
	Environment string `json:"environment"`
}

// hookCheckRunJSON has the whole suite where the API has only its id.
type hookCheckRunJSON struct {
	checkRunJSON
	Suite checkSuiteJSON `json:"check_suite"`
}

type checkSuiteJSON struct {
	ID         int64           `json:"id"`
	HeadSHA    string          `json:"head_sha"`
	HeadBranch *string         `json:"head_branch"`
	Status     string          `json:"status"`
	Conclusion *string         `json:"conclusion"`
	App        appJSON         `json:"app"`
	Pulls      []pullBriefJSON `json:"pull_requests"`
}

type pullBriefJSON struct {
	ID     int64           `json:"id"`
	Number int             `json:"number"`
	Head   branchBriefJSON `json:"head"`
	Base   branchBriefJSON `json:"base"`
}

type branchBriefJSON struct {
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
	Repo idJSON `json:"repo"`
}

// pullsOf lists the open pull requests from a run's branch. GitHub leaves out those from forks.
func (r *Repo) pullsOf(run *checkRun) []pullBriefJSON {
	found := filter(r.pulls(), func(is *issue) bool {
		return is.Open && is.pull.fork == "" && (is.pull.head == run.branch || is.pull.headSHA == run.HeadSHA)
	})
	return mapped(found, func(is *issue) pullBriefJSON {
		p, repo := is.pull, idJSON{r.id}
		return pullBriefJSON{is.id, is.Number, branchBriefJSON{p.head, p.headSHA, repo}, branchBriefJSON{p.base, p.baseSHA, repo}}
	})
}

func (r *Repo) checkRunJSON(run *checkRun) checkRunJSON {
	out := checkRunJSON{
		ID: run.ID, Name: run.Name, HeadSHA: run.HeadSHA, Status: run.Status, Conclusion: orNull(run.Conclusion),
		ExternalID: run.ExternalID, HTMLURL: r.checkRunURL(run), DetailsURL: run.DetailsURL,
		StartedAt: run.startedAt, CompletedAt: orNull(run.completedAt),
		App: r.hub.appJSON(run.app), Suite: idJSON{run.suiteID}, Pulls: r.pullsOf(run),
	}
	o := &out.Output
	o.Title, o.Summary, o.Text, o.Annotations = orNull(run.Title), orNull(run.Summary), orNull(run.Text), len(run.Annotations)
	if run.isJob() {
		out.DetailsURL = out.HTMLURL
	}
	if run.ci.Environment != "" {
		out.Deployment = &deploymentJSON{run.ID, "deploy", run.ci.Environment}
	}
	return out
}

func (r *Repo) checkRunURL(run *checkRun) string {
	if run.isJob() {
		return fmt.Sprintf("%s/actions/runs/%d/job/%d", r.htmlURL(), run.workflowRunID(), run.ID)
	}
	return fmt.Sprintf("%s/runs/%d", r.htmlURL(), run.ID)
}

func (r *Repo) checkSuiteJSON(run *checkRun) checkSuiteJSON {
	status, conclusion := run.workflowState()
	return checkSuiteJSON{
		ID: run.suiteID, HeadSHA: run.HeadSHA, HeadBranch: orNull(run.branch), Status: status,
		Conclusion: orNull(conclusion), App: r.hub.appJSON(run.app), Pulls: r.pullsOf(run),
	}
}
