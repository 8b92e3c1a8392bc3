package fakehub

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/graph-gophers/graphql-go"
)

//go:embed schema.graphql
var schemaText string

var schema = sync.OnceValue(func() *graphql.Schema {
	return graphql.MustParseSchema(schemaText, &graphRoot{}, graphql.UseFieldResolvers())
})

func (h *Hub) graphQLPath() string {
	if h.opts.Enterprise {
		return "/api/graphql"
	}
	return "/graphql"
}

type callKey struct{}

type graphErrorJSON struct {
	Type    string `json:"type,omitempty"`
	Path    []any  `json:"path,omitempty"`
	Message string `json:"message"`
}

var graphErrorTypes = map[int]string{
	http.StatusNotFound: "NOT_FOUND", http.StatusForbidden: "FORBIDDEN", http.StatusUnprocessableEntity: "UNPROCESSABLE",
}

// runGraphQL answers 200 even when the query fails, as GitHub does.
func runGraphQL(c *call) (any, error) {
	var in struct {
		Query, OperationName string
		Variables            map[string]any
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	result := schema().Exec(context.WithValue(c.req.Context(), callKey{}, c), in.Query, in.OperationName, in.Variables)
	out := struct {
		Data   json.RawMessage  `json:"data,omitempty"`
		Errors []graphErrorJSON `json:"errors,omitempty"`
	}{Data: result.Data}
	for _, e := range result.Errors {
		sent := graphErrorJSON{Path: e.Path, Message: e.Message}
		if e.ResolverError != nil {
			sent.Type = graphErrorTypes[asRefusal(e.ResolverError).code]
		}
		out.Errors = append(out.Errors, sent)
	}
	return out, nil
}

type graphRoot struct{}

func unresolved(what string) error {
	return refuse(http.StatusNotFound, "Could not resolve to "+what+".")
}

// visible returns the repository as the caller's token sees it, or nil.
func visible(ctx context.Context, r *Repo) *graphRepo {
	if r == nil {
		return nil
	}
	defer r.lock()()
	g := ctx.Value(callKey{}).(*call).grant
	held := r.access(g)
	if held == nil {
		return nil
	}
	return &graphRepo{repo: r, grant: g, held: held}
}

func (*graphRoot) Repository(ctx context.Context, args struct{ Owner, Name string }) (*graphRepo, error) {
	repo := visible(ctx, ctx.Value(callKey{}).(*call).hub.repoByName(args.Owner, args.Name))
	if repo == nil {
		return nil, unresolved(fmt.Sprintf("a Repository with the name '%s/%s'", args.Owner, args.Name))
	}
	return repo, nil
}

// locate reads a node id: its kind, its repository and, for an issue or pull request, its number.
func locate(ctx context.Context, id graphql.ID) (kind string, repo *graphRepo, number int32) {
	var repoID int64
	_, _ = fmt.Sscan(strings.ReplaceAll(string(id), "_", " "), &kind, &repoID, &number) // What is missing stays zero.
	return kind, visible(ctx, ctx.Value(callKey{}).(*call).hub.repoByID(repoID)), number
}

func unknownNode(id graphql.ID) error {
	return unresolved(fmt.Sprintf("a node with the global id of '%s'", id))
}

func (*graphRoot) Node(ctx context.Context, args struct{ ID graphql.ID }) (_ *graphNode, err error) {
	kind, repo, number := locate(ctx, args.ID)
	node := &graphNode{ID: args.ID}
	switch {
	case repo != nil && kind == "R":
		node.repo = repo
	case repo != nil && kind == "I":
		node.issue, err = repo.Issue(byNumber{number})
	case repo != nil && kind == "PR":
		node.pull, err = repo.PullRequest(byNumber{number})
	case repo != nil:
		defer repo.repo.lock()()
		node.post, err = repo.repo.graphPost(kind, int(number), args.ID)
	default:
		err = unknownNode(args.ID)
	}
	return node, err
}

type draftArgs struct {
	Input struct {
		PullRequestID    graphql.ID
		ClientMutationID *string
	}
}

type draftPayload struct {
	PullRequest      *graphPull
	ClientMutationID *string
}

func (*graphRoot) MarkPullRequestReadyForReview(ctx context.Context, args draftArgs) (*draftPayload, error) {
	return args.apply(ctx, false)
}

func (*graphRoot) ConvertPullRequestToDraft(ctx context.Context, args draftArgs) (*draftPayload, error) {
	return args.apply(ctx, true)
}

func (args draftArgs) apply(ctx context.Context, draft bool) (*draftPayload, error) {
	kind, view, number := locate(ctx, args.Input.PullRequestID)
	if view == nil || kind != "PR" {
		return nil, unknownNode(args.Input.PullRequestID)
	}
	r := view.repo
	defer r.lock()()
	is, err := r.pull(int(number))
	switch {
	case err != nil:
		return nil, unknownNode(args.Input.PullRequestID)
	case !view.held.allow("pull_requests", "write") || !view.held.allow("contents", "write"):
		return nil, view.grant.forbidden()
	case r.settings.Archived:
		return nil, errArchived
	case !is.Open:
		return nil, unprocessable("Pull request is closed.")
	case draft && r.settings.NoDrafts:
		return nil, unprocessable(noDraftsMessage)
	}
	r.setDraft(view.grant.login, is, draft)
	return &draftPayload{r.graphPull(is, number), args.Input.ClientMutationID}, nil
}
