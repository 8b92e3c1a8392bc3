package fakehub

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Comment is a comment on an issue, or in a pull request's conversation.
type Comment struct {
	ID        int64
	Number    int
	Author    string
	Body      string
	Edits     int
	Reactions []Reaction
	CreatedAt time.Time
	UpdatedAt time.Time
	edit      lastEdit
}

// lastEdit is who last changed a text, and when. It is zero if nobody has.
type lastEdit struct {
	by string
	at time.Time
}

// Reaction is one actor's emoji on a comment.
type Reaction struct {
	ID      int64
	Actor   string
	Content string // "+1", "eyes" and so on
	At      time.Time
}

// Comment adds a comment to an issue or pull request, and returns its id.
func (r *Repo) Comment(actor string, number int, body string) int64 {
	defer r.lock()()
	return r.addComment(actor, must(r.issue(number)), body).ID
}

// EditComment replaces the body of anyone's comment.
func (r *Repo) EditComment(actor string, id int64, body string) {
	defer r.lock()()
	r.editComment(actor, must(r.comment(id)), body)
}

// DeleteComment deletes anyone's comment.
func (r *Repo) DeleteComment(actor string, id int64) {
	defer r.lock()()
	r.removeComment(actor, must(r.comment(id)))
}

// Comments returns the comments on an issue or pull request, oldest first.
func (r *Repo) Comments(number int) []Comment {
	defer r.lock()()
	return mapped(r.commentsOn(number), func(cm *Comment) Comment {
		out := *cm
		out.Reactions = slices.Clone(cm.Reactions)
		return out
	})
}

// Reactions returns the contents of the reactions to a comment.
func (r *Repo) Reactions(commentID int64) []string {
	defer r.lock()()
	return mapped(must(r.comment(commentID)).Reactions, func(re Reaction) string { return re.Content })
}

func (r *Repo) comment(id int64) (*Comment, error) {
	return find(r.comments, func(cm *Comment) bool { return cm.ID == id })
}

func (r *Repo) commentsOn(number int) []*Comment {
	return filter(r.comments, func(cm *Comment) bool { return cm.Number == number })
}

func (r *Repo) addComment(actor string, is *issue, body string) *Comment {
	now := r.hub.now()
	cm := &Comment{ID: r.hub.nextID(), Number: is.Number, Author: actor, Body: body, CreatedAt: now, UpdatedAt: now}
	r.comments = append(r.comments, cm)
	is.comments++
	r.emitComment(actor, cm, payload{Action: "created"})
	return cm
}

func (r *Repo) editComment(actor string, cm *Comment, body string) {
	changes := &changesJSON{Body: &fromJSON{cm.Body}}
	cm.Body, cm.UpdatedAt = body, r.hub.now()
	cm.Edits++
	cm.edit = lastEdit{actor, cm.UpdatedAt}
	r.emitComment(actor, cm, payload{Action: "edited", Changes: changes})
}

func (r *Repo) removeComment(actor string, cm *Comment) {
	r.comments = slices.DeleteFunc(r.comments, func(other *Comment) bool { return other == cm })
	r.issues[cm.Number-1].comments--
	r.emitComment(actor, cm, payload{Action: "deleted"})
}

func (r *Repo) emitComment(actor string, cm *Comment, p payload) {
	is := r.issues[cm.Number-1]
	is.UpdatedAt = r.hub.now()
	p.Issue, p.Comment = new(r.issueJSON(is)), r.commentJSON(cm)
	r.emit(actor, "issue_comment", p)
}

