package modelproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// usageWait is how long a reply is still read once nobody wants it, since its usage comes at its end.
	usageWait = time.Second
	// longestUnstreamed is that time for a reply that is not streamed, which is billed whole and shows nothing before.
	longestUnstreamed = 10 * time.Minute
	// maxRequest bounds one request's body, and maxBuffered all that a session has in flight.
	maxRequest, maxBuffered = 64 << 20, 128 << 20
	// leastBuffered is what a small request counts for, which bounds how many there are.
	leastBuffered = 1 << 20
)

// A Meter counts what one session's replies use, and decides whether it may have another.
type Meter interface {
	// Admit waits until a reply that uses at most those tokens may be asked for. It returns a Denial or ctx's error.
	Admit(ctx context.Context, model string, most Tokens) (Reply, error)
}

// A Reply is a meter's account of one request.
type Reply interface {
	// Used gives the reply's tokens so far. It is first called when the provider accepts the request.
	Used(total Tokens, estimated bool)
	// End is called once, when the request is over.
	End()
}

// A Denial is Ralph's own reason not to send a request. It says nothing about the provider.
type Denial string

func (d Denial) Error() string { return string(d) }

// Transport sends a session's requests to a provider, but only those that are free or that it can meter.
type Transport struct {
	// Header is added to every request, and Signer signs it. Either may be nil, and neither may change after the first.
	Header http.Header
	Signer Signer

	base     *http.Transport
	meter    Meter
	buffered *semaphore.Weighted
	// open ends with Close.
	open   context.Context
	cancel context.CancelFunc
}

// NewTransport returns a transport that owns base, and closes it in Close.
func NewTransport(base *http.Transport, meter Meter) *Transport {
	open, cancel := context.WithCancel(context.Background())
	return &Transport{base: base, meter: meter, buffered: semaphore.NewWeighted(maxBuffered), open: open, cancel: cancel}
}

// Close ends the requests in flight, whose contexts must end too. The meter hears nothing after it.
func (t *Transport) Close() {
	t.cancel()
	// Each request holds a part until it is counted. With this context, Acquire cannot fail.
	_ = t.buffered.Acquire(context.Background(), maxBuffered)
	t.buffered.Release(maxBuffered)
	t.base.CloseIdleConnections()
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	var refused error
	if t.Signer != nil {
		refused = t.Signer.Allow(r)
	}
	if refused == nil && isFree(r) {
		return t.sendFree(r)
	}
	if r.Body != nil {
		defer r.Body.Close()
	}
	if refused != nil {
		return nil, refused
	}
	if !isCompletion(r) {
		return nil, Denial("the cost of this request could not be counted, so it is not sent: ask for one completion at a time")
	}
	share := int64(maxRequest)
	if r.ContentLength > 0 {
		share = min(max(r.ContentLength, leastBuffered), maxRequest)
	}
	if err := t.buffered.Acquire(r.Context(), share); err != nil {
		return nil, err
	}
	c, err := readCompletion(r)
	kept := min(max(int64(len(c.body)), leastBuffered), share)
	t.buffered.Release(share - kept)
	var reply Reply
	if err = cmp.Or(t.open.Err(), err); err == nil {
		reply, err = t.meter.Admit(r.Context(), c.model, c.most)
	}
	if err != nil {
		t.buffered.Release(kept)
		return nil, err
	}
	return t.send(r, c, reply, func() { t.buffered.Release(kept) })
}

// send makes a request that outlasts its client for long enough to learn what it cost.
func (t *Transport) send(r *http.Request, c completion, reply Reply, release func()) (*http.Response, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	patience := longestUnstreamed
	if c.streams {
		patience = usageWait
	}
	wanted, abandon := context.WithCancel(r.Context())
	go cancelLater(ctx, cancel, wanted, patience)
	go cancelLater(ctx, cancel, t.open, usageWait)
	end := sync.OnceFunc(func() {
		abandon()
		cancel()
		reply.End()
		release()
	})

	out := withBody(ctx, r, c.body)
	// The base transport then asks for compression itself and undoes it, so that the reply can be read.
	out.Header.Del("Accept-Encoding")
	resp, err := t.forward(out, c.body)
	if err != nil {
		end()
		return nil, fmt.Errorf("asking the provider: %w", err)
	}
	body := &meteredBody{source: resp.Body, abandon: abandon, end: end}
	if resp.Body = body; resp.StatusCode < http.StatusMultipleChoices {
		body.usage = &usageScanner{reply: reply, requestBytes: len(c.body)}
		if strings.HasPrefix(resp.Header.Get("Content-Type"), eventStreamType) {
			body.usage.frames = &frameReader{}
		}
		reply.Used(Tokens{}, false)
		if c.usageAdded {
			resp.Body, resp.ContentLength = withoutUsageChunk(body), -1
			resp.Header.Del("Content-Length")
		}
	}
	// A client that gives up may never close the body.
	context.AfterFunc(wanted, func() { _ = body.Close() })
	return resp, nil
}

// withBody returns a copy of r that sends body.
func withBody(ctx context.Context, r *http.Request, body []byte) *http.Request {
	out := r.Clone(ctx)
	out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return out
}

// cancelLater cancels ctx some time after trigger ends.
func cancelLater(ctx context.Context, cancel func(), trigger context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
		return
	case <-trigger.Done():
	}
	select {
	case <-ctx.Done():
	case <-time.After(delay):
		cancel()
	}
}

// A meteredBody counts a reply before its reader sees it.
type meteredBody struct {
	source io.ReadCloser
	// usage is nil for an error response.
	usage        *usageScanner
	abandon, end func()

	mu  sync.Mutex
	err error
}

func (b *meteredBody) Read(p []byte) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.source.Read(p)
	if b.usage != nil {
		if b.usage.scan(p[:n]); b.err != nil {
			b.usage.finish(!errors.Is(b.err, io.EOF))
		}
	}
	if b.err != nil {
		_ = b.source.Close() // The reply is over.
		b.end()
	}
	return n, b.err
}

// Close reads on, for as long as send allows.
func (b *meteredBody) Close() error {
	b.abandon()
	_, _ = io.Copy(io.Discard, b) // Read has counted a reply that breaks off.
	return nil
}
