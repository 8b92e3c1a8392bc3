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
	// outagePatience is how long a session waits for a provider; past that the run is parked instead.
	outagePatience = 8 * time.Minute
	// The delay between tries doubles from the first to the longest.
	firstRetryDelay, longestRetryDelay = 500 * time.Millisecond, time.Minute
	// maxRequestTries is reached only when the provider asks for each retry at once.
	maxRequestTries = 20
	// defaultStall bounds a silent stream when the session sets no idle timeout.
	defaultStall = 10 * time.Minute
	// maxReplyEvents is far more than maxOutputTokens can produce.
	maxReplyEvents = 10 * maxOutputTokens
)

// ask gets the model's next reply. When that fails it leaves c.problem set; its error is the context's, or
// errReservationUsed.
func (c *conversation) ask(ctx context.Context) (anthropic.Message, error) {
	// A breakpoint on the newest block lets each request read the whole conversation before it from the cache.
	last := c.request.Messages[len(c.request.Messages)-1].Content
	mark := last[len(last)-1].GetCacheControl()
	*mark = anthropic.NewCacheControlEphemeralParam()
	defer func() { *mark = anthropic.CacheControlEphemeralParam{} }()

	var waited time.Duration
	for try, delay := 1, firstRetryDelay; ; try, delay = try+1, min(delay*2, longestRetryDelay) {
		reply, err := c.stream(ctx)
		switch {
		case ctx.Err() != nil:
			return reply, ctx.Err()
		case errors.Is(err, errReservationUsed):
			return reply, errReservationUsed
		case err == nil:
			c.progress()
			return reply, nil
		}
		p := requestProblem(err)
		c.report(p)
		wait := p.retryDelay(delay)
		waited = max(waited, time.Since(c.problemSince)) + wait
		if p.classify() != outage || try == maxRequestTries || waited > outagePatience {
			return reply, nil
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-c.launch.host.after(wait):
		}
	}
}

// retryDelay is the longer of delay and what the provider asks for, unless it asks for a retry at once.
func (p problem) retryDelay(delay time.Duration) time.Duration {
	if p.resetAt.IsZero() {
		return delay
	}
	if asked := time.Until(p.resetAt); asked > 0 {
		return max(asked, delay)
	}
	return 0
}

// stream makes one request.
func (c *conversation) stream(ctx context.Context) (reply anthropic.Message, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := cmp.Or(c.launch.IdleTimeout, defaultStall)
	watchdog := time.AfterFunc(stall, func() { cancel(fmt.Errorf("the API was silent for %s", stall)) })
	defer watchdog.Stop()

	events := c.client.Messages.NewStreaming(ctx, c.request)
	defer events.Close()
	for n := 0; n < maxReplyEvents && events.Next(); n++ {
		watchdog.Reset(stall)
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
	if denial, ok := errors.AsType[modelproxy.Denial](err); ok {
		return problem{text: denial.Error()}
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
