package fakehub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/graph-gophers/graphql-go"
)

// wideInt is a database id. GitHub declares it as Int, and sends more than 32 bits all the same.
type wideInt int64

func (wideInt) ImplementsGraphQLType(name string) bool { return name == "Int" }

func (*wideInt) UnmarshalGraphQL(any) error { return errors.New("no argument takes a database id") }

// graphPost is an IssueComment, a PullRequestReview or a PullRequestReviewComment.
type graphPost struct {
	ID             graphql.ID
	DatabaseID     *wideInt
	Body           string
	Author, Editor *graphActor
	LastEditedAt   *dateTime
	kind           string
	reactions      *[]Reaction
}

func (n *graphNode) postOf(kind string) (*graphPost, bool) {
	return n.post, n.post != nil && n.post.kind == kind
}

func (n *graphNode) ToIssueComment() (*graphPost, bool)             { return n.postOf("IC") }
func (n *graphNode) ToPullRequestReview() (*graphPost, bool)        { return n.postOf("PRR") }
func (n *graphNode) ToPullRequestReviewComment() (*graphPost, bool) { return n.postOf("PRRC") }

// databaseID reads the end of a post's or a thread's node id.
func databaseID(id graphql.ID) int64 {
	n, _ := strconv.ParseInt(string(id[strings.LastIndexByte(string(id), '_')+1:]), 10, 64) // zero names nothing
	return n
}

// graphPost finds a post by its node id. The caller holds the lock.
func (r *Repo) graphPost(kind string, number int, id graphql.ID) (*graphPost, error) {
	n := databaseID(id)
	post := func(author, body string, edit lastEdit, reactions *[]Reaction) (*graphPost, error) {
		out := &graphPost{ID: id, DatabaseID: new(wideInt(n)), Body: body, Author: r.hub.graphActor(author), kind: kind, reactions: reactions}
		if edit.by != "" {
			out.Editor, out.LastEditedAt = r.hub.graphActor(edit.by), &dateTime{edit.at}
		}
		return out, nil
	}
	if cm, err := r.comment(n); err == nil && kind == "IC" {
		return post(cm.Author, cm.Body, cm.edit, &cm.Reactions)
	}
	if is, err := r.pull(number); err == nil {
		if cm, err := is.pull.reviewComment(n); err == nil && kind == "PRRC" {
			return post(cm.Author, cm.Body, cm.edit, &cm.Reactions)
		}
		if rv, err := find(is.pull.reviews, func(rv *Review) bool { return rv.ID == n }); err == nil && kind == "PRR" {
			return post(rv.Author, rv.Body, rv.edit, &rv.Reactions)
		}
	}
	return nil, unknownNode(id)
}

func (root *graphRoot) Nodes(ctx context.Context, args struct{ IDs []graphql.ID }) (nodes []*graphNode, err error) {
	if len(args.IDs) > 100 {
		return nil, refuse(http.StatusBadRequest, fmt.Sprintf("You may not provide more than 100 node ids; you provided %d.", len(args.IDs)))
	}
	for _, id := range args.IDs {
		node, err := root.Node(ctx, struct{ ID graphql.ID }{id})
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

type mutationPayload struct {
	ClientMutationID *string
	Thread           *graphThread
}

func (*graphRoot) AddReaction(ctx context.Context, args struct {
	Input struct {
		SubjectID graphql.ID
		Content   string
	}
}) (*mutationPayload, error) {
	kind, view, number := locate(ctx, args.Input.SubjectID)
	if view == nil {
		return nil, unknownNode(args.Input.SubjectID)
	}
	r := view.repo
	defer r.lock()()
	post, err := r.graphPost(kind, int(number), args.Input.SubjectID)
	if err != nil {
		return nil, err
	}
	if !view.held.allow("pull_requests", "write") {
		return nil, view.grant.forbidden()
	}
	re := Reaction{r.hub.nextID(), view.grant.login, strings.ToLower(args.Input.Content), r.hub.now()}
	if !slices.ContainsFunc(*post.reactions, func(old Reaction) bool { return old.Actor == re.Actor && old.Content == re.Content }) {
		*post.reactions = append(*post.reactions, re)
	}
	return &mutationPayload{}, nil
}

type graphThread struct {
	ID                     graphql.ID
	IsResolved, IsOutdated bool
	Path                   string
	posts                  []*graphPost
}

// graphThread describes the thread that starts with a comment. The caller holds the lock.
func (r *Repo) graphThread(is *issue, first *ReviewComment) *graphThread {
	id := func(kind string, cm *ReviewComment) graphql.ID {
		return graphql.ID(nodeID(kind, r.id, int64(is.Number), cm.ID))
	}
	return &graphThread{
		ID: id("PRRT", first), IsResolved: first.Resolved, IsOutdated: r.placeJSON(is.pull, first).Line == nil, Path: first.Path,
		posts: mapped(is.pull.thread(first), func(cm *ReviewComment) *graphPost { return must(r.graphPost("PRRC", is.Number, id("PRRC", cm))) }),
	}
}

type pageArgs struct {
	First *int32
	After *string
}

type connection[T any] struct {
	Nodes    *[]T
	PageInfo struct {
		HasNextPage bool
		EndCursor   *string
	}
}

func paginate[T any](items []T, args pageArgs) (*connection[T], error) {
	if args.First == nil || *args.First < 0 || *args.First > 100 {
		return nil, refuse(http.StatusBadRequest, "You must provide a `first` value of at most 100 to properly paginate the connection.")
	}
	from := 0
	if args.After != nil {
		from, _ = strconv.Atoi(*args.After) // any other cursor starts over
	}
	from = min(max(from, 0), len(items))
	to := min(from+int(*args.First), len(items))
	out := &connection[T]{Nodes: new(items[from:to])}
	out.PageInfo.HasNextPage, out.PageInfo.EndCursor = to < len(items), new(strconv.Itoa(to))
	return out, nil
}

func (t *graphThread) Comments(args pageArgs) (*connection[*graphPost], error) {
	return paginate(t.posts, args)
}

func (p *graphPull) ReviewThreads(args pageArgs) (*connection[*graphThread], error) {
	defer p.repo.lock()()
	firsts := filter(p.issue.pull.reviewComments, func(cm *ReviewComment) bool { return cm.InReplyTo == 0 })
	return paginate(mapped(firsts, func(cm *ReviewComment) *graphThread { return p.repo.graphThread(p.issue, cm) }), args)
}

func (*graphRoot) ResolveReviewThread(ctx context.Context, args struct{ Input struct{ ThreadID graphql.ID } }) (*mutationPayload, error) {
	id := args.Input.ThreadID
	kind, view, number := locate(ctx, id)
	if view == nil || kind != "PRRT" {
		return nil, unknownNode(id)
	}
	r := view.repo
	defer r.lock()()
	is, err := r.pull(int(number))
	if err != nil {
		return nil, unknownNode(id)
	}
	first, err := is.pull.reviewComment(databaseID(id))
	switch {
	case err != nil:
		return nil, unknownNode(id)
	case !view.held.allow("pull_requests", "write") || !view.held.allow("contents", "write"):
		return nil, view.grant.forbidden()
	case r.settings.Archived:
		return nil, errArchived
	}
	r.setResolved(view.grant.login, is, first, true)
	return &mutationPayload{Thread: r.graphThread(is, first)}, nil
}
