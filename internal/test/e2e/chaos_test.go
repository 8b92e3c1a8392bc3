package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

// chaosSize is one form of the chaos test. Its repositories take the values of parallel in turn.
type chaosSize struct {
	repos, issues, stories, workers, faults int
	parallel                                []int
	seed                                    uint64
}

// readChaosSize reads CHAOS (long, or unset), CHAOS_SEED and CHAOS_PARALLEL.
func readChaosSize(t *testing.T) chaosSize {
	size := chaosSize{repos: 2, issues: 8, stories: 3, workers: 3, faults: len(chaosFaults), parallel: []int{1, 4}}
	if os.Getenv("CHAOS") == "long" {
		size.repos, size.issues, size.stories, size.faults = 10, 150, 5, 20*len(chaosFaults)
	}
	var err error
	if size.seed, err = strconv.ParseUint(cmp.Or(os.Getenv("CHAOS_SEED"), "1"), 10, 64); err != nil {
		t.Fatalf("reading CHAOS_SEED: %v", err)
	}
	if text := os.Getenv("CHAOS_PARALLEL"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil {
			t.Fatalf("reading CHAOS_PARALLEL: %v", err)
		}
		size.parallel = []int{n}
	}
	return size
}

// fleet is an installation on one Redis. Its first worker is never killed, so that a leak has time to show.
type fleet struct {
	*world
	random   *rand.Rand
	redisURL string
	redis    *os.Process
	web      *server
	workers  []*server
	// disks are the workers' data directories, all of them under root.
	root  string
	disks []string
	money *payments
	runs  []run
	// retried has the time of each run's last `/ralph retry`.
	retried map[string]time.Time
}

func newFleet(w *world, size chaosSize) *fleet {
	f := &fleet{world: w, random: rand.New(rand.NewPCG(size.seed, 0)), root: tempDir(w.t)} //nolint:gosec // seeded on purpose
	f.root, _ = filepath.EvalSymlinks(f.root)                                              // sessions report their real path
	f.redisURL, f.redis = startRedis(w.t)
	f.money, f.retried = newPayments(w.t), map[string]time.Time{}
	w.agent(f.money.script)
	f.web = w.launch([]string{"serve", "--role", "web"}, "RALPH_REDIS_URL="+f.redisURL)
	f.web.awaitReady()
	w.hub.SetWebhookURL(f.web.url + "/webhook")
	f.workers = make([]*server, size.workers)
	for i := range size.workers {
		f.disks = append(f.disks, filepath.Join(f.root, strconv.Itoa(i)))
	}
	return f
}

// startWorker gives the worker's checkouts a small disk of their own, which a session can fill.
func (f *fleet) startWorker(i int) {
	f.launcher = onSmallDisk(f.t, filepath.Join(f.disks[i], "work"))
	f.workers[i] = f.launch([]string{"serve", "--role", "worker"}, "RALPH_REDIS_URL="+f.redisURL, "RALPH_DATA_DIR="+f.disks[i],
		"RALPH_CONCURRENCY=2", "RALPH_POLL_INTERVAL=10s", "RALPH_ADMIN_TOKEN="+gaugeReader,
		"ANTHROPIC_API_KEY=dummy-anthropic-key", "ANTHROPIC_BASE_URL="+f.money.url)
	f.workers[i].awaitReady()
}

// onSmallDisk returns a launcher under which dir is a file system of 400 MiB.
func onSmallDisk(t testing.TB, dir string) []string {
	t.Helper()
	launcher := []string{testenv.Program(t, "unshare"), "--map-root-user", "--mount", "sh", "-ec", `mkdir -p "$0"; mount -t tmpfs -o size=400m tmpfs "$0"; exec "$@"`, dir}
	if exec.CommandContext(t.Context(), launcher[0], append(launcher[1:], "true")...).Run() != nil {
		testenv.Skip(t, "this machine allows no mount namespace")
	}
	return launcher
}

// replaceWorker ends a worker other than the first, if it can during a session or just after, and starts another.
func (f *fleet) replaceWorker(end func(i int)) {
	i := 1 + f.random.IntN(len(f.workers)-1)
	busy := func(s session) bool { return strings.HasPrefix(s.Dir, f.disks[i]+"/") }
	seen, deadline := len(f.sessions("", "")), time.Now().Add(3*time.Second)
	for !slices.ContainsFunc(f.sessions("", "")[seen:], busy) && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(time.Duration(f.random.IntN(600)) * time.Millisecond)
	end(i)
	f.money.noteCut(!f.workers[i].cmd.ProcessState.Success())
	f.startWorker(i)
}

// spoil returns a fault that spoils the next one or two requests like each of the given ones.
func spoil(faults ...fakehub.Fault) func(*fleet) {
	return func(f *fleet) {
		for _, fault := range faults {
			fault.Times = 1 + f.random.IntN(2)
			f.hub.Inject(fault)
		}
	}
}

