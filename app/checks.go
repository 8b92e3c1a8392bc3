package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-github/v62/github"

	"ralph/internal/text/cut"
)

const (
	checkName = "Ralph"
	// VerifyCheck is the name of the check run on a pull request that the App did not make.
	VerifyCheck = "Ralph verify"
	// RetryAction identifies the Retry button in a requested_action event.
	RetryAction = "retry"

	annotationsPerRequest = 50
	maxAnnotations        = 500
)

// Check is the App's check run on one commit.
type Check struct {
	HeadSHA, Title, Summary string
	// Conclusion is empty while the work is in progress.
	Conclusion string
	DetailsURL string
	// Annotations are only ever added: GitHub cannot take one back. Those past the first 500 are left out.
	Annotations []Annotation
	// Retry shows a Retry button.
	Retry bool
	// First says that the commit has no check run of the App's yet, which saves looking for one.
	First bool
	// Name is empty, or VerifyCheck.
	Name string
}

func (c Check) name() string { return cmp.Or(c.Name, checkName) }

// Annotation is a remark on one line of a file.
type Annotation struct {
	Path string
	Line int
	// Level is notice, warning or failure.
	Level, Title, Message string
}

type wireAnnotation struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Level     string `json:"annotation_level"`
	Title     string `json:"title,omitempty"`
	Message   string `json:"message"`
}

func (w wireAnnotation) key() string {
	return fmt.Sprintf("%s:%d:%s", w.Path, w.StartLine, strings.Join(strings.Fields(w.Message), " "))
}

type wireCheckRun struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	Conclusion string `json:"conclusion"`
	HTMLURL    string `json:"html_url"`
	DetailsURL string `json:"details_url"`
	ExternalID string `json:"external_id,omitempty"`
	App        struct {
		ID   int64  `json:"id"`
		Slug string `json:"slug"`
	} `json:"app"`
	Suite struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
	Output struct {
		Title       string `json:"title"`
		Summary     string `json:"summary"`
		Text        string `json:"text"`
		Annotations *int   `json:"annotations_count"`
	} `json:"output"`
	Deployment *struct{} `json:"deployment,omitempty"`
}

func (w wireCheckRun) isOwn(appID int64) bool {
	return (w.Name == checkName || w.Name == VerifyCheck) && (w.App.ID == 0 || w.App.ID == appID)
}

// checkRunBody is not go-github's, which cannot send the empty list that takes a button away.
type checkRunBody struct {
	Name       string                  `json:"name"`
	HeadSHA    string                  `json:"head_sha,omitempty"`
	Status     string                  `json:"status"`
	Conclusion string                  `json:"conclusion,omitempty"`
	DetailsURL string                  `json:"details_url,omitempty"`
	ExternalID string                  `json:"external_id"`
	Actions    []github.CheckRunAction `json:"actions"`
	Output     struct {
		Title       string           `json:"title"`
		Summary     string           `json:"summary"`
		Annotations []wireAnnotation `json:"annotations,omitempty"`
	} `json:"output"`
}

// PublishCheck creates the App's check run on a commit, or updates the one that is there if it differs.
// Where the server or the installation has no check runs, it does nothing.
func (r *Repo) PublishCheck(ctx context.Context, c Check) error {
	if r.lacks("checks") {
		return nil
	}
	return optional(r.WriteCheck(ctx, c))
}

// WriteCheck is PublishCheck for a caller that wants to know of a refusal.
func (r *Repo) WriteCheck(ctx context.Context, c Check) error {
	// Every try starts from what GitHub has, so a repeat adds only what is missing.
	err := repeat(ctx, func() error {
		defer func() { c.First = false }()
		return r.publishCheck(ctx, c)
	})
	return doing(err, "publishing the check run on %s", c.HeadSHA)
}

