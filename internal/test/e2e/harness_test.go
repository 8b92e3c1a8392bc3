package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"ralph/internal/fakehub"
	"ralph/internal/git/checkout"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

// patience is how long a test waits for something that must happen. It is no measure of speed.
const patience = 90 * time.Second

var binDir string

func TestMain(m *testing.M) {
	// A test that runs again in a network namespace shares the binaries.
	if binDir = os.Getenv("E2E_BIN"); binDir != "" {
		os.Exit(m.Run())
	}
	var err error
	if binDir, err = os.MkdirTemp("", "ralph-bin"); err == nil {
		err = os.Setenv("E2E_BIN", binDir)
	}
	if err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

// build builds ralph and the puppet into binDir, once. E2E_RACE=1 builds them with the race detector.
var build = sync.OnceValue(func() error {
	// Looking at the sources makes go test run these tests again when one changes.
	err := filepath.WalkDir("../../..", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && (d.Name() == ".git" || d.Name() == ".tools") {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
	if err == nil {
		err = os.Chmod(binDir, 0o755)
	}
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(binDir, "lock"))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return err
	}
	race := "-race=" + strconv.FormatBool(os.Getenv("E2E_RACE") != "")
	out, err := exec.CommandContext(context.Background(), "go", "build", race, "-ldflags=-w", "-o", binDir,
		"ralph/cmd/ralph", "./testdata/puppet").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

func ralphBinary(t testing.TB) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatalf("building ralph: %v", err)
	}
	return filepath.Join(binDir, "ralph")
}

// tempDir is t.TempDir with a short path, for Unix sockets, and a removal that copes with read-only caches.
func tempDir(t testing.TB) string {
	t.Helper()
	return tempDirIn(t, "")
}

func tempDirIn(t testing.TB, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "e2e")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = checkout.Remove(dir) })
	return dir
}

// world is a stand-in for GitHub with one repository, and a puppet for its agent.
type world struct {
	t    testing.TB
	hub  *fakehub.Hub
	repo *fakehub.Repo
	*puppet
	// launcher, if set, is the command through which servers are started.
	launcher []string
}

// newWorld returns a world with no repository yet.
func newWorld(t testing.TB, opts fakehub.Options) *world {
	t.Helper()
	opts.Dir = tempDir(t)
	hub, err := fakehub.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hub.Close() })
	// Servers get a raised RALPH_GITHUB_WRITES_PER_MINUTE, and so the limit for an hour is raised too.
	hub.SetContentLimit(100_000, time.Hour)
	return &world{t: t, hub: hub, puppet: newPuppet(t)}
}

// start returns a world with the sample project, changed by files and settings, and one server on the embedded queue
// or, under TestOnRedis or with E2E_REDIS=1, on Redis.
func start(t *testing.T, settings string, files fakehub.Files, env ...string) (*world, *server) {
	t.Helper()
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", settings, files)
	if strings.HasPrefix(t.Name(), "TestOnRedis/") || os.Getenv("E2E_REDIS") != "" {
		url, _ := startRedis(t)
		env = append(env, "RALPH_REDIS_URL="+url)
	}
	return w, w.serve(env...)
}

// server is one `ralph serve` process.
type server struct {
	t   testing.TB
	url string
	// dir holds its log, its key and, unless it was told otherwise, its data.
	dir  string
	cmd  *exec.Cmd
	done chan struct{}
}

// serve starts a server and sends it the webhooks. The variables in env win over the usual ones.
func (w *world) serve(env ...string) *server {
	w.t.Helper()
	s := w.launch([]string{"serve"}, env...)
	s.awaitReady()
	w.hub.SetWebhookURL(s.url + "/webhook")
	return s
}

// launch starts ralph with the App's credentials and a clean environment, and does not wait for it.
func (w *world) launch(args []string, env ...string) *server {
	w.t.Helper()
	s := &server{t: w.t, dir: tempDir(w.t), done: make(chan struct{})}
	app, key := w.hub.App(), filepath.Join(s.dir, "app.pem")
	if err := os.WriteFile(key, app.PrivateKey, 0o600); err != nil {
		w.t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		w.t.Fatal(err)
	}
	defer log.Close()
	confined := "on"
	if sandbox.Available() != nil {
		confined = "off"
	}
	argv := slices.Concat(w.launcher, []string{ralphBinary(w.t)}, args)
	s.cmd = exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = s.dir, log, log
	s.cmd.Env = append(testenv.Clean(w.t,
		"PATH="+binDir+":"+os.Getenv("PATH"), "RALPH_LISTEN=127.0.0.1:0", "RALPH_DATA_DIR="+filepath.Join(s.dir, "data"),
		"RALPH_APP_ID="+strconv.FormatInt(app.ID, 10), "RALPH_PRIVATE_KEY_FILE="+key, "RALPH_WEBHOOK_SECRET="+app.WebhookSecret,
		"RALPH_GITHUB_API_URL="+w.hub.APIURL(), "RALPH_GITHUB_WRITES_PER_MINUTE=10000",
		"RALPH_SANDBOX="+confined, "RALPH_TOOLS=off", "RALPH_DRAIN_GRACE=0s", "GORACE=halt_on_error=1 atexit_sleep_ms=0",
	), env...)
	if err := s.cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	go func() {
		_ = s.cmd.Wait() // tests read ProcessState
		close(s.done)
	}()
	w.t.Cleanup(func() {
		s.kill()
		if text := s.log(); w.t.Failed() {
			w.t.Logf("the log of ralph %v:\n%s", args, text[max(0, len(text)-8000):])
		}
	})
	return s
}

var listening = regexp.MustCompile(`address\W+(127\.0\.0\.1:\d+)`)

func (s *server) awaitReady() {
	s.t.Helper()
	await(s.t, "the server to be ready", func() bool {
		select {
		case <-s.done:
			s.t.Fatalf("the server exited: %v", s.cmd.ProcessState)
		default:
		}
		match := listening.FindStringSubmatch(s.log())
		if match == nil {
			return false
		}
		s.url = "http://" + match[1]
		return status(s.t, s.url+"/readyz") == http.StatusOK
	})
}

func (s *server) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

// kill is kill -9.
func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	<-s.done
}

// terminate sends SIGTERM and returns the exit code.
func (s *server) terminate() int {
	s.t.Helper()
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	return s.wait()
}

func (s *server) wait() int {
	s.t.Helper()
	select {
	case <-s.done:
	case <-time.After(patience):
		s.t.Fatal("ralph did not exit")
	}
	return s.cmd.ProcessState.ExitCode()
}

// status returns the status of a GET, or 0 when there is no answer.
func status(t testing.TB, url string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// startRedis starts a real Redis and returns its URL and process.
func startRedis(t testing.TB, args ...string) (string, *os.Process) {
	t.Helper()
	program := testenv.Program(t, "redis-server")
	port := testenv.Port(t)
	address := "127.0.0.1:" + port
	password := rand.Text()
	cmd := exec.CommandContext(context.Background(), program, append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", password}, args...)...)
	cmd.Dir = tempDir(t)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	await(t, "Redis to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "redis://:" + password + "@" + address, cmd.Process
}

func await(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
