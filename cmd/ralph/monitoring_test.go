package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"ralph/internal/fakehub"
	"ralph/internal/server/settings"
	"ralph/internal/test/testenv"
)

const adminToken = "the-admin-token"

// adminClient calls one server as its operator.
type adminClient struct {
	t   *testing.T
	url string
	// stop ends the server, and waits for it.
	stop func()
}

// startServer runs a server in a role, with a disk of its own, until the test ends.
func startServer(t *testing.T, role string, environ ...string) adminClient {
	cfg, err := settings.Load(testenv.Clean(t, append(environ, "RALPH_SANDBOX=off", "RALPH_DRAIN_GRACE=0")...))
	if err != nil {
		t.Fatal(err)
	}
	s := newServer(cfg, io.Discard)
	if err := s.setRole(role); err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer listener.Close()
		served <- s.serve(ctx, listener)
	}()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return adminClient{t, "http://" + listener.Addr().String(), stop}
}

func (c adminClient) call(method, path string, form ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(strings.Join(form, "&")))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return response.Status + "\n" + string(body)
}

// await returns the status and body of a path, once they hold each text.
func (c adminClient) await(path string, texts ...string) (answer string) {
	c.t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for _, text := range texts {
		for answer = c.call(http.MethodGet, path); !strings.Contains(answer, text); answer = c.call(http.MethodGet, path) {
			if time.Now().After(deadline) || strings.Contains(answer, `"halt":{"reason":"preflight"`) {
				c.t.Fatalf("%s never held %s:\n%s", path, text, answer)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	return answer
}

func TestMonitoringIsOffWithoutAToken(t *testing.T) {
	web := startServer(t, "web", "RALPH_REDIS_URL=redis://"+miniredis.RunT(t).Addr(), "RALPH_WEBHOOK_SECRET=the-webhook-secret")
	web.await("/readyz", "200 OK")
	for _, path := range []string{"/", "/api/runs", "/metrics", "/static/style.css"} {
		web.await(path, "404 Not Found")
	}
}

func TestMonitoringFollowsAndSteersAnotherMachinesRun(t *testing.T) {
	hub, err := fakehub.Start(fakehub.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hub.Close() })
	release := filepath.Join(t.TempDir(), "release")
	agent, _ := json.Marshal(fmt.Sprintf("echo thinking of %s; until [ -e %q ]; do sleep 0.1; done; echo hello > greeting", adminToken, release))
	repo := hub.CreateRepo("acme/shop", fakehub.Files{
		"ralph.json": fmt.Sprintf(`{"agent_command": %s, "review": {"enabled": false}, "quality_gates": {"test": {"cmd": "true"}}}`, agent),
	})
	app := hub.App()
	environ := []string{
		"RALPH_REDIS_URL=redis://" + miniredis.RunT(t).Addr(), "RALPH_ADMIN_TOKEN=" + adminToken, "RALPH_PUBLIC_URL=https://ralph.example.com/",
		fmt.Sprint("RALPH_APP_ID=", app.ID), "RALPH_PRIVATE_KEY=" + string(app.PrivateKey), "RALPH_WEBHOOK_SECRET=" + app.WebhookSecret,
		"RALPH_GITHUB_API_URL=" + hub.APIURL(),
	}
	web, worker := startServer(t, "web", environ...), startServer(t, "worker", environ...)
	hub.SetWebhookURL(web.url + "/webhook")
	issue := repo.OpenIssue("writer", "Greet", `{"userStories": [{"id": "US-001", "title": "Say hello", "acceptanceCriteria": ["It greets"]}]}`)
	repo.Label("writer", issue, "ralph")

	_, id, _ := strings.Cut(web.await("/api/runs", `"id"`), `"id":"`)
	id, _, _ = strings.Cut(id, `"`)
	run := "/api/runs/" + id
	web.await(run, `"doing"`, "thinking of [REDACTED]")
	web.call(http.MethodPost, run+"/stop")
	web.await(run, `"reason":"stopped"`)
	worker.await("/metrics", `ralph_queue_depth{queue="runs",state="running"} 0`)
	if err := os.WriteFile(release, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	web.call(http.MethodPost, run+"/retry")
	web.await(run, `"state":"done"`, `"outcome":"passed"`, `"stories_passed":1`)
	web.await("/runs/"+id, "Say hello")
	web.await("/", "Greet", "in 30 days")

	web.await("/metrics", `ralph_deliveries_total{event="issues",status="202"}`)
	worker.await("/metrics", `ralph_runs_total{reason="stopped",state="blocked"} 1`, `ralph_runs_total{reason="",state="done"} 1`,
		`ralph_stories_total{outcome="passed"} 1`, `ralph_queue_wait_seconds_count{queue="runs"}`, "ralph_github_rate_limit_remaining{")
	worker.await("/", "404 Not Found")
	if status := repo.Comments(issue)[0].Body; !strings.Contains(status, "(https://ralph.example.com/runs/"+id+")") {
		t.Errorf("the status comment does not link to the run's page:\n%s", status)
	}
}

func TestMonitoringOutlastsARestartAndTakesOrders(t *testing.T) {
	hub, err := fakehub.Start(fakehub.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hub.Close() })
	// The first story asks until it is answered, the second changes nothing, and the third breaks a guard.
	agent, _ := json.Marshal(`case $RALPH_STORY_ID in
		A) echo draft > greeting; grep -q Bonjour || echo '<promise>BLOCKED: Which language?</promise>';;
		C) mkdir -p .github/workflows; echo x > .github/workflows/ci.yml;;
		esac`)
	repo := hub.CreateRepo("acme/shop", fakehub.Files{
		"ralph.json": fmt.Sprintf(`{"agent_command": %s, "max_attempts": 1, "review": {"enabled": false}, "quality_gates": {"test": {"cmd": "true"}}}`, agent),
	})
	app := hub.App()
	start := func(data string) adminClient {
		c := startServer(t, "all", "RALPH_DATA_DIR="+data, "RALPH_ADMIN_TOKEN="+adminToken, fmt.Sprint("RALPH_APP_ID=", app.ID),
			"RALPH_PRIVATE_KEY="+string(app.PrivateKey), "RALPH_WEBHOOK_SECRET="+app.WebhookSecret, "RALPH_GITHUB_API_URL="+hub.APIURL())
		hub.SetWebhookURL(c.url + "/webhook")
		return c
	}
	data := t.TempDir()
	c := start(data)
	story := func(id string) string {
		return `{"id": "` + id + `", "title": "Greet", "acceptanceCriteria": ["It greets"]}`
	}
	issue := repo.OpenIssue("writer", "Greet", `{"userStories": [`+story("A")+","+story("B")+","+story("C")+`]}`)
	broken := repo.OpenIssue("writer", "Broken", `{"userStories": [{"id": 5}]}`)
	repo.Label("writer", issue, "ralph")
	repo.Label("writer", broken, "ralph")
	run, other := fmt.Sprintf("/api/runs/%d-%d", repo.ID(), issue), fmt.Sprintf("/api/runs/%d-%d", repo.ID(), broken)
	c.await(run, `"needs_person":true`)
	c.await(other, `"needs_person":true`)
	c.stop()
	repo.Close("writer", broken)

	c = start(data)
	c.await(run+"/story?id=A", "Which language?", "+draft", `"outcome":"blocked"`, "attempt 1: Greet")
	c.await(run+"/story?id=C", `"output":".github/workflows/ci.yml: `)
	c.await("/api/spend", `"role":"session","usd":0,"unpriced":3`)
	c.await(other, `"closed":true`)
	c.call(http.MethodPost, other+"/retry")
	c.await(other, `"refusal":"The issue is closed.`)

	c.call(http.MethodPost, run+"/approve")
	c.await(run, `"refusal":"No proposal is waiting`)
	c.call(http.MethodPost, run+"/accept", "text=B")
	c.await(run, "accepted by the operator")
	c.call(http.MethodPost, run+"/skip", "text=C")
	c.await(run, `"standing":"skipped"`, `"needs_person":true`)
	c.call(http.MethodPost, run+"/retry", "text=Say+Bonjour")
	c.await(run, `"state":"done"`)
	notes := slices.DeleteFunc(repo.Comments(issue), func(c fakehub.Comment) bool { return !strings.Contains(c.Body, "From the dashboard, the operator") })
	if len(notes) != 3 || !strings.Contains(notes[2].Body, "Say Bonjour") {
		t.Errorf("the issue has these notes of orders: %+v", notes)
	}
}
