package compat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"ralph/internal/test/testenv"
)

var (
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][\w-]*)  *[A-Z]`)
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+)( \S)?`)
	// hiddenFlags are in no help text.
	hiddenFlags = map[string][]string{"ralph run": {"-ui"}}
)

// commands lists every command and flag, and whether the flag takes a value.
func (b build) commands(t *testing.T) (lines []string) {
	for pending := [][]string{nil}; len(pending) > 0; pending = pending[1:] {
		args := slices.Clip(pending[0])
		name := strings.Join(append([]string{"ralph"}, args...), " ")
		_, help, _ := strings.Cut(b.ralph(t, t.TempDir(), slices.Concat(args, hiddenFlags[name], []string{"--help"})...), "Usage:")
		lines = append(lines, name)
		for _, hidden := range hiddenFlags[name] {
			lines = append(lines, name+" "+hidden)
		}
		for _, m := range flagInHelp.FindAllStringSubmatch(help, -1) {
			for _, flag := range slices.DeleteFunc(m[1:3], func(flag string) bool { return flag == "" }) {
				if m[3] != "" {
					flag += " VALUE"
				}
				lines = append(lines, name+" "+flag)
			}
		}
		_, commands, _ := strings.Cut(help, "Commands:")
		for _, m := range commandInHelp.FindAllStringSubmatch(commands, -1) {
			pending = append(pending, append(args, m[1]))
		}
	}
	return lines
}

// jsonKeys lists the keys that commands print for a run with every field set, and their types.
func (b build) jsonKeys(t *testing.T) (lines []string) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/record-full")); err != nil {
		t.Fatal(err)
	}
	run(t, dir, testenv.Clean(t), "sh", "-c", `git init -q -b main && git add . &&
		git -c user.name=Alice -c user.email=alice@example.com commit -q -m Start &&
		git update-ref refs/ralph-local/record/main "HEAD^{tree}"`)
	for _, command := range []string{"status", "validate"} {
		leaves(t, []byte(b.ralph(t, dir, command, "--json")), func(path []any, value any) {
			key := ""
			for _, step := range path {
				if name, ok := step.(string); ok {
					key += "." + name
				} else {
					key += "[]"
				}
			}
			if _, isList := value.([]any); isList {
				// The lists that are empty here hold text.
				key, value = key+"[]", ""
			}
			lines = append(lines, fmt.Sprintf("ralph %s --json %s %T", command, key, value))
		})
	}
	return lines
}

// schemas lists the keys of ralph.json and of a PRD, with the types and words that each takes and its default.
func (b build) schemas(t *testing.T) (lines []string) {
	for _, schema := range []string{"config", "prd"} {
		leaves(t, []byte(b.ralph(t, t.TempDir(), "schema", schema)), func(path []any, value any) {
			var steps []string
			for _, step := range path {
				// Leaving out the alternatives lets a key take more forms.
				if name, ok := step.(string); ok && !slices.Contains([]string{"properties", "anyOf", "oneOf"}, name) {
					steps = append(steps, name)
				}
			}
			if last := len(steps) - 1; slices.Contains([]string{"type", "enum", "default"}, steps[last]) {
				lines = append(lines, fmt.Sprintf("%s .%s %s %#v", schema, strings.Join(steps[:last], "."), steps[last], value))
			}
		})
	}
	return lines
}

var paths = []string{
	"/webhook", "/healthz", "/readyz", "/metrics", "/", "/signin", "/signout", "/static/style.css",
	"/runs/1-1", "/runs/1-1/stop", "/runs/1-1/retry", "/api/runs", "/api/runs/1-1", "/api/runs/1-1/stop", "/api/runs/1-1/retry",
}

// routes lists the requests that a receiver answers in another way than one for an unknown path.
func (b build) routes(t *testing.T) (lines []string) {
	const token = "the-operators-token"
	address := "127.0.0.1:" + testenv.Port(t)
	server := exec.CommandContext(t.Context(), b.binary, "serve", "--role", "web")
	server.Env = testenv.Clean(t, "RALPH_LISTEN="+address, "RALPH_REDIS_URL=redis://"+miniredis.RunT(t).Addr(),
		"RALPH_WEBHOOK_SECRET=a-dummy-secret", "RALPH_ADMIN_TOKEN="+token)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	ask := func(method, path string) (answer string, err error) {
		request := must(http.NewRequestWithContext(ctx, method, "http://"+address+path, nil))(t)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return fmt.Sprintf("%d %s", response.StatusCode, body), err
	}
	for _, err := ask(http.MethodGet, "/healthz"); err != nil && ctx.Err() == nil; _, err = ask(http.MethodGet, "/healthz") {
		time.Sleep(20 * time.Millisecond)
	}
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, path := range paths {
			// The unknown path is as deep as the real one, since a page's links are relative.
			answer, unknown := must(ask(method, path))(t), must(ask(method, path+"-unknown"))(t)
			if answer != unknown && !strings.HasPrefix(answer, "405") {
				lines = append(lines, method+" "+path+" "+answer[:3])
			}
		}
	}
	return lines
}
