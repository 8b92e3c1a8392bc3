package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"time"

	"ralph/internal/text/cut"
)

const (
	// maxTries bounds the tries of a call that keeps failing: about eight seconds of pauses in all.
	maxTries     = 6
	firstPause   = 250 * time.Millisecond
	maxRefreshes = 2
	maxLimited   = 8
	maxRedirects = 3
	// maxSitOut is how long one call may wait for rate limits.
	maxSitOut = 2 * time.Minute
)

// call is one request to the API.
type call struct {
	method string
	path   string
	body   any
	etag   string
	// once is set when a repeat could do the work twice: a transient failure is returned, not retried.
	once bool
	// changesNothing marks a POST that is no write, such as a GraphQL query.
	changesNothing bool
	// follow allows redirects within the API's host.
	follow bool
	// download makes a redirect to a file a success, for the caller to fetch without credentials.
	download bool
	// graphQL marks a call whose rate limit may be reported in the body of a 200.
	graphQL bool
}

func (c call) writes() bool { return c.method != http.MethodGet && !c.changesNothing }

var gitData = regexp.MustCompile(`/git/(blobs|trees|commits)$`)

// createsContent reports whether the call makes a comment, a pull request, a check run or the like.
func (c call) createsContent() bool {
	return c.method == http.MethodPost && !c.changesNothing && !gitData.MatchString(c.path)
}

// tokenSource supplies bearer tokens.
type tokenSource interface {
	token(ctx context.Context) (string, error)
	// reject is told of a token that GitHub refused. It reports whether another can be had.
	reject(token string) bool
}

// client makes calls as one caller: the App, an installation, a person or nobody.
type client struct {
	*server
	transport http.RoundTripper
	limits    *limits
	// The rest are optional.
	tokens      tokenSource
	answers     *answerCache
	cacheKey    string
	onRemaining func(int)
	// onChange sees the body of each read that has changed, before it is used.
	onChange func(context.Context, []byte) error
}

// plainClient returns a client that is not the App's. tokens may be nil.
func plainClient(s *server, tokens tokenSource) *client {
	return &client{server: s, transport: s.transport, tokens: tokens, limits: newLimits(defaultWritesPerMinute)}
}

// tally counts the setbacks of one call, each of which has its own bound.
type tally struct{ failures, refreshes, limited, redirects int }

// do makes a call, sitting out rate limits, replacing a refused token and retrying transient failures.
// Any answer but a success or a 304 is an error.
func (c *client) do(ctx context.Context, req call) (*answer, error) {
	var seen tally
	deadline := time.Now().Add(maxSitOut)
	for {
		token, err := c.prepare(ctx, req, deadline)
		if err != nil {
			return nil, err
		}
		ans, err := c.try(ctx, req, token)
		if err == nil {
			return ans, nil
		}
		if err := c.regroup(ctx, &req, token, ans, err, &seen); err != nil {
			return nil, err
		}
	}
}

// prepare waits until req may be sent, and returns its token.
func (c *client) prepare(ctx context.Context, req call, deadline time.Time) (string, error) {
	if err := c.limits.admit(ctx, req, deadline); err != nil || c.tokens == nil {
		return "", err
	}
	return c.tokens.token(ctx)
}

// try sends req once. It returns the answer, if there was one, with an error too.
func (c *client) try(ctx context.Context, req call, token string) (*answer, error) {
	request, err := c.requests.NewRequest(req.method, req.path, req.body)
	if err != nil {
		return nil, fmt.Errorf("building a request: %w", err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if req.etag != "" {
		request.Header.Set("If-None-Match", req.etag)
	}
	ans, err := c.exchange(ctx, c.transport, request)
	if err != nil {
		return nil, err
	}
	if c.onRemaining != nil {
		if n, ok := c.limits.observe(ans.header); ok {
			c.onRemaining(n)
		}
	}
	return ans, c.judge(req, ans)
}

// judge returns what is wrong with an answer, if anything.
func (c *client) judge(req call, ans *answer) error {
	switch {
	case req.graphQL && ans.status == http.StatusOK && graphQLLimited(ans.body):
		return &RateLimitError{Until: c.limits.refused(ans.header)}
	case ans.status/100 == 2,
		ans.status == http.StatusNotModified && req.etag != "",
		ans.status == http.StatusFound && req.download:
		return nil
	}
	err := &statusError{status: ans.status, message: cut.Start(c.redactor.String(explanation(ans.body)), 500)}
	switch {
	case isLimit(err, ans.header):
		return &RateLimitError{Until: c.limits.refused(ans.header)}
	case ans.status >= 500 && ans.status != http.StatusNotImplemented, ans.status == http.StatusRequestTimeout:
		return transientError{err}
	}
	return err
}

// regroup gets req ready for another try after cause, or returns the error to give up with.
func (c *client) regroup(ctx context.Context, req *call, token string, ans *answer, cause error, seen *tally) error {
	switch {
	case errors.As(cause, new(*RateLimitError)) && seen.limited < maxLimited:
		seen.limited++
		c.log.WithError(cause).Warn("Holding back calls to GitHub")
		return nil
	case isTransient(cause) && !req.once && seen.failures < maxTries-1:
		seen.failures++
		c.log.WithError(cause).Debug("Retrying a call to GitHub")
		return sleep(ctx, backoff(seen.failures))
	case hasStatus(cause, http.StatusUnauthorized) && c.tokens != nil && c.tokens.reject(token) && seen.refreshes < maxRefreshes:
		seen.refreshes++
		return sleep(ctx, time.Duration(seen.refreshes-1)*firstPause)
	case req.follow && ans != nil && isRedirect(ans.status) && seen.redirects < maxRedirects:
		seen.redirects++
		if to, err := c.base.Parse(ans.header.Get("Location")); err == nil && c.owns(to) {
			req.path = to.String()
			return nil
		}
	}
	return cause
}

// send makes a call and decodes its answer into out, which may be nil.
func (c *client) send(ctx context.Context, req call, out any) error {
	ans, err := c.do(ctx, req)
	if err != nil || out == nil {
		return err
	}
	return decode(ans.body, out)
}

// decode reads an answer. One that is cut short or garbled says nothing of what the request did.
func decode(body []byte, out any) error {
	if err := json.Unmarshal(body, out); err != nil {
		return transientError{fmt.Errorf("reading GitHub's answer: %w", err)}
	}
	return nil
}

// createOnce makes something that must not be made twice. After a failure that may have taken effect,
// it tries again only if find, which returns nil for nothing, shows that it did not.
func createOnce[T any](ctx context.Context, create func() (T, error), find func() (*T, error)) (T, error) {
	for try := 1; ; try++ {
		made, err := create()
		if !isTransient(err) {
			return made, err
		}
		if err := sleep(ctx, backoff(try)); err != nil {
			return made, err
		}
		found, findErr := find()
		if found != nil {
			return *found, nil
		}
		if findErr != nil || try == maxTries {
			return made, cmp.Or(findErr, err)
		}
	}
}

// repeat runs f, which must be safe to run again from its start, until it ends in anything but a transient failure.
func repeat(ctx context.Context, f func() error) error {
	for try := 1; ; try++ {
		if err := f(); !isTransient(err) || try == maxTries {
			return err
		}
		if err := sleep(ctx, backoff(try)); err != nil {
			return err
		}
	}
}

// backoff returns the pause after a number of failures. Its jitter keeps workers out of step.
func backoff(failures int) time.Duration {
	pause := firstPause << (failures - 1)
	return pause*3/4 + rand.N(pause/2) //nolint:gosec // Jitter need not be unpredictable.
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
