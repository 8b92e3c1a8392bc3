package fakehub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The states of a review.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Commented        = "COMMENTED"
)

// Review is a submitted review of a pull request.
type Review struct {
	ID        int64
	Author    string
	State     string
	Body      string
	SHA       string // the head that it was of
	At        time.Time
	Reactions []Reaction
	edit      lastEdit
}

// ReviewComment is a comment on lines, or with no Line on a file. When making one, set only Path, StartLine, Line and Body.
type ReviewComment struct {
	Path      string
	StartLine int // zero for a single line
	Line      int
	Body      string
	ID        int64
	ReviewID  int64
	InReplyTo int64 // the first comment of its thread, if it is a reply
	Author    string
	SHA       string
	At        time.Time
	Reactions []Reaction
	Resolved  bool // on the first comment of a thread
	edit      lastEdit
	place     *place
}

// Review submits a review with any comments on lines, and returns its id.
func (r *Repo) Review(actor string, number int, state, body string, comments ...ReviewComment) int64 {
	defer r.lock()()
	return r.review(actor, must(r.pull(number)), state, body, comments...).ID
}

// Reply answers in the thread of a comment on a line, and returns the reply's id.
func (r *Repo) Reply(actor string, number int, commentID int64, body string) int64 {
	defer r.lock()()
	return must(r.reply(actor, must(r.pull(number)), commentID, body)).ID
}

// Reviews returns a pull request's reviews, oldest first. As on GitHub, each reply comes in an empty one.
func (r *Repo) Reviews(number int) []Review {
	defer r.lock()()
	return mapped(must(r.pull(number)).pull.reviews, func(rv *Review) Review { return *rv })
}

// ReviewComments returns a pull request's comments on lines, oldest first.
func (r *Repo) ReviewComments(number int) []ReviewComment {
	defer r.lock()()
	return mapped(must(r.pull(number)).pull.reviewComments, func(cm *ReviewComment) ReviewComment { return *cm })
}

func (r *Repo) review(actor string, is *issue, state, body string, comments ...ReviewComment) *Review {
	p := is.pull
	is.UpdatedAt = r.hub.now()
	rv := &Review{ID: r.hub.nextID(), Author: actor, State: strings.ToUpper(state), Body: body, SHA: p.headSHA, At: is.UpdatedAt}
	p.reviews = append(p.reviews, rv)
	p.reviewers = slices.DeleteFunc(p.reviewers, func(login string) bool { return login == actor })
	pull, sent := r.pullJSON(is), r.reviewJSON(is, rv)
	sent.State, sent.Body = strings.ToLower(state), orNull(body) // Webhooks differ from the API in both.
	r.emit(actor, "pull_request_review", payload{Action: "submitted", Pull: pull, Review: &sent})
	for _, cm := range comments {
		cm.ID, cm.ReviewID, cm.Author, cm.SHA, cm.At = r.hub.nextID(), rv.ID, actor, rv.SHA, rv.At
		if cm.InReplyTo == 0 {
			cm.place = r.newPlace(p, &cm)
		}
		p.reviewComments = append(p.reviewComments, &cm)
		r.emit(actor, "pull_request_review_comment", payload{Action: "created", Pull: pull, Comment: r.reviewCommentJSON(is, &cm)})
	}
	return rv
}

func (r *Repo) reply(actor string, is *issue, commentID int64, body string) (*ReviewComment, error) {
	p := is.pull
	parent, err := find(p.reviewComments, func(cm *ReviewComment) bool { return cm.ID == commentID })
	if err != nil {
		return nil, err
	}
	r.review(actor, is, Commented, "", ReviewComment{
		Path: parent.Path, StartLine: parent.StartLine, Line: parent.Line, place: parent.place, Body: body, InReplyTo: cmp.Or(parent.InReplyTo, parent.ID),
	})
	return p.reviewComments[len(p.reviewComments)-1], nil
}

type reviewJSON struct {
	ID          int64     `json:"id"`
	NodeID      string    `json:"node_id"`
	User        userJSON  `json:"user"`
	Association string    `json:"author_association"`
	State       string    `json:"state"`
	Body        *string   `json:"body"`
	CommitID    string    `json:"commit_id"`
	HTMLURL     string    `json:"html_url"`
	SubmittedAt time.Time `json:"submitted_at"`
}