var chaosFaults = []struct {
	name  string
	apply func(*fleet)
}{
	{"kill -9", func(f *fleet) { f.replaceWorker(func(i int) { f.workers[i].kill() }) }},
	{"kill -9 and lose the disk", func(f *fleet) {
		f.replaceWorker(func(i int) {
			f.workers[i].kill()
			f.disks[i] += "+"
		})
	}},
	{"SIGTERM", func(f *fleet) {
		f.replaceWorker(func(i int) {
			if code := f.workers[i].terminate(); code != 0 {
				f.t.Errorf("a worker exited with %d after SIGTERM, want 0", code)
			}
		})
	}},
	{"flush Redis", func(f *fleet) { flushRedis(f.t, f.redisURL) }},
	{"pause Redis", func(f *fleet) {
		_ = f.redis.Signal(syscall.SIGSTOP)
		time.Sleep(time.Duration(1000+f.random.IntN(5000)) * time.Millisecond)
		_ = f.redis.Signal(syscall.SIGCONT)
	}},
	{"lose webhooks", func(f *fleet) {
		f.hub.SetWebhookURL("")
		time.AfterFunc(3*time.Second, func() { f.hub.SetWebhookURL(f.web.url + "/webhook") })
	}},
	{"repeat webhooks", func(f *fleet) {
		sent := f.hub.Deliveries()
		for range 5 {
			f.hub.Redeliver(sent[f.random.IntN(len(sent))].GUID)
		}
	}},
	{"revoke tokens", func(f *fleet) { f.hub.ExpireTokens() }},
	{"5xx", spoil(fakehub.Fault{Path: "^/repos/", Status: 503}, fakehub.Fault{Path: `\.git/`, Status: 500})},
	{"502 after a write", spoil(
		fakehub.Fault{Method: "POST", Path: "/pulls$", Status: 502, After: true},
		fakehub.Fault{Method: "POST", Path: "/comments$", Status: 502, After: true},
		fakehub.Fault{Method: "POST", Path: "/check-runs$", Status: 502, After: true},
	)},
	{"no answer to a push", spoil(fakehub.Fault{Path: "git-receive-pack$", Drop: true, After: true})},
	{"hang, then drop", spoil(fakehub.Fault{Path: "^/repos/", Hang: 2 * time.Second, Drop: true})},
	{"primary limit", spoil(fakehub.Fault{Path: "^/repos/", Limit: fakehub.Primary, RetryAfter: 2 * time.Second})},
	{"secondary limit", spoil(fakehub.Fault{Path: "^/repos/", Limit: fakehub.Secondary, Status: 429, RetryAfter: time.Second})},
	{"delete a status comment", func(f *fleet) {
		if issues := f.repo.Issues(); len(issues) > 0 {
			for _, c := range f.repo.Comments(issues[f.random.IntN(len(issues))].Number) {
				f.repo.DeleteComment("admin", c.ID)
			}
		}
	}},
	{"usage limit", inSession(begin + "puppet ask limit")},
	{"provider outage", inSession(begin + "puppet ask outage")},
	{"no credit", inSession(begin + "puppet ask credit")},
	{"budget used up", inSession(begin + "puppet ask dear; puppet ask more")},
	{"question", inSession(begin + say("<promise>BLOCKED: Which colour?</promise>"))},
	{"full disk", inSession(begin + `fallocate -l 200M "$TMPDIR/large" || true; echo No space left on device >&2; exit 1`)},
	{"gate killed", inSession(begin + finish + `echo '[ -e "$TMPDIR/once" ] || { touch "$TMPDIR/once"; kill -KILL $PPID; }' > "tests/killed${RALPH_STORY_ID}_test.sh"`)},
	{"agent cannot start", inSession("exit 127")},
	{"stop", func(f *fleet) {
		if i := slices.IndexFunc(f.runs, func(r run) bool { return strings.Contains(r.status(), "in progress") }); i >= 0 {
			r := f.runs[i]
			r.repo.Comment("writer", r.number, "/ralph stop")
			// With no webhook, a stop takes up to ten seconds.
			for _, after := range []time.Duration{0, 5 * time.Second, 10 * time.Second} {
				time.AfterFunc(after, func() { f.money.noteCut(false) })
			}
		}
	}},
	{"refuse pushes", func(f *fleet) {
		repo := f.repo
		repo.SetRules(fakehub.Rule{Type: "update", Branches: "ralph/**"})
		time.AfterFunc(4*time.Second, func() { repo.SetRules() })
	}},
}

func flushRedis(t testing.TB, url string) {
	t.Helper()
	options, err := redis.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()
	if err := client.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
}

