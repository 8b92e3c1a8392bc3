package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"ralph/internal/text/cut"
)

type graphQLAnswer struct {
	Data   json.RawMessage `json:"data"`
	Errors []graphQLError  `json:"errors"`
}

type graphQLError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func (e graphQLError) Error() string { return "GitHub answered: " + cut.Start(e.Message, 500) }

func (e graphQLError) Unwrap() error {
	switch e.Type {
	case "NOT_FOUND":
		return ErrNotFound
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		return ErrForbidden
	}
	return nil
}

// graphQL runs a query, or a mutation that is safe to repeat, and decodes its data into out, which may be nil.
func (c *client) graphQL(ctx context.Context, document string, variables map[string]any, out any) error {
	var ans graphQLAnswer
	err := c.send(ctx, call{
		method: http.MethodPost, path: c.graphQLPath(), graphQL: true,
		body:           map[string]any{"query": document, "variables": variables},
		changesNothing: !strings.HasPrefix(document, "mutation"),
	}, &ans)
	switch {
	case errors.Is(err, ErrNotFound):
		// Not wrapped: it is the endpoint that is missing, not what was asked for.
		return fmt.Errorf("calling the GraphQL API: %s", err.Error())
	case err != nil:
		return err
	case len(ans.Errors) > 0:
		return ans.Errors[0]
	case out == nil:
		return nil
	}
	return decode(ans.Data, out)
}

func graphQLLimited(body []byte) bool {
	var ans graphQLAnswer
	return json.Unmarshal(body, &ans) == nil &&
		slices.ContainsFunc(ans.Errors, func(e graphQLError) bool { return strings.HasPrefix(e.Type, "RATE_LIMIT") })
}
