package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

// operator returns an account that has the stand-in's App and a model key.
func (w *world) operator(t *testing.T) account {
	app := w.hub.App()
	return newAccount(t, "RALPH_APP_ID="+strconv.FormatInt(app.ID, 10), "RALPH_PRIVATE_KEY="+string(app.PrivateKey),
		"RALPH_WEBHOOK_SECRET="+app.WebhookSecret, "RALPH_GITHUB_API_URL="+w.hub.APIURL(),
		"ANTHROPIC_API_KEY=dummy-model-key", "ANTHROPIC_BASE_URL="+w.url)
}

func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.createRepo("acme/shop", "", nil)
	file := filepath.Join(tempDir(t), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		variable string
		code     int
		want     string
	}{
		{"RALPH_CONCURRENCY=2", 0, `(?s)ok +settings.*ok +App.*ok +installation.*ok +Redis.*ok +git.*disk.*sandbox.*ok +agent`},
		{"RALPH_CONCURRENCY=many", 1, `(?s)FAIL +settings +RALPH_CONCURRENCY.*ok +App`},
		{"RALPH_APP_ID=", 1, "FAIL +settings .*`ralph setup`"},
		{"RALPH_APP_ID=987654", 1, `FAIL +App .*\n +Fix: check RALPH_APP_ID`},
		{"RALPH_PRIVATE_KEY=not-a-private-key", 1, `FAIL +App .*\n +Fix: generate a private key`},
		{"RALPH_ALLOWED_OWNERS=others", 1, `FAIL +installation +acme is ignored\n +Fix: add it to RALPH_ALLOWED_OWNERS`},
		{"RALPH_REDIS_URL=unix://" + file, 1, `FAIL +Redis .*\n +Fix: start Redis`},
		{"RALPH_DATA_DIR=" + file, 1, `FAIL +disk .*\n +Fix: set RALPH_DATA_DIR`},
		{"RALPH_NETWORK=allowlist", 0, `ok +network +commands reach only`},
		{"RALPH_NETWORK_ALLOW=https://example.com", 1, `(?s)FAIL +settings +RALPH_NETWORK_ALLOW.*entry 1.*allowlist would work here`},
		{"RALPH_SANDBOX=off", 0, `warn +sandbox +it is off`},
		{"PATH=" + tempDir(t), 1, `FAIL +git .*install git`},
		{"RALPH_TOOLS=off", 0, `ok +tools +RALPH_TOOLS is off`},
		{"ANTHROPIC_API_KEY=", 1, `FAIL +agent .*ANTHROPIC_API_KEY`},
	} {
		doctor := w.operator(t).with(c.variable).start("doctor", "--agent", "api").exits(c.code, c.want)
		w.wantNoText("the report", doctor.screen(), "dummy-model-key", "not-a-private-key", w.hub.App().WebhookSecret)
	}

	w.createRepo("globex/shop", "", nil)
	w.hub.Suspend("acme")
	w.operator(t).start("doctor", "--agent", "api").exits(0, "warn +installation +acme has suspended", "ok +installation +globex")
}

func TestDoctorChecksPermissionsAndEvents(t *testing.T) {
	t.Parallel()
	permissions := fakehub.DefaultPermissions()
	permissions["contents"] = "read"
	w := newWorld(t, fakehub.Options{Permissions: permissions, Events: []string{"issues"}})
	w.createRepo("acme/shop", "", nil)
	w.operator(t).start("doctor", "--agent", "api").exits(1,
		"FAIL +permissions +the App lacks contents: write", "warn +events .*issue_comment.*pull_request_review_comment, pull_request_review_thread", "acme has not approved contents: write")
}

func TestDoctorChecksRedis(t *testing.T) {
	t.Parallel()
	url, _ := startRedis(t)
	web := newAccount(t, "RALPH_WEBHOOK_SECRET=a-webhook-secret")
	web.start("doctor", "--role", "web").exits(1, "needs RALPH_REDIS_URL")
	web.with("RALPH_REDIS_URL="+url).start("doctor", "--role", "web").exits(0, "ok +Redis", "Fix: set appendonly yes")
}

func TestDoctorRefusesRedisCluster(t *testing.T) {
	t.Parallel()
	url, _ := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", testenv.Port(t))
	newAccount(t, "RALPH_WEBHOOK_SECRET=a-webhook-secret", "RALPH_REDIS_URL="+url).start("doctor", "--role", "web").
		exits(1, `FAIL +Redis +it is a Redis Cluster.*\n +Fix: point RALPH_REDIS_URL at a single Redis`)
}

func TestLiveDoctorTriesEachStepAndCleansUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	for _, c := range []struct {
		name     string
		settings fakehub.Settings
		rules    []fakehub.Rule
		fault    fakehub.Fault
		code     int
		want     string
	}{
		{name: "plain", want: `(?s)ok +record ref.*ok +signed commit.*ok +atomic push.*ok +pull request.*ok +ready.*ok +check run.*ok +thread reply.*ok +clean-up +#1 is closed`},
		{
			name: "old", settings: fakehub.Settings{OnlyBranches: true, NoSigning: true, NoDrafts: true},
			want: `(?s)warn +record ref .*refs/heads/ralph-records/.*warn +signed commit.*ok +atomic push.*warn +pull request.*ok +thread reply`,
		},
		{
			name: "strict", settings: fakehub.Settings{NoSigning: true}, rules: []fakehub.Rule{{Type: "required_signatures"}}, code: 1,
			want: `(?s)FAIL +signed commit.*Fix: .*FAIL +atomic push.*Fix: exclude ralph/\*.*not tried`,
		},
		{
			name: "unchecked", rules: []fakehub.Rule{{Type: "required_signatures"}}, code: 1,
			fault: fakehub.Fault{Method: "POST", Path: "/unchecked/check-runs$", Status: 403},
			want:  `(?s)ok +atomic push.*FAIL +check run.*Fix: give the App Checks: write.*ok +thread reply`,
		},
	} {
		repo := w.createRepo("acme/"+c.name, "", nil)
		if _, err := repo.Push("writer", "main", "Add history", fakehub.Files{"NOTE": "note\n"}); err != nil {
			t.Fatal(err)
		}
		repo.Configure(c.settings)
		if repo.SetRules(c.rules...); c.fault.Status != 0 {
			w.hub.Inject(c.fault)
		}
		w.operator(t).start("doctor", "--agent", "api", "--live", repo.FullName()).exits(c.code, c.want)
		refs, err := repo.Refs()
		maps.DeleteFunc(refs, func(ref, _ string) bool { return ref == "refs/heads/main" || strings.HasPrefix(ref, "refs/pull/") })
		if err != nil || len(refs) > 0 || slices.ContainsFunc(repo.Pulls(), func(p fakehub.Pull) bool { return p.Open }) {
			t.Errorf("%s is left with the refs %v (%v), or an open pull request", c.name, refs, err)
		}
	}
	w.operator(t).start("doctor", "--agent", "api", "--live", "acme/typo").exits(1, `FAIL +repository +acme/typo does not exist.*\n +Fix: .*installations/new`)
	w.operator(t).start("doctor", "--live", "shop").exits(2, "OWNER/REPO")
	w.wantSessions("", "", 0)
}
