package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"ralph/internal/agent/modelproxy"
)

const (
	maxRequestTries = 5
	firstRetryDelay = 500 * time.Millisecond
	// longestRetryDelay is the most that a session waits for a provider; past that the run is parked instead.
	longestRetryDelay = time.Minute
	// defaultStall bounds a silent stream when the session sets no idle timeout.
	defaultStall = 10 * time.Minute
	// maxReplyEvents is far more than maxOutputTokens can produce.
	maxReplyEvents = 10 * maxOutputTokens
)

// ask gets the model's next reply. When that fails it leaves c.problem set; its error is only ever the context's.
func (c *conversation) ask(ctx context.Context) (anthropic.Message, error) {
	// A breakpoint on the newest block lets each request read the whole conversation before it from the cache.
	last := c.request.Messages[len(c.request.Messages)-1].Content
	mark := last[len(last)-1].GetCacheControl()
	*mark = anthropic.NewCacheControlEphemeralParam()
	defer func() { *mark = anthropic.CacheControlEphemeralParam{} }()

	for try, delay := 1, firstRetryDelay; ; try, delay = try+1, delay*2 {
		reply, err := c.stream(ctx)
		if ctx.Err() != nil {
			return reply, ctx.Err()
		}
		if err == nil {
			c.progress()
			return reply, nil
		}
		p := requestProblem(err)
		c.report(p)
		wait := delay
		if !p.resetAt.IsZero() {
			wait = time.Until(p.resetAt)
		}
		if p.classify() != outage || try == maxRequestTries || wait > longestRetryDelay {
			return reply, nil
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(wait):
		}
	}
}

// stream makes one request. It counts the tokens of a reply that breaks off too, since they are billed.
func (c *conversation) stream(ctx context.Context) (reply anthropic.Message, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := cmp.Or(c.launch.IdleTimeout, defaultStall)
	watchdog := time.AfterFunc(stall, func() { cancel(fmt.Errorf("the API was silent for %s", stall)) })
	defer watchdog.Stop()
	defer func() {
		u := reply.Usage
		c.add(c.model, tokens{u.InputTokens, u.OutputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens})
	}()

	events := c.client.Messages.NewStreaming(ctx, c.request)
	defer events.Close()
	for n := 0; n < maxReplyEvents && events.Next(); n++ {
		watchdog.Reset(stall)
		c.worked = true
		event := events.Current()
		if err := reply.Accumulate(event); err != nil {
			return reply, fmt.Errorf("reading the reply: %w", err)
		}
		if event.Type == "message_stop" {
			return reply, nil
		}
	}
	return reply, cmp.Or(context.Cause(ctx), events.Err(), errors.New("the reply broke off"))
}

func requestProblem(err error) problem {
	if errors.Is(err, errRedirect) {
		return problem{text: errRedirect.Error()}
	}
	var apiErr *anthropic.Error
	if !errors.As(err, &apiErr) || apiErr.Response == nil {
		return problem{kind: outage, text: err.Error()}
	}
	status := apiErr.StatusCode
	if status == http.StatusOK {
		// The error came in the stream, after the request had been accepted.
		status = http.StatusServiceUnavailable
	}
	return refused(modelproxy.ReadRefusal(status, apiErr.Response.Header, apiErr.RawJSON(), time.Now()))
}