func (r *Repo) reviewJSON(is *issue, rv *Review) reviewJSON {
	return reviewJSON{
		ID: rv.ID, NodeID: nodeID("PRR", r.id, int64(is.Number), rv.ID), User: r.hub.userJSON(rv.Author), Association: r.association(rv.Author), State: rv.State, Body: &rv.Body,
		CommitID: rv.SHA, HTMLURL: fmt.Sprintf("%s#pullrequestreview-%d", r.issueURL(is), rv.ID), SubmittedAt: rv.At,
	}
}

type reviewCommentJSON struct {
	ID          int64    `json:"id"`
	ReviewID    int64    `json:"pull_request_review_id"`
	InReplyTo   int64    `json:"in_reply_to_id,omitempty"`
	User        userJSON `json:"user"`
	Association string   `json:"author_association"`
	Path        string   `json:"path"`
	NodeID      string   `json:"node_id"`
	placeJSON
	Body      string    `json:"body"`
	CommitID  string    `json:"commit_id"`
	HTMLURL   string    `json:"html_url"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (r *Repo) reviewCommentJSON(is *issue, cm *ReviewComment) reviewCommentJSON {
	return reviewCommentJSON{
		ID: cm.ID, ReviewID: cm.ReviewID, InReplyTo: cm.InReplyTo, User: r.hub.userJSON(cm.Author), Association: r.association(cm.Author),
		NodeID: nodeID("PRRC", r.id, int64(is.Number), cm.ID), Path: cm.Path, placeJSON: r.placeJSON(is.pull, cm), Body: cm.Body, CommitID: cm.SHA,
		HTMLURL: fmt.Sprintf("%s#discussion_r%d", r.issueURL(is), cm.ID), CreatedAt: cm.At, UpdatedAt: cmp.Or(cm.edit.at, cm.At),
	}
}

func listReviews(c *call, is *issue) (any, error) {
	return page(c, is.pull.reviews, func(rv *Review) reviewJSON { return c.repo.reviewJSON(is, rv) }), nil
}

func listReviewComments(c *call, is *issue) (any, error) {
	since, err := c.since()
	found := filter(is.pull.reviewComments, func(cm *ReviewComment) bool { return !cm.At.Before(since) })
	if c.query("sort") != "" {
		order(c, found, func(cm *ReviewComment) time.Time { return cm.At }, "asc")
	}
	return page(c, found, func(cm *ReviewComment) reviewCommentJSON { return c.repo.reviewCommentJSON(is, cm) }), err
}

func listCommentsOfReview(c *call, is *issue) (any, error) {
	rv, err := find(is.pull.reviews, func(rv *Review) bool { return rv.ID == c.id("review_id") })
	if err != nil {
		return nil, err
	}
	found := filter(is.pull.reviewComments, func(cm *ReviewComment) bool { return cm.ReviewID == rv.ID })
	return page(c, found, func(cm *ReviewComment) reviewCommentJSON { return c.repo.reviewCommentJSON(is, cm) }), nil
}

// createReply serves both ways of answering in a thread. Only people can start one here.
func createReviewComment(c *call, is *issue) (any, error) {
	var in struct {
		Body      string
		InReplyTo int64  `json:"in_reply_to"`
		Commit    string `json:"commit_id"`
		Path      string
		Line      int
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if err := checkCommentBody("PullRequestReviewComment", in.Body); err != nil {
		return nil, err
	}
	if c.id("comment_id") == 0 && in.InReplyTo == 0 {
		if in.Commit != is.pull.headSHA || in.Line < 1 || in.Line > len(c.repo.fileLines(in.Commit, in.Path)) {
			return nil, invalid("PullRequestReviewComment", "line", "could not be resolved")
		}
		c.repo.review(c.grant.login, is, "COMMENTED", "", ReviewComment{Path: in.Path, Line: in.Line, Body: in.Body})
		return c.repo.reviewCommentJSON(is, is.pull.reviewComments[len(is.pull.reviewComments)-1]), nil
	}
	cm, err := c.repo.reply(c.grant.login, is, cmp.Or(c.id("comment_id"), in.InReplyTo), in.Body)
	switch {
	case err == nil:
		return c.repo.reviewCommentJSON(is, cm), nil
	case c.id("comment_id") == 0:
		return nil, invalid("PullRequestReviewComment", "in_reply_to", "")
	}
	return nil, err
}