// findCheck returns the App's newest check run on c's commit, or the zero one.
func (r *Repo) findCheck(ctx context.Context, c Check) (run wireCheckRun, err error) {
	if c.First {
		return run, nil
	}
	runs, err := list[wireCheckRun](ctx, r, "commits/"+url.PathEscape(c.HeadSHA)+"/check-runs", url.Values{"check_name": {c.name()}})
	for _, other := range runs {
		if other.isOwn(r.app.cfg.AppID) && other.Name == c.name() && other.ID > run.ID {
			run = other
		}
	}
	return run, err
}

func (r *Repo) publishCheck(ctx context.Context, c Check) error {
	run, err := r.findCheck(ctx, c)
	if err != nil {
		return final(err)
	}
	digest := c.digest()
	if run.ExternalID == digest && run.Conclusion == c.Conclusion {
		return nil
	}
	pending, err := r.missingAnnotations(ctx, run, c.annotations())
	if err != nil {
		return final(err)
	}
	for first := true; first || len(pending) > 0; first = false {
		body, n := c.body(), min(len(pending), annotationsPerRequest)
		body.ExternalID = "incomplete"
		if body.Output.Annotations, pending = pending[:n], pending[n:]; len(pending) == 0 {
			body.ExternalID = digest
		}
		req := call{method: http.MethodPatch, path: fmt.Sprintf("check-runs/%d", run.ID), body: &body, once: true}
		if run.ID == 0 {
			req.method, req.path, body.HeadSHA = http.MethodPost, "check-runs", c.HeadSHA
		}
		if err := r.write(ctx, req, &run); err != nil {
			return err
		}
	}
	return nil
}

// missingAnnotations returns those of wanted that run does not have yet.
func (r *Repo) missingAnnotations(ctx context.Context, run wireCheckRun, wanted []wireAnnotation) ([]wireAnnotation, error) {
	count := run.Output.Annotations
	if run.ID == 0 || len(wanted) == 0 || (count != nil && *count == 0) {
		return wanted, nil
	}
	present, err := list[wireAnnotation](ctx, r, fmt.Sprintf("check-runs/%d/annotations", run.ID), nil)
	if unavailable(err) && count != nil {
		return wanted[min(*count, len(wanted)):], nil
	}
	have := make(map[string]bool, len(present))
	for _, a := range present {
		have[a.key()] = true
	}
	return slices.DeleteFunc(wanted, func(a wireAnnotation) bool { return have[a.key()] }), optional(err)
}

// digest identifies all that the check run shows. It is kept as the run's external id, since GitHub does not list a
// run's buttons.
func (c Check) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v %#v", c.body(), c.annotations())))
}

func (c Check) body() checkRunBody {
	body := checkRunBody{
		Name: c.name(), Status: "in_progress", Conclusion: c.Conclusion, DetailsURL: c.DetailsURL,
		Actions: []github.CheckRunAction{},
	}
	if c.Conclusion != "" {
		body.Status = "completed"
	}
	if c.Retry {
		body.Actions = append(body.Actions, github.CheckRunAction{
			Label: "Retry", Description: "Give blocked stories fresh attempts", Identifier: RetryAction,
		})
	}
	body.Output.Title = cmp.Or(fitTitle(c.Title), checkName)
	body.Output.Summary = cmp.Or(fit(c.Summary, ""), body.Output.Title)
	return body
}

// annotations returns c's in a form that GitHub accepts, since one bad annotation fails the whole request.
func (c Check) annotations() []wireAnnotation {
	usable := func(a Annotation) bool { return a.Path != "" && strings.TrimSpace(a.Message+a.Title) != "" }
	all := convert(c.Annotations, usable, func(a Annotation) wireAnnotation {
		if a.Level != "notice" && a.Level != "failure" {
			a.Level = "warning"
		}
		message := strings.ToValidUTF8(cmp.Or(strings.TrimSpace(a.Message), a.Title), "\uFFFD")
		return wireAnnotation{
			Path: a.Path, StartLine: max(a.Line, 1), EndLine: max(a.Line, 1), Level: a.Level,
			Title: fitTitle(a.Title), Message: cut.Start(message, maxBodyBytes),
		}
	})
	return all[:min(len(all), maxAnnotations)]
}