type commentJSON struct {
	ID          int64     `json:"id"`
	NodeID      string    `json:"node_id"`
	Body        string    `json:"body"`
	User        userJSON  `json:"user"`
	Association string    `json:"author_association"`
	App         *appJSON  `json:"performed_via_github_app"`
	HTMLURL     string    `json:"html_url"`
	IssueURL    string    `json:"issue_url"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

func (r *Repo) commentJSON(cm *Comment) commentJSON {
	out := commentJSON{
		ID: cm.ID, NodeID: nodeID("IC", r.id, int64(cm.Number), cm.ID), Body: cm.Body, User: r.hub.userJSON(cm.Author), Association: r.association(cm.Author),
		HTMLURL:  fmt.Sprintf("%s#issuecomment-%d", r.issueURL(r.issues[cm.Number-1]), cm.ID),
		IssueURL: r.numberURL("issues", cm.Number), CreatedAt: cm.CreatedAt, UpdatedAt: cm.UpdatedAt,
	}
	if app := r.hub.app.Load(); out.User.Login == app.Login {
		out.App = new(r.hub.appJSON(app))
	}
	return out
}

func onComment(handle func(*call, *Comment) (any, error)) handler {
	return func(c *call) (any, error) {
		cm, err := c.repo.comment(c.id("comment_id"))
		if err != nil {
			return nil, err
		}
		return handle(c, cm)
	}
}

func (c *call) commentsSince(all []*Comment) ([]*Comment, error) {
	since, err := c.since()
	return filter(all, func(cm *Comment) bool { return !cm.UpdatedAt.Before(since) }), err
}

func listIssueComments(c *call, is *issue) (any, error) {
	found, err := c.commentsSince(c.repo.commentsOn(is.Number))
	return page(c, found, c.repo.commentJSON), err
}

func listRepoComments(c *call) (any, error) {
	found, err := c.commentsSince(c.repo.comments)
	if c.query("sort") != "" { // Without it, GitHub ignores the direction.
		order(c, found, func(cm *Comment) time.Time { return cm.UpdatedAt }, "desc")
	}
	return page(c, found, c.repo.commentJSON), err
}

func checkCommentBody(resource, body string) error {
	if strings.TrimSpace(body) == "" {
		return invalid(resource, "body", "Body cannot be blank")
	}
	return checkLength(resource, "body", body, maxBody)
}

func (c *call) commentBody() (string, error) {
	var in struct{ Body string }
	if err := c.decode(&in); err != nil {
		return "", err
	}
	return in.Body, checkCommentBody("IssueComment", in.Body)
}

func createComment(c *call, is *issue) (any, error) {
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	return c.repo.commentJSON(c.repo.addComment(c.grant.login, is, body)), nil
}

func getComment(c *call, cm *Comment) (any, error) { return c.repo.commentJSON(cm), nil }

func updateComment(c *call, cm *Comment) (any, error) {
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	c.repo.editComment(c.grant.login, cm, body)
	return c.repo.commentJSON(cm), nil
}

func deleteComment(c *call, cm *Comment) (any, error) {
	c.repo.removeComment(c.grant.login, cm)
	return nil, nil
}

type reactionJSON struct {
	ID        int64     `json:"id"`
	User      userJSON  `json:"user"`
	Content   string    `json:"content"`
	CreatedAt time.Time `json:"created_at"`
}

func (h *Hub) reactionJSON(re Reaction) reactionJSON {
	return reactionJSON{re.ID, h.userJSON(re.Actor), re.Content, re.At}
}

func listReactions(c *call, cm *Comment) (any, error) {
	found := filter(cm.Reactions, func(re Reaction) bool { return c.wants("content", re.Content) })
	return page(c, found, c.hub.reactionJSON), nil
}

func createReaction(c *call, cm *Comment) (any, error) { return c.react(&cm.Reactions) }

func (c *call) react(reactions *[]Reaction) (any, error) {
	var in struct{ Content string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}, in.Content) {
		return nil, invalid("Reaction", "content", "")
	}
	for _, re := range *reactions {
		if re.Actor == c.grant.login && re.Content == in.Content {
			c.status = http.StatusOK
			return c.hub.reactionJSON(re), nil
		}
	}
	re := Reaction{c.hub.nextID(), c.grant.login, in.Content, c.hub.now()}
	*reactions = append(*reactions, re)
	return c.hub.reactionJSON(re), nil
}
