package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
)

// startClosed is start with the allowlist on. The puppet is allowed, so that sessions can ask it for their scripts.
func startClosed(t *testing.T, settings string, files fakehub.Files, env ...string) (*world, *server) {
	t.Helper()
	t.Parallel()
	testenv.Program(t, "curl")
	if err := sandbox.Available(); err != nil {
		testenv.Skip(t, err.Error())
	}
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", settings, files)
	return w, w.serve(append(env, "RALPH_NETWORK=allowlist", "RALPH_NETWORK_ALLOW="+strings.TrimPrefix(w.url, "http://"))...)
}

func TestAllowlistFromLabelToReadyPullRequest(t *testing.T) {
	testenv.Program(t, "node")
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from the mirror") }))
	t.Cleanup(mirror.Close)
	model := fakemodel.Start(t, fakemodel.Steps(fakemodel.Say("from the model")))
	w, s := startClosed(t, `"setup": ["curl -sf $NPM_CONFIG_REGISTRY"], "acceptance": {"enabled": false},
		"services": {"web": "node -e 'require(\"http\").createServer((_, r) => r.end(\"up\")).listen(process.env.PORT)'"}`,
		fakehub.Files{"tests/web_test.sh": `[ "$(curl -s "http://localhost:$WEB_PORT")" = up ]` + "\n"},
		"NPM_CONFIG_REGISTRY="+mirror.URL, "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY="+fakemodel.Key, "RALPH_PROCESS_LIMIT=40")
	w.agent(func(session session) string {
		switch {
		case session.Role != "implement":
			return ""
		case session.Attempt == 1:
			return "for i in $(seq 50); do sleep 600 & done; wait"
		}
		return implement("US-001") + `set +e; exec >seen.txt
			curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model": "claude-sonnet-5-5", "max_tokens": 9, "messages": []}'
			curl -s "$NPM_CONFIG_REGISTRY"; curl -s ` + s.url + `/healthz; echo " direct: $?"
			curl -s --noproxy '' -o /dev/null ` + s.url + `/healthz; curl -s https://docs.example.test; curl -s "$HTTPS_PROXY"`
	})
	r := w.label(stories(1)).done()
	seen, err := w.repo.File("ralph/1-shop", "seen.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := []string{`"network": {"allow": ["docs.example.test"]}`, "RALPH_NETWORK_ALLOW=" + strings.TrimPrefix(s.url, "http://")}
	w.wantText("what the session saw", seen, append(lines, "from the model", "from the mirror direct: 7")...)
	w.wantText("the description", r.pull().Body, lines...)
	w.wantText("the second prompt", w.wantSessions("implement", "US-001", 2)[1].Prompt, "`RALPH_PROCESS_LIMIT` is 40", "lists those that it refused")
}

func TestVerifyAForkRunsOnlyTheNamedCommit(t *testing.T) {
	w, s := startClosed(t, `"verify": {"auto": true}, "setup": ["mkdir -p $XDG_CACHE_HOME/written-by-setup"]`, nil,
		"RALPH_GRANT_ENV=acme/shop=NPM_TOKEN", "NPM_TOKEN=a-token-of-the-registry")
	files := fakehub.Files{"src/bye.sh": goodbye["src/bye.sh"], "ralph.json": `{"network": {"allow": ["fork.example.test"]}}`,
		"tests/bye_test.sh": "puppet " + w.url + "\ncurl -s https://fork.example.test || true\n[ -z \"$NPM_TOKEN\" ] && " + goodbye["tests/bye_test.sh"]}
	// Even a writer's own fork gets no grant.
	number, err := w.repo.OpenPull("writer", fakehub.NewPull{Title: "Say goodbye", Head: "main", Fork: files})
	if err != nil {
		t.Fatal(err)
	}
	p, head := otherPull{world: w, number: number}, w.repo.Pull(number).HeadSHA
	w.repo.Comment("stranger", number, "/ralph verify "+head)
	for _, arguments := range []string{"", head[:12], "review " + head} {
		w.wantText("the answer", w.ask(number, "/ralph verify "+arguments), "`/ralph verify "+head+"`")
	}
	if p.comment() != "" {
		t.Fatalf("a fork was verified without its commit being named:\n%s", p.comment())
	}

	// The author pushes again while the head's gate waits for the puppet.
	pushed := sync.OnceValues(func() (string, error) {
		return w.repo.PushToFork(number, fakehub.Files{"tests/unread_test.sh": "false\n"})
	})
	w.agent(func(session) string {
		_, _ = pushed() // read below
		return "true"
	})
	w.repo.Comment("writer", number, "/ralph verify "+head)
	await(t, "the report", func() bool { return strings.Contains(p.comment(), `"done":true`) })
	w.wantText("the report", p.comment(), head, "The gates pass", `"allow": ["fork.example.test"]`)
	if unread, err := pushed(); err != nil || len(w.sessions("", "")) == 0 || len(w.repo.CheckRuns(unread)) > 0 || len(w.repo.CheckRuns(head)) != 1 {
		t.Errorf("the named commit has the checks %+v, and the later one %+v: %v", w.repo.CheckRuns(head), w.repo.CheckRuns(unread), err)
	}
	w.wantText("the answer", w.ask(number, "/ralph verify "+head), "only a pull request's head")
	w.wantSessions("review", "", 0)
	s.terminate()
	_ = fs.WalkDir(os.DirFS(filepath.Join(s.dir, "data")), ".", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, "written-by-setup") {
			t.Errorf("a fork's verification left %s", path)
		}
		return nil
	})
}