func TestChaos(t *testing.T) {
	size := readChaosSize(t)
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.hub.SetRateLimit(1_000_000, time.Hour)
	w.hub.SetPageSize(4)
	var repos []*fakehub.Repo
	for i := range size.repos {
		repos = append(repos, w.createRepo(fmt.Sprintf("acme/shop%d", i), fmt.Sprintf(`"parallel": %d`, size.parallel[i%len(size.parallel)]), nil))
	}
	f := newFleet(w, size)
	f.startWorker(0)
	w.repo = w.createRepo("acme/warm", "", nil)
	w.label(stories(1)).done()
	before := f.workers[0].atRest(f.root, usage{})
	for i := 1; i < size.workers; i++ {
		f.startWorker(i)
	}

	began := time.Now()
	graph := slices.Repeat([]string{`"dependsOn": []`}, size.stories)
	graph[size.stories-1] = `"dependsOn": ["US-001"]`
	labelUpTo := func(n int) {
		for len(f.runs) < min(n, size.issues) {
			w.repo = repos[len(f.runs)%len(repos)]
			named := fmt.Sprintf(`{"description": "Run %d", `, len(f.runs))
			f.runs = append(f.runs, w.label(named+stories(size.stories, graph...)[1:]))
		}
	}
	var order []int
	for i := range size.faults {
		// Issues and faults are spread over the work, however fast the machine is.
		labelUpTo(2*size.workers + i*size.issues/size.faults*5/4)
		f.awaitProgress(func() bool { return len(w.sessions("review", "")) > i*size.issues*size.stories/size.faults*7/10 })
		time.Sleep(time.Duration(f.random.IntN(300)) * time.Millisecond)
		if len(order) == 0 {
			order = f.random.Perm(len(chaosFaults))
		}
		fault := chaosFaults[order[0]]
		order = order[1:]
		t.Logf("%4.0f s: %s", time.Since(began).Seconds(), fault.name)
		fault.apply(f)
	}
	// Every fault has to meet a session, even if that takes more issues.
	for ; ; size.issues++ {
		labelUpTo(size.issues)
		if f.awaitProgress(func() bool { return !slices.ContainsFunc(f.runs, run.unfinished) }); f.money.waiting() == 0 {
			break
		}
	}
	took := time.Since(began)

	for _, r := range f.runs {
		r.wantWhole(size.stories)
	}
	ledger, served := f.wantLedger()
	t.Logf("the ledger has $%.3f of the $%.3f served, after %d kills; %d sessions were cut off as they finished, and bought again",
		ledger, served, f.money.kills, f.money.wantNothingBoughtTwice(t))
	after := f.workers[0].atRest(f.root, before)
	t.Logf("seed %d, parallel %v: %d ready pull requests in %s, after %d faults of %d kinds; %d implementing sessions for %d stories",
		size.seed, size.parallel, len(f.runs), took.Round(time.Second), size.faults, len(chaosFaults),
		len(w.sessions("implement", ""))-1, size.issues*size.stories)
	t.Logf("the first worker had %+v before and %+v after", before, after)
	if after.exceeds(before) {
		t.Errorf("the first worker has grown from %+v to %+v", before, after)
	}
}

func (r run) unfinished() bool { return r.state() != "ralph:done" || r.status() == "" }

// awaitProgress waits for as long as sessions keep coming, and fails at once when a run is blocked for no fault of the test's.
func (f *fleet) awaitProgress(reached func() bool) {
	f.t.Helper()
	for seen, last := 0, time.Now(); !reached(); time.Sleep(100 * time.Millisecond) {
		if n := len(f.sessions("", "")); n > seen {
			seen, last = n, time.Now()
		}
		for _, r := range f.runs {
			stalled := time.Since(last) > 2*patience && r.unfinished()
			if stalled || r.state() == "ralph:blocked" && !f.retryIfAsked(r) {
				f.t.Fatalf("%s#%d is stuck as %q:\n%s\n%s", r.repo.FullName(), r.number, r.state(), r.status(), r.recorded("state.json"))
			}
		}
	}
}

// wantWhole checks that a finished run has lost nothing and doubled nothing.
func (r run) wantWhole(stories int) {
	r.t.Helper()
	var got, want []string
	for _, c := range r.commits() {
		got = append(got, c.Subject)
	}
	for i := 1; i <= stories; i++ {
		want = append(want, fmt.Sprintf("feat: US-%03[1]d - Story %[1]d", i))
	}
	name := fmt.Sprintf("%s#%d", r.repo.FullName(), r.number)
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("%s has the commits %q, want %q", name, got, want)
	}
	if pull := r.pull(); pull.Draft || !pull.Open || strings.Count(r.status(), "- [x]") != stories {
		r.t.Errorf("%s should be ready with every story ticked, but has %+v and the status:\n%s", name, pull, r.status())
	}
	if r.file("src/half.txt") != "" {
		r.t.Errorf("%s has a file from a session that never ended", name)
	}
	if forced := r.repo.ForcePushes(); len(forced) > 0 {
		r.t.Errorf("%s has the force pushes %+v", name, forced)
	}
}
