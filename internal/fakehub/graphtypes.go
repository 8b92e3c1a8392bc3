package fakehub

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/graph-gophers/graphql-go"
)

// The GraphQL library finds the exported fields and methods here by the names in schema.graphql.

type dateTime struct{ time.Time }

func (dateTime) ImplementsGraphQLType(name string) bool { return name == "DateTime" }

func (*dateTime) UnmarshalGraphQL(any) error { return errors.New("no argument takes a DateTime") }

type graphNode struct {
	ID    graphql.ID
	repo  *graphRepo
	issue *graphIssue
	pull  *graphPull
	post  *graphPost
}

func (n *graphNode) ToRepository() (*graphRepo, bool)  { return n.repo, n.repo != nil }
func (n *graphNode) ToIssue() (*graphIssue, bool)      { return n.issue, n.issue != nil }
func (n *graphNode) ToPullRequest() (*graphPull, bool) { return n.pull, n.pull != nil }

type graphActor struct{ login string }

// Login has no "[bot]" in GraphQL, so only __typename tells an App from a person of the same name.
func (a *graphActor) Login() string               { return strings.TrimSuffix(a.login, "[bot]") }
func (a *graphActor) ToUser() (*graphActor, bool) { return a, !isBot(a.login) }
func (a *graphActor) ToBot() (*graphActor, bool)  { return a, isBot(a.login) }

func (h *Hub) graphActor(login string) *graphActor {
	if !h.userExists(login) {
		return nil
	}
	login, _ = h.account(login)
	return &graphActor{login}
}

type graphRepo struct {
	repo  *Repo
	grant *grant
	held  Permissions
}

type byNumber struct{ Number int32 }

func (g *graphRepo) ID() graphql.ID { return graphql.ID(nodeID("R", g.repo.id)) }

func (g *graphRepo) DatabaseID() *int32 { return new(int32(g.repo.id)) } //nolint:gosec // Repositories count up from 100,001.

func (g *graphRepo) Issue(args byNumber) (*graphIssue, error) {
	r := g.repo
	defer r.lock()()
	if !g.held.allow("issues", "read") {
		return nil, g.grant.forbidden()
	}
	is, err := r.issue(int(args.Number))
	if err != nil || is.pull != nil {
		return nil, unresolved(fmt.Sprintf("an Issue with the number of %d", args.Number))
	}
	out := &graphIssue{
		ID: graphql.ID(r.issueNodeID(is)), Number: args.Number, Title: is.Title, Body: is.Body,
		Author: r.hub.graphActor(is.Author), CreatedAt: dateTime{is.CreatedAt},
	}
	if len(is.revisions) > 1 {
		for _, rev := range slices.Backward(is.revisions) {
			out.edits = append(out.edits, &graphEdit{dateTime{rev.at}, r.hub.graphActor(rev.editor), &rev.body})
		}
		out.Editor, out.LastEditedAt = out.edits[0].Editor, &out.edits[0].EditedAt
	}
	return out, nil
}

func (g *graphRepo) PullRequest(args byNumber) (*graphPull, error) {
	defer g.repo.lock()()
	if !g.held.allow("pull_requests", "read") {
		return nil, g.grant.forbidden()
	}
	is, err := g.repo.pull(int(args.Number))
	if err != nil {
		return nil, unresolved(fmt.Sprintf("a PullRequest with the number of %d", args.Number))
	}
	return g.repo.graphPull(is, args.Number), nil
}

type graphPull struct {
	ID           graphql.ID
	Number       int32
	Title, Body  string
	IsDraft      bool
	Editor       *graphActor
	LastEditedAt *dateTime
	repo         *Repo
	issue        *issue
}

func (r *Repo) graphPull(is *issue, number int32) *graphPull {
	out := &graphPull{ID: graphql.ID(r.issueNodeID(is)), Number: number, Title: is.Title, Body: is.Body, IsDraft: is.pull.draft, repo: r, issue: is}
	if n := len(is.revisions); n > 1 {
		out.Editor, out.LastEditedAt = r.hub.graphActor(is.revisions[n-1].editor), &dateTime{is.revisions[n-1].at}
	}
	return out
}

type graphIssue struct {
	ID             graphql.ID
	Number         int32
	Title, Body    string
	Author, Editor *graphActor
	CreatedAt      dateTime
	LastEditedAt   *dateTime
	edits          []*graphEdit // newest first, and the original last; none if it was never edited
}

type graphEdit struct {
	EditedAt dateTime
	Editor   *graphActor
	Diff     *string // despite its name, the whole body
}

type graphEdits struct {
	TotalCount int32
	Nodes      *[]*graphEdit
}

func (is *graphIssue) UserContentEdits(args struct{ First, Last *int32 }) (*graphEdits, error) {
	nodes := is.edits
	switch {
	case args.First != nil && *args.First >= 0:
		nodes = nodes[:min(int(*args.First), len(nodes))]
	case args.Last != nil && *args.Last >= 0:
		nodes = nodes[max(0, len(nodes)-int(*args.Last)):]
	default:
		return nil, refuse(http.StatusBadRequest, "You must provide a `first` or `last` value to properly paginate the `userContentEdits` connection.")
	}
	return &graphEdits{int32(len(is.edits)), &nodes}, nil //nolint:gosec // At most 100 are kept.
}
