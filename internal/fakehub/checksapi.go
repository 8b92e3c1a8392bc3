package fakehub

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

const maxCheckText = 65535

type checkRunInput struct {
	Name       *string
	HeadSHA    string `json:"head_sha"`
	Status     *string
	Conclusion *string
	DetailsURL *string `json:"details_url"`
	ExternalID *string `json:"external_id"`
	Output     *checkOutput
	Actions    *[]Action
}

type checkOutput struct {
	Title, Summary, Text *string
	Annotations          []Annotation
}

var conclusions = []string{"action_required", "cancelled", "failure", "neutral", "success", "skipped", "timed_out"}

// applyTo returns the run as the input changes it, or GitHub's refusal.
func (in checkRunInput) applyTo(run CheckRun) (CheckRun, error) {
	assign(&run.Name, in.Name)
	assign(&run.Status, in.Status)
	assign(&run.DetailsURL, in.DetailsURL)
	assign(&run.ExternalID, in.ExternalID)
	assign(&run.Actions, in.Actions)
	switch {
	case run.Name == "":
		return run, missing("name")
	case !slices.Contains([]string{"queued", "in_progress", "completed"}, run.Status):
		return run, invalid("CheckRun", "status", "")
	case in.Conclusion != nil && !slices.Contains(conclusions, *in.Conclusion):
		return run, invalid("CheckRun", "conclusion", "")
	case in.Conclusion != nil:
		run.Status, run.Conclusion = "completed", *in.Conclusion
	case run.Status != "completed":
		run.Conclusion = ""
	case in.Status != nil:
		return run, missing("conclusion")
	}
	if o := in.Output; o != nil {
		if err := o.check(); err != nil {
			return run, err
		}
		run.Title, run.Summary = *o.Title, *o.Summary
		assign(&run.Text, o.Text)
		run.Annotations = slices.Concat(run.Annotations, o.Annotations)
	}
	return run, checkActions(run.Actions)
}

func tooMany(limit, got int) error {
	return unprocessable(fmt.Sprintf("Invalid request.\n\nNo more than %d items are allowed; %d were supplied.", limit, got))
}

func checkBytes(field, text string, limit int) error {
	if len(text) > limit {
		return invalid("CheckRun", field, fmt.Sprintf("%s exceeds a maximum bytesize of %d", field, limit))
	}
	return nil
}

func (o *checkOutput) check() error {
	switch {
	case o.Title == nil:
		return missing("title")
	case o.Summary == nil:
		return missing("summary")
	case len(o.Annotations) > 50:
		return tooMany(50, len(o.Annotations))
	}
	problems := []error{checkBytes("summary", *o.Summary, maxCheckText)}
	if o.Text != nil {
		problems = append(problems, checkBytes("text", *o.Text, maxCheckText))
	}
	for _, a := range o.Annotations {
		known := slices.Contains([]string{"notice", "warning", "failure"}, a.Level)
		if a.Path == "" || a.Message == "" || a.StartLine < 1 || a.EndLine < a.StartLine || !known {
			return invalid("CheckRun", "annotations", "")
		}
		problems = append(problems, checkBytes("message", a.Message, 64<<10), checkLength("CheckRun", "title", a.Title, 255))
	}
	return errors.Join(problems...)
}

func checkActions(actions []Action) error {
	if len(actions) > 3 {
		return tooMany(3, len(actions))
	}
	var problems []error
	for _, a := range actions {
		if a.Label == "" || a.Description == "" || a.Identifier == "" {
			return invalid("CheckRun", "actions", "")
		}
		problems = append(problems,
			checkLength("CheckRun", "label", a.Label, 20),
			checkLength("CheckRun", "description", a.Description, 40),
			checkLength("CheckRun", "identifier", a.Identifier, 20))
	}
	return errors.Join(problems...)
}

func onCheckRun(handle func(*call, *checkRun) (any, error)) handler {
	return func(c *call) (any, error) {
		run, err := c.repo.checkRun(c.id("check_run_id"))
		if err != nil {
			return nil, err
		}
		return handle(c, run)
	}
}

// commit checks a field that takes a SHA but no ref.
func (c *call) commit(sha string) error {
	if resolved, err := c.repo.resolve(sha); err != nil || resolved == sha {
		return err
	}
	return unprocessable("No commit found for SHA: " + sha)
}

func createCheckRun(c *call) (any, error) {
	var in checkRunInput
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	fields, err := in.applyTo(CheckRun{HeadSHA: in.HeadSHA, Status: "queued"})
	if err := errors.Join(err, c.commit(in.HeadSHA)); err != nil {
		return nil, err
	}
	run := &checkRun{CheckRun: fields, app: c.hub.app.Load()}
	c.repo.addCheckRun(c.grant.login, run)
	return c.repo.checkRunJSON(run), nil
}

func getCheckRun(c *call, run *checkRun) (any, error) { return c.repo.checkRunJSON(run), nil }

func updateCheckRun(c *call, run *checkRun) (any, error) {
	if c.grant.installation == nil || run.app.ID != c.hub.app.Load().ID {
		return nil, refuse(http.StatusForbidden, "Invalid app_id - check run can only be modified by the GitHub App that created it.")
	}
	var in checkRunInput
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	fields, err := in.applyTo(run.CheckRun)
	if err != nil {
		return nil, err
	}
	run.CheckRun = fields
	c.repo.settle(c.grant.login, run)
	return c.repo.checkRunJSON(run), nil
}

func listAnnotations(c *call, run *checkRun) (any, error) {
	return page(c, run.Annotations, func(a Annotation) Annotation { return a }), nil
}

func listCheckRuns(c *call) (any, error) {
	sha, err := c.repo.resolve(c.vars["ref"])
	if err != nil {
		return nil, err
	}
	var found []*checkRun
	seen := map[[2]string]bool{}
	for _, run := range slices.Backward(c.repo.checks) {
		key := [2]string{run.App, run.Name}
		if run.HeadSHA != sha || seen[key] && c.query("filter") != "all" {
			continue
		}
		seen[key] = true
		if c.wants("check_name", run.Name) && c.wants("status", run.Status) && c.wants("app_id", strconv.FormatInt(run.app.ID, 10)) {
			found = append(found, run)
		}
	}
	return struct {
		Total int            `json:"total_count"`
		Runs  []checkRunJSON `json:"check_runs"`
	}{len(found), page(c, found, c.repo.checkRunJSON)}, nil
}
