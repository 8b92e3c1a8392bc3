package e2e

import (
	"encoding/base64"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/server/settings"
)

const (
	startLink   = `(http://127\.0\.0\.1:\d+/start/\w+)\n`
	installLink = `repositories: (\S+)\n`
)

// navigate gets a page, or posts a form to it, and follows no redirect.
func navigate(t *testing.T, address string, form url.Values) (page, redirect string) {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body), response.Header.Get("Location")
}

func attribute(t *testing.T, page, name string) string {
	t.Helper()
	match := regexp.MustCompile(name + `="([^"]+)"`).FindStringSubmatch(page)
	if match == nil {
		t.Fatalf("the page has no %s:\n%s", name, page)
	}
	return html.UnescapeString(match[1])
}

// submitManifest submits setup's form to the stand-in, and returns where that sends the browser.
func submitManifest(t *testing.T, page string) string {
	t.Helper()
	refusal, back := navigate(t, attribute(t, page, "action"), url.Values{"manifest": {attribute(t, page, "value")}})
	if back == "" {
		t.Fatalf("the manifest was refused: %s", refusal)
	}
	return back
}

// createApp does in a browser what `ralph setup` asks, and returns the last page.
func createApp(t *testing.T, setup terminal) string {
	t.Helper()
	form, _ := navigate(t, setup.read(startLink), nil)
	page, _ := navigate(t, submitManifest(t, form), nil)
	return page
}

func (a account) savedCredentials() string {
	return settings.CredentialsPath(filepath.Join(a.home, ".config", "ralph"))
}

// serveFrom starts a server with only what an account has, and sees one story through by polling.
func (w *world) serveFrom(user account) {
	w.t.Helper()
	user.with("PATH="+binDir+":"+os.Getenv("PATH"), "RALPH_LISTEN=127.0.0.1:0", "RALPH_POLL_INTERVAL=200ms",
		"RALPH_NETWORK_ALLOW="+strings.TrimPrefix(w.url, "http://")).start("serve").awaitReady()
	if pull := w.label(stories(1)).done().pull(); pull.Draft || pull.Author != w.hub.App().Login {
		w.t.Errorf("the pull request is %+v, want a ready one from the new App", pull)
	}
}

func TestSetupToPullRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{Enterprise: true})
	w.repo = w.createRepo("acme/shop", "", nil)
	user := newAccount(t)
	user.start("serve").exits(2, "run `ralph setup`")

	setup := user.with("RALPH_GITHUB_API_URL="+w.hub.APIURL()).start("setup", "--org", "acme")
	_ = setup.keyboard.Close() // setup must go on with no input
	page := createApp(t, setup)
	setup.exits(0, "Ralph polls", "RALPH_NETWORK=allowlist is saved")
	app := w.hub.App()
	if app.Public || app.Owner != "acme" || app.Permissions["workflows"] != "" {
		t.Errorf("the App is public: %t, owned by %s, with %v", app.Public, app.Owner, app.Permissions)
	}
	if info, err := os.Stat(user.savedCredentials()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the saved credentials: %v, %v; want mode 0600", info, err)
	}
	w.wantNoText("what setup showed", setup.screen()+page, app.WebhookSecret, "PRIVATE")
	w.wantText("the last page", page, setup.read(installLink))

	user.start("doctor", "--agent", "sh").exits(1, "FAIL +installation +the App is not installed", regexp.QuoteMeta(setup.read(installLink)))
	navigate(t, attribute(t, page, "href"), nil)
	user.start("doctor", "--agent", "sh").exits(0, "ok +permissions", "ok +events", "acme, 1 repository", "ok +network +commands reach only")
	user.with("RALPH_NETWORK=Open").start("doctor", "--agent", "sh").exits(0, "ok +network +it is open")
	user.with("RALPH_SANDBOX=off").start("serve").exits(2, "needs the sandbox", "RALPH_NETWORK=open")
	w.serveFrom(user)
}

