package modelproxy_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"ralph/internal/agent/modelproxy"
)

type tokens = modelproxy.Tokens

// meter admits everything, and keeps what it was last told. Read it once the proxy is closed.
type meter struct {
	model     string
	used      tokens
	estimated bool
}

func (m *meter) Admit(_ context.Context, model string, _ tokens) (modelproxy.Reply, error) {
	m.model = model
	return m, nil
}

func (m *meter) Used(total tokens, estimated bool) { m.used, m.estimated = total, estimated }
func (m *meter) End()                              {}

func asking(t *testing.T, p *modelproxy.Proxy, path, body string) *http.Request {
	t.Helper()
	r := request(t, http.MethodPost, p.URL()+path, p.Placeholder())
	r.Body, r.ContentLength, r.GetBody = io.NopCloser(strings.NewReader(body)), -1, nil
	return r
}

const (
	streamed = `{"model":"m","stream":true}`
	begun    = `data: {"message":{"usage":{"input_tokens":7,"cache_read_input_tokens":3,"cache_creation_input_tokens":5,` +
		`"cache_creation":{"ephemeral_1h_input_tokens":4},"output_tokens":1}}}` + "\n\n"
	ended = `data: {"delta":{},"usage":{"input_tokens":null,"output_tokens":9}}` + "\n\n"
)

var (
	whole    = tokens{Input: 7, Output: 9, CacheRead: 3, CacheWrite: 1, HourWrite: 4}
	uncached = tokens{Input: 7, Output: 9, CacheRead: 3}
)

func TestMetersRepliesOfEveryShape(t *testing.T) {
	words := `data: {"delta":{"text":"` + strings.Repeat("word", 20) + `"}}` + "\n\n"
	for name, c := range map[string]struct {
		path, reply string
		// breaks drops the connection after the reply.
		breaks, estimated bool
		want              tokens
	}{
		"events": {path: "/messages", reply: ": it's \"open\r\n" + begun + words + ended, want: whole},
		"the model's own JSON": {path: "/messages", want: tokens{Input: 7}, reply: `{"usage" : {"input_tokens":7},
			"content":[{"text":"\\"},{"text":"\"usage\":{\"input_tokens\":99}"},{"input":{"usage":{"input_tokens":99}}}]}`},
		"a huge event": {path: "/responses", want: uncached, reply: `data: {"response":{"text":"` + strings.Repeat("x", 4<<20) +
			`","usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":3},"output_tokens":9,"total_tokens":19}}}`},
		"a list of chunks": {path: "/v1beta/models/m:streamGenerateContent", want: uncached, reply: `[{"usageMetadata":{"promptTokenCount":10}},
			{"usageMetadata":{"promptTokenCount":10,"cachedContentTokenCount":3,"candidatesTokenCount":4,"thoughtsTokenCount":5}}]`},
		"no usage":            {path: "/responses", reply: words},
		"broken after usage":  {path: "/messages", reply: begun + words + ended, breaks: true, want: whole},
		"broken in the reply": {path: "/messages", reply: begun + words, breaks: true, estimated: true, want: whole.Plus(tokens{Output: 11})},
		"broken before usage": {path: "/responses", reply: words, breaks: true, estimated: true, want: tokens{Input: 6, Output: 20}},
	} {
		var m meter
		p := startMetered(t, modelproxy.APIKey, &m, func(w http.ResponseWriter, _ *http.Request) {
			for rest, n := c.reply, 1; rest != ""; n += 1 + n/50 {
				n = min(n, len(rest))
				_, _ = io.WriteString(w, rest[:n])
				w.(http.Flusher).Flush()
				rest = rest[n:]
			}
			if c.breaks {
				panic(http.ErrAbortHandler)
			}
		})
		resp, err := (&http.Transport{}).RoundTrip(asking(t, p, c.path, streamed))
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if p.Close(); string(got) != c.reply || (err != nil) != c.breaks || m != (meter{"m", c.want, c.estimated}) {
			t.Errorf("%s: counted %+v; the client read %d of %d bytes, and then %v", name, m, len(got), len(c.reply), err)
		}
	}
}

func TestCountsAReplyWhoseClientHasGone(t *testing.T) {
	for _, body := range []string{streamed, `{"model":"m"}`} {
		var m meter
		ctx, hangUp := context.WithCancel(t.Context())
		gone := make(chan struct{})
		p := startMetered(t, modelproxy.APIKey, &m, func(w http.ResponseWriter, _ *http.Request) {
			hangUp()
			<-gone
			_, _ = io.WriteString(w, begun+ended)
		})
		if resp, err := (&http.Transport{}).RoundTrip(asking(t, p, "/messages", body).WithContext(ctx)); err == nil {
			_ = resp.Body.Close()
			t.Error("the client stayed")
		}
		close(gone)
		if p.Close(); m.used != whole {
			t.Errorf("%s: counted %+v", body, m.used)
		}
	}
}
