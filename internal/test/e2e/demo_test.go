package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ralph/internal/test/fakemodel"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the demo asked the user's proxy for %s", r.URL)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer proxy.Close()
	temp := filepath.Join(tempDir(t), "it's a dir")
	user := newAccount(t, "TMPDIR="+temp, "http_proxy="+proxy.URL,
		"RALPH_REDIS_URL=nonsense", "RALPH_CONCURRENCY=none", "RALPH_ALLOWED_OWNERS=others", "RALPH_PRIVATE_KEY_FILE=missing.pem")
	saved := user.savedCredentials()
	for _, err := range []error{os.Mkdir(temp, 0o700), os.MkdirAll(filepath.Dir(saved), 0o700), os.WriteFile(saved, []byte("broken"), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}

	demo := user.start("demo").exits(0,
		"are scripted", "The sandbox is (on|off)",
		`(?s)US-001: an acceptance test failed; added BUG-001.*US-001: passed.*US-002: gate test failed.*US-002: passed.*the review failed; added BUG-002.*BUG-002: passed.*Pull request #2, ready for review`,
		"3 of 3 stories passed · 7 of 8 criteria verified", `\[ \] US-003 Check by hand`, `1\. timesheet.sh:\S+ — No test notices this`)
	for text, want := range map[string]int{"No test notices": 1, "Proven:": 5, "nverified": 0, "warning:": 0, "127.0.0.1": 0, "<": 0} {
		if got := strings.Count(demo.screen(), text); got != want {
			t.Errorf("%q shows %d times, want %d", text, got, want)
		}
	}

	look := exec.CommandContext(t.Context(), "sh", "-ec",
		"sh run-tests.sh >/dev/null; git fetch -q; git status --short; git cat-file -t refs/ralph/1; sh timesheet.sh -c -p acme <example.txt")
	look.Dir, look.Env = demo.read(`The repository: +(.+)`), user.env
	if out, err := look.CombinedOutput(); err != nil || string(out) != "commit\n1:45\n" {
		t.Errorf("in the clone that the demo left: %v\n%s", err, out)
	}
	if left, _ := os.ReadDir(temp); len(left) != 1 {
		t.Errorf("the demo left %v, want one directory", left)
	}
}

func TestDemoWithARealAgent(t *testing.T) {
	t.Parallel()
	temp := tempDir(t)
	user := newAccount(t, "TMPDIR="+temp)
	user.start("demo", "--agent", "api").exits(2, "ANTHROPIC_API_KEY")
	user.start("demo", "--agent", "no-such-agent").exits(2, "not installed")
	if left, _ := os.ReadDir(temp); len(left) != 0 {
		t.Errorf("demos that did not start left %v", left)
	}

	model := fakemodel.Start(t, fakemodel.Steps(fakemodel.Say("<promise>BLOCKED: Which clock?</promise>")))
	user.with(model.Env()...).start("demo", "--agent", "api").exits(1, "costs money", "still a draft", "Which clock", "did not finish")
	if asked := model.Requests(); len(asked) == 0 || !strings.Contains(asked[0].Prompt, "POSIX sh only") {
		t.Errorf("the model got %d requests, want the first to hold the sample's AGENTS.md", len(asked))
	}
}

func TestDemoKeepsTheDashboardOpen(t *testing.T) {
	t.Parallel()
	demo := newAccount(t).start("demo", "--ui")
	jar, _ := cookiejar.New(nil) // it fails only with options
	visit := func(address, want string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		found := regexp.MustCompile(want).FindStringSubmatch(string(page))
		if found == nil {
			t.Fatalf("%s led to %s, want %s:\n%s", address, response.Status, want, page)
		}
		return found[len(found)-1]
	}
	visit(demo.read(`Watch the run: +(\S+)\n`), "Spend per day")
	pull := visit(demo.read(`The dashboard: +(\S+)\n`), `(?s)id="pull" href="([^"]+)".*BUG-001`)
	visit(visit(pull, `href="([^"]+/blob/[^"]+/timesheet.sh)`), "#!/bin/sh")
	if code := demo.terminate(); code != 0 {
		t.Errorf("closing the dashboard exited with %d, want 0", code)
	}
}