func TestSetupForAContainerWithNoBrowser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", "", nil)
	homeless := newAccount(t, "HOME=", "RALPH_GITHUB_API_URL="+w.hub.APIURL())
	homeless.start("setup").exits(2, "could not be saved", "--print-env")

	setup := homeless.start("setup", "--print-env")
	form, err := base64.StdEncoding.DecodeString(setup.read(`data:text/html;base64,(\S+)\n`))
	if err != nil {
		t.Fatal(err)
	}
	back := submitManifest(t, string(form))
	stale := strings.Replace(back, "state=", "state=OLD", 1)
	page, _ := navigate(t, stale, nil)
	w.wantText("the page for another state", page, "did not finish")
	if _, err := io.WriteString(setup.keyboard, "what?\n"+stale+"\n\n  "+back+" \r\n"); err != nil {
		t.Fatal(err)
	}
	setup.exits(0, "has no code", "lacks the state", "Keep the variables")
	if n := w.hub.Count("POST", "conversions$"); n != 1 {
		t.Errorf("%d codes were exchanged, want only the one with the right state", n)
	}
	if !regexp.MustCompile(`^(RALPH_\w+=[\w+/=:.]+\n){4}$`).MatchString(setup.stdout()) {
		t.Fatal("standard output should be four variables that need no quotes")
	}
	navigate(t, setup.read(installLink), nil)
	w.serveFrom(newAccount(t, strings.Fields(setup.stdout())...))
}

func TestSetupKeepsSavedCredentials(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	user := newAccount(t, "RALPH_GITHUB_API_URL="+w.hub.APIURL())
	first := user.start("setup", "--print-env")
	createApp(t, first)
	first.exits(0)

	user.start("setup").exits(2, "already holds", "--force")
	user.start("setup", "--print-env", "--org", "acme").exits(2, "already holds")
	w.hub.Inject(fakehub.Fault{Path: "conversions$", Status: http.StatusNotFound})
	failed := user.start("setup", "--force")
	w.wantText("the page after a refused code", createApp(t, failed), "did not finish")
	failed.exits(1, "a code works once")
	if again := user.start("setup", "--print-env").exits(0); again.stdout() != first.stdout() {
		t.Error("the saved credentials have changed")
	}

	if err := os.WriteFile(user.savedCredentials(), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	user.start("setup").exits(2, "app.json", "--force")
	forced := user.start("setup", "--force")
	createApp(t, forced)
	forced.exits(0)
	user.start("setup", "--print-env").exits(0, w.hub.App().WebhookSecret)
}

func TestSetupWithAPublicURL(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	user := newAccount(t, "RALPH_GITHUB_API_URL="+w.hub.APIURL())
	user.start("setup", "--url", "ralph.example.com").exits(2, "not a web address")
	user.start("setup", "--org", "acme/shop").exits(2, "name alone")

	setup := user.with("BROWSER=true").start("setup", "--url", "https://ralph.example.com/")
	setup.read("If no page has opened")
	form, _ := navigate(t, setup.read(startLink), nil)
	w.wantText("the manifest", attribute(t, form, "value"), `{"url":"https://ralph.example.com/webhook","active":true}`, `"public":false`)
	if code := setup.terminate(); code != 130 {
		t.Errorf("an interrupted setup exited with %d, want 130", code)
	}
}

func TestSetupMakesAMissingWebhookSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	setup := newAccount(t, "RALPH_GITHUB_API_URL="+w.hub.APIURL()).start("setup", "--print-env")
	form, _ := navigate(t, setup.read(startLink), nil)
	// GitHub makes no secret for an App with no webhook.
	navigate(t, submitManifest(t, strings.Replace(form, "hook_attributes", "unused", 1)), nil)
	setup.exits(0, `RALPH_WEBHOOK_SECRET=\w{26}\n`, "GitHub made no webhook secret")
}
