package fakehub

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"ralph/internal/test/testenv"
)

// world is a hub with one repository and a token for it.
type world struct {
	*testing.T
	hub     *Hub
	repo    *Repo
	token   string
	answers []answer
}

const shop = "/repos/acme/shop"

func newWorld(t *testing.T, opts Options) *world {
	t.Helper()
	opts.Dir = t.TempDir()
	hub, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, hub: hub, repo: hub.CreateRepo("acme/shop", Files{"README.md": "shop\n", "dir/a b.txt": "a\n"})}
	t.Cleanup(func() { w.ok(hub.Close()) })
	w.token = w.mint("")
	return w
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("got %#v, want %#v", got, want)
	}
}

func (w *world) contains(text, part string) {
	w.Helper()
	if !strings.Contains(text, part) {
		w.Fatalf("%q is not in %q", part, text)
	}
}

func (w *world) signed(issuer any, from, to time.Duration) string {
	claims := jwt.MapClaims{"iss": issuer, "iat": time.Now().Add(from).Unix(), "exp": time.Now().Add(to).Unix()}
	return must(jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(must(sharedKey())))
}

func (w *world) jwt() string { return w.signed(w.hub.App().ID, -time.Minute, 9*time.Minute) }

func (w *world) tokenRoute() string {
	return fmt.Sprintf("POST /app/installations/%d/access_tokens", w.repo.InstallationID())
}

func (w *world) mint(scope string) string {
	w.Helper()
	return w.as(w.jwt(), 201, w.tokenRoute(), scope).get("token")
}

type answer struct {
	status int
	header http.Header
	body   string
}

// get reads a dotted path in the JSON; "#" is a list's length.
func (a answer) get(path string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(a.body))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err.Error()
	}
	for key := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case map[string]any:
			value = v[key]
		case []any:
			if value = len(v); key != "#" {
				value = v[must(strconv.Atoi(key))]
			}
		}
	}
	return fmt.Sprint(value)
}

// try sends "METHOD path", or a whole URL, and follows no redirect.
func (w *world) try(token, request, body string, headers ...string) (answer, error) {
	method, url, _ := strings.Cut(request, " ")
	if strings.HasPrefix(url, "/") {
		url = w.hub.APIURL() + url
	}
	req := must(http.NewRequestWithContext(w.Context(), method, url, strings.NewReader(body)))
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text)}, err
}

func (w *world) as(token string, status int, request, body string, headers ...string) answer {
	w.Helper()
	a, err := w.try(token, request, body, headers...)
	w.ok(err)
	if a.status != status {
		w.Fatalf("%s: got %d, want %d: %s", request, a.status, status, a.body)
	}
	w.answers = append(w.answers, a)
	return a
}

// api calls a path in the repository with the installation's token.
func (w *world) api(status int, request, body string, args ...any) answer {
	w.Helper()
	method, path, _ := strings.Cut(request, " ")
	return w.as(w.token, status, method+" "+shop+path, fmt.Sprintf(body, args...))
}

func (w *world) graph(token, query string) answer {
	w.Helper()
	return w.as(token, 200, "POST "+w.hub.URL()+w.hub.graphQLPath(), fmt.Sprintf(`{"query":%q}`, query))
}

func (w *world) push(branch string, files Files) string {
	w.Helper()
	sha, err := w.repo.Push("writer", branch, "Change "+branch, files)
	w.ok(err)
	return sha
}

// events lists the webhooks so far as "event.action".
func (w *world) events() []string {
	return mapped(w.hub.Deliveries(), func(d Delivery) string { return d.Event + "." + d.Action })
}

type clone struct {
	*world
	dir string
	env []string
}

func (w *world) remote(token string) string {
	return strings.Replace(w.repo.CloneURL(), "://", "://x-access-token:"+token+"@", 1)
}

func (w *world) clone(flags ...string) clone {
	w.Helper()
	c := clone{w, w.TempDir(), testenv.Clean(w, "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")}
	c.git(append(append([]string{"clone"}, flags...), w.remote(w.token), ".")...)
	return c
}

func (c clone) run(args ...string) (string, error) {
	cmd := exec.CommandContext(c.Context(), "git", args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (c clone) git(args ...string) string {
	c.Helper()
	out, err := c.run(args...)
	if err != nil {
		c.Fatalf("git %v: %v: %s", args, err, out)
	}
	return out
}

func (c clone) refused(reason string, args ...string) {
	c.Helper()
	out, err := c.run(args...)
	if err == nil {
		c.Fatalf("git %v succeeded: %s", args, out)
	}
	c.contains(out, reason)
}

func (c clone) commit(path, content string) string {
	c.Helper()
	c.ok(os.MkdirAll(filepath.Dir(filepath.Join(c.dir, path)), 0o755))
	c.ok(os.WriteFile(filepath.Join(c.dir, path), []byte(content), 0o644))
	c.git("add", "-A")
	c.git("commit", "-m", "Write "+path)
	return c.git("rev-parse", "HEAD")
}
