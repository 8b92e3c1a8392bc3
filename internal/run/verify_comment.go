package run

import (
	"context"
	"encoding/json"
	"strings"

	"ralph/app"
	"ralph/internal/text/redact"
)

// verifyMarker opens the one comment that holds a pull request's evidence. The next line holds its verifyJob.
const (
	verifyMarker   = "<!-- ralph:verify -->"
	jobOpen        = "<!-- ralph:job "
	jobClose       = " -->"
	verifyJobStart = verifyMarker + "\n" + jobOpen
)

// verifyJobVersion is the format of verifyJob that this release writes.
const verifyJobVersion = 1

// verifyJob is what has been asked for on a pull request. It is kept in the comment, since verifying pushes nothing.
type verifyJob struct {
	Version int    `json:"version"`
	Head    string `json:"head"`
	// Base is the branch that the pull request is to be merged into, whose rules apply.
	Base   string `json:"base"`
	Review bool   `json:"review,omitempty"`
	// Asked is the id of the last `/ralph verify` that has had its effect.
	Asked int64 `json:"asked,omitempty"`
	// Tries counts the workers that have started on it.
	Tries int  `json:"tries,omitempty"`
	Done  bool `json:"done,omitempty"`
}

// sameRequest reports whether nothing has superseded a job.
func (j verifyJob) sameRequest(other verifyJob) bool {
	return j.Head == other.Head && j.Base == other.Base && j.Review == other.Review
}

// isFor reports whether a job is about a pull request as it now is.
func (j verifyJob) isFor(pull app.Pull) bool { return j.Head == pull.HeadSHA && j.Base == pull.BaseRef }

// movedTo returns the job for a pull request's present head and base. A review that no worker has begun is still owed.
func (j verifyJob) movedTo(pull app.Pull) verifyJob {
	return verifyJob{Head: pull.HeadSHA, Base: pull.BaseRef, Review: j.Review && !j.Done && j.Tries == 0, Asked: j.Asked}
}

// verifyComment is Ralph's comment on one pull request. Use it with the pull request's lock held.
type verifyComment struct {
	hub      *app.Repo
	self     app.Identity
	redactor *redact.Redactor
	pull     int
	// id is zero while there is no comment, and job is then the zero one.
	id   int64
	job  verifyJob
	text string
}

func (c *verifyComment) read(ctx context.Context) error {
	comments, err := c.hub.Comments(ctx, c.pull)
	c.id, c.job = 0, verifyJob{}
	for _, comment := range comments {
		rest, ours := strings.CutPrefix(strings.ReplaceAll(comment.Body, "\r\n", "\n"), verifyJobStart)
		if !ours || !c.self.Is(comment.Author.Login) {
			continue
		}
		encoded, text, _ := strings.Cut(rest, jobClose)
		if c.id, c.text = comment.ID, strings.TrimSpace(text); json.Unmarshal([]byte(encoded), &c.job) != nil || c.job.Version != verifyJobVersion {
			// Someone has edited it, so it waits for the next request.
			c.job = verifyJob{Done: true}
		}
		break
	}
	return err
}

func (c *verifyComment) write(ctx context.Context, job verifyJob, markdown string) error {
	job.Version = verifyJobVersion
	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	c.job, c.text = job, markdown
	body := verifyJobStart + string(encoded) + jobClose + "\n\n" + c.redactor.String(markdown)
	if c.id != 0 {
		return c.hub.EditComment(ctx, c.id, body)
	}
	made, err := c.hub.CreateComment(ctx, c.pull, verifyMarker, body)
	c.id = made.ID
	return err
}
