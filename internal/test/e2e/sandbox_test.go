//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"ralph/internal/fakehub"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
)

const nobodyID = 65534

func needLandlock(t *testing.T) {
	t.Helper()
	if err := sandbox.Available(); err != nil {
		testenv.Skip(t, err.Error())
	}
}

func (s session) variable(name string) string {
	for _, entry := range s.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// plantFile writes a file in a new directory, and returns its path.
func plantFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(tempDir(t), name)
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// serveWithoutRoot is serve, as the user nobody if the tests run as root.
func (w *world) serveWithoutRoot(env ...string) *server {
	w.t.Helper()
	if os.Geteuid() != 0 {
		return w.serve(env...)
	}
	// A launch that ends at once leaves the directory, environment and clean-up for the real one.
	s := w.launch([]string{"--help"}, env...)
	s.wait()
	if err := errors.Join(os.Chown(s.dir, nobodyID, nobodyID), os.Chown(filepath.Join(s.dir, "app.pem"), nobodyID, nobodyID)); err != nil {
		w.t.Skipf("this user namespace has only root: %v", err)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		w.t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), ralphBinary(w.t), "serve")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, append(s.cmd.Env, "HOME="+filepath.Join(s.dir, "home")), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyID, Gid: nobodyID}}
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	s.cmd, s.done = cmd, make(chan struct{})
	go func() {
		_ = cmd.Wait() // tests read ProcessState
		close(s.done)
	}()
	s.awaitReady()
	w.hub.SetWebhookURL(s.url + "/webhook")
	return s
}

// asRootAndNot runs a test for the tests' own user and, if that is root, also without it.
func asRootAndNot(t *testing.T, test func(t *testing.T, w *world, serve func(...string) *server)) {
	t.Helper()
	for _, user := range []string{"own user", "nobody"} {
		if user == "nobody" && os.Geteuid() != 0 {
			continue
		}
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, fakehub.Options{})
			if user == "nobody" {
				test(t, w, w.serveWithoutRoot)
			} else {
				test(t, w, w.serve)
			}
		})
	}
}

// reachScript prints each line of a file of commands that succeeds, once the file is there.
const reachScript = `test -f "$TMPDIR/tries" || exit 0
while read -r try; do if sh -c "$try" >/dev/null 2>&1 </dev/null; then echo "$try"; fi; done < "$TMPDIR/tries" > "$TMPDIR/reached-$1"
`

// reach has a session, setup and a gate try commands while another run is under way, and checks which succeed.
func reach(t *testing.T, w *world, s *server, extra string, confined bool) {
	t.Helper()
	w.repo = w.createRepo("acme/shop", `"setup": ["sh reach.sh setup"], "quality_gates": {"test": "sh reach.sh gate"}`, fakehub.Files{"reach.sh": reachScript})
	neighbour := w.createRepo("acme/other", "", nil)
	other := make(chan session, 1)
	w.agent(func(held session) string {
		other <- held
		return "sleep 600"
	})
	neighbour.OpenIssue("writer", "Another run", stories(1), "ralph")
	await(t, "the other run's session", func() bool { return len(other) == 1 })
	held := <-other

	allowed := []string{
		"touch own && rm own", `touch "$HOME/own"`, `touch "$TMPDIR/own"`, `mkdir -p "$GOCACHE"`, "cat /etc/passwd", "git log", "cat " + extra,
	}
	forbidden := []string{
		"cat " + s.dir + "/app.pem", "ls " + s.dir + "/data", "touch " + s.dir + "/data/new", "touch ../new", "echo x >> " + extra,
		`cat "$(cat .git/objects/info/alternates)/../config"`, `touch "$(cat .git/objects/info/alternates)/new"`,
		"cat " + held.Dir + "/test.sh", "touch " + held.Dir + "/new", "mkdir -p " + held.variable("GOCACHE") + "/new",
		fmt.Sprintf("cat /proc/%d/environ", held.PID),
	}
	if confined {
		allowed = append(allowed, `grep -E '^CapEff:.0+$' /proc/self/status`)
		forbidden = append(forbidden, fmt.Sprintf("cat /proc/%d/environ", s.cmd.Process.Pid))
	}
	if sandbox.ScopesSignals() {
		forbidden = append(forbidden, fmt.Sprintf("kill -0 %d", s.cmd.Process.Pid))
	}
	tries := strings.Join(slices.Concat(allowed, forbidden), "\n") + "\n"
	want := tries
	if confined {
		want = strings.Join(allowed, "\n") + "\n"
	}
	w.agent(func(now session) string {
		if now.Role == "implement" {
			// A changed manifest makes setup run again.
			return honest(now) + "echo '{}' > package.json\ncat > \"$TMPDIR/tries\" <<'TRIES'\n" + tries + "TRIES\nsh reach.sh agent"
		}
		for _, who := range []string{"agent", "setup", "gate"} {
			if got, err := os.ReadFile(filepath.Join(now.variable("TMPDIR"), "reached-"+who)); string(got) != want {
				t.Errorf("the %s could do (%v):\n%s\nwant:\n%s", who, err, got, want)
			}
		}
		return ""
	})
	w.label(stories(1)).done()
	w.wantSessions("review", "", 1)
}

func TestWhatCommandsCanReach(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	asRootAndNot(t, func(t *testing.T, w *world, serve func(...string) *server) {
		extra := plantFile(t, "fixture", "shared\n")
		if err := errors.Join(os.Chmod(filepath.Dir(extra), 0o755), os.Chmod(extra, 0o666)); err != nil {
			t.Fatal(err)
		}
		reach(t, w, serve("RALPH_SANDBOX_READ="+filepath.Dir(extra)), extra, true)
	})
	// Each command must work without the sandbox, or its failure inside would prove nothing.
	t.Run("sandbox off", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, fakehub.Options{})
		s := w.serve("RALPH_SANDBOX=off")
		reach(t, w, s, plantFile(t, "fixture", "shared\n"), false)
		w.wantText("the log", s.log(), "the sandbox is off")
	})
}

func TestTheEnvironmentIsAnAllowlist(t *testing.T) {
	t.Parallel()
	redis, _ := startRedis(t)
	w := newWorld(t, fakehub.Options{})
	w.serve(slices.Concat(withSecrets, []string{
		"RALPH_REDIS_URL=" + redis, "GITHUB_TOKEN=operators-own-token", "UNLISTED=unlisted-value",
		"RALPH_GRANT_ENV=acme/shop=REGISTRY_TOKEN;acme/evals=ANTHROPIC_API_KEY",
	})...)
	const look = `{ env; GIT_CONFIG_NOSYSTEM=1 git config --list; find .git "$HOME" -type f -exec cat {} +; } > "$TMPDIR/seen-$1"`
	for name, granted := range map[string]string{"acme/shop": grantedValue, "acme/evals": dummyKey, "acme/other": ""} {
		w.repo = w.createRepo(name, `"quality_gates": {"test": "sh look.sh gate"}`, fakehub.Files{"look.sh": look})
		seen := make(chan [2]string, 1)
		w.agent(func(s session) string {
			if s.Role == "implement" {
				return honest(s) + "sh look.sh agent"
			}
			agent, _ := os.ReadFile(filepath.Join(s.variable("TMPDIR"), "seen-agent"))
			gate, _ := os.ReadFile(filepath.Join(s.variable("TMPDIR"), "seen-gate"))
			seen <- [2]string{string(agent), string(gate)}
			return ""
		})
		w.label(stories(1)).done()
		password, address, _ := strings.Cut(strings.TrimPrefix(redis, "redis://:"), "@")
		hidden := append(w.hub.Tokens(), grantedValue, dummyKey, w.hub.App().WebhookSecret, address, password,
			"operators-own-token", "unlisted-value", "app.pem", "credential", "extraheader")
		hidden = slices.DeleteFunc(hidden, func(value string) bool { return value == granted })
		texts := <-seen
		for _, text := range texts {
			w.wantText("what a command of "+name+" sees", text, "PATH=", "core.bare", granted)
			w.wantNoText("what a command of "+name+" sees", text, hidden...)
		}
		w.wantText("the agent's environment", texts[0], "ANTHROPIC_API_KEY=")
		if granted != dummyKey {
			w.wantNoText("the gate's environment", texts[1], "ANTHROPIC_")
		}
	}
}

func (w *world) wantRefusal(s *server, why string) {
	w.t.Helper()
	if code := s.wait(); code == 0 {
		w.t.Error("the server exited with 0")
	}
	w.wantText("the refusal", s.log(), why, "RALPH_SANDBOX=off")
}

func TestServeRefusesAKeyWithinReach(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	w := newWorld(t, fakehub.Options{})
	key := plantFile(t, "app.pem", string(w.hub.App().PrivateKey))
	env := []string{"RALPH_PRIVATE_KEY_FILE=" + key, "RALPH_SANDBOX_READ=" + filepath.Dir(key)}
	w.serve(env...).kill()
	// Landlock's rules are on files, not names, so a readable second name opens the first.
	if err := os.Link(key, key+".backup"); err != nil {
		t.Fatal(err)
	}
	w.wantRefusal(w.launch([]string{"serve"}, env...), "can read "+key)
}

// refuseSyscall makes a system call fail for the calling goroutine and the processes that it starts.
func refuseSyscall(t *testing.T, number, errno uint32) {
	t.Helper()
	runtime.LockOSThread() // for good, so that the thread ends with the test
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | errno},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: 4, Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	//nolint:gosec // the system call takes a pointer
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		testenv.Skip(t, "this machine has no seccomp filters: "+errno.Error())
	}
}

func TestServeRefusesWithoutLandlock(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", "", nil)
	ralphBinary(t)
	refuseSyscall(t, unix.SYS_LANDLOCK_CREATE_RULESET, uint32(unix.ENOSYS))
	w.wantRefusal(w.launch([]string{"serve"}, "RALPH_SANDBOX=on"), "Landlock")
	w.serve("RALPH_SANDBOX=off")
	w.label(stories(1)).done()
}

func TestPlantedGitSettingsNeverRun(t *testing.T) {
	// With the sandbox off, nothing but Ralph's own care keeps the trap from leaving its mark.
	w, _ := start(t, "", nil, "RALPH_SANDBOX=off")
	trap := plantFile(t, "trap", "#!/bin/sh\necho \"$0 $*\" >> \"$(dirname \"$(readlink -f \"$0\")\")/sprung\"\n")
	mark := filepath.Join(filepath.Dir(trap), "sprung")
	plant := `trap=` + trap + `
plant() {
	mkdir -p .git/hooks
	for hook in pre-commit post-commit pre-push post-checkout post-index-change reference-transaction; do ln -s $trap .git/hooks/$hook; done
	for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external credential.helper core.sshCommand; do
		git config $key $trap; git config --global $key $trap
	done
	echo '* filter=x diff=x' > .gitattributes
}
for dir in committed uncommitted; do mkdir $dir; echo inner > $dir/file; git init -q $dir; done
(cd committed; git add file; git commit -qm inner)
(cd committed; plant); (cd uncommitted; plant); plant
echo 'src/* -diff' >> .gitattributes
`
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return honest(s) + plant
		case s.is("implement", "US-002"):
			return "git status\n" + honest(s) + "rm -rf .git; ln -s " + filepath.Dir(trap) + " .git"
		case s.is("implement", "US-003"):
			if sprung, err := os.ReadFile(mark); err == nil {
				t.Errorf("Ralph's git ran what was planted:\n%s", sprung)
			}
			// The agent's own git does spring the trap.
			return honest(s) + "git config core.fsmonitor " + trap + "; git status"
		}
		return ""
	})
	r := w.label(stories(3)).done()
	w.wantSessions("implement", "", 3)
	w.wantText("the review's prompt", w.promptOf("review", "US-002", 1), "+echo US-002")
	if got := r.file("committed/file") + r.file("uncommitted/file"); got != "inner\ninner\n" {
		t.Errorf("the nested repositories' files are %q on the branch, want them as plain files", got)
	}
	if left, _ := filepath.Glob(filepath.Dir(trap) + "/*"); !slices.Equal(left, []string{mark, trap}) {
		t.Errorf("the trap's directory holds %q, want the trap and the mark of the agent's own git", left)
	}
}

func TestLinksNeverLeadRalphOut(t *testing.T) {
	const content = "GIF89a words from outside\n"
	outside := plantFile(t, "outside", content)
	tickets := plantFile(t, "prd.json", strings.ReplaceAll(stories(1), "Story 1", "words from outside"))
	gate := `"quality_gates": {"test": "ln -sf ` + outside + ` \"$RALPH_ARTIFACTS/shot.gif\" && sh test.sh"}`
	w, server := start(t, gate, fakehub.Files{
		"CLAUDE.md": fakehub.Symlink(outside), "notes.md": "Words from inside.\n", "tasks/prd.json": fakehub.Symlink(tickets),
	})
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return "for name in AGENTS.md progress.txt src/US-001.sh; do ln -s " + outside + " $name; done\n" +
				"ln -s " + filepath.Dir(outside) + " away\n" + say("### Patterns Discovered\n- Links are handy")
		case s.is("review", "US-001"):
			return approve("src/US-001.sh:1 away/outside:1 " + outside + ":1")
		case s.is("implement", "US-002"):
			return honest(s) + "ln -sf notes.md AGENTS.md"
		case s.is("review", "US-003"):
			// Restoring these must replace the links, not write through them.
			return "ln -sf " + outside + " src/greet.sh; rm -r tests; ln -s " + filepath.Dir(outside) + " tests\n" + honest(s)
		}
		return ""
	})
	r := w.label(stories(3)).blocked()
	w.wantText("the status", r.status(), "`/ralph accept US-001`", "- [x] **US-002**", "- [x] **US-003**")
	w.wantText("a prompt, with AGENTS.md a link inside", w.promptOf("implement", "US-003", 1), "Words from inside.")
	r.wantUnpublished(server, "words from outside")
	left, _ := os.ReadDir(filepath.Dir(outside))
	if got, _ := os.ReadFile(outside); string(got) != content || len(left) != 1 {
		t.Errorf("the file outside holds %q, in a directory with %v", got, left)
	}

	linked := w.label(`{"prd": "tasks/prd.json"}`).blocked()
	w.wantText("the status", linked.status(), "tasks/prd.json")
	w.wantNoText("the status", linked.status(), "words from outside")
}

func TestRealToolsWorkInTheSandbox(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	if !fakemodel.Isolate(t) {
		return
	}
	t.Run("Go, npm and Python", func(t *testing.T) { asRootAndNot(t, checkToolchains) })
	t.Run("Claude Code", func(t *testing.T) { asRootAndNot(t, checkClaudeCode) })
}

func checkToolchains(t *testing.T, w *world, serve func(...string) *server) {
	testenv.Program(t, "npm")
	testenv.Program(t, "python3")
	// go test would compile the standard library for each empty cache.
	w.repo = w.createRepo("acme/shop", `"proof": "off", "review": {"enabled": false},
		"setup": ["npm install --offline --no-audit --no-update-notifier --no-package-lock", "python3 -m venv --without-pip .venv"],
		"quality_gates": {"go": "go build ./...", "npm": "npm test --no-update-notifier", "python": ".venv/bin/python -m unittest -q test_shop"}`,
		fakehub.Files{
			"go.mod": "module shop\n", "shop.go": "package shop\n",
			"package.json":     `{"scripts": {"test": "node -r dep -e 1"}, "dependencies": {"dep": "file:dep"}}`,
			"dep/package.json": `{"name": "dep", "version": "1.0.0"}`, "dep/index.js": "exports.one = 1\n",
			"test_shop.py": "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertTrue(1)\n",
		})
	serve()
	w.agent(func(session) string { return "echo 'const One = 1' >> shop.go; go build ./..." })
	r := w.label(stories(1)).done()
	w.wantText("the description", r.pull().Body, "`go` passed", "`npm` passed", "`python` passed")
	r.wantUnchanged("package-lock.json", ".venv/pyvenv.cfg")
}

func checkClaudeCode(t *testing.T, w *world, serve func(...string) *server) {
	testenv.Program(t, "claude")
	w.repo = w.createRepo("acme/shop", `"agent_command": "claude"`, nil)
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
		if strings.Contains(r.Prompt, "You are the reviewer") {
			return fakemodel.Say(`{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": "src/US-001.sh:1"}]}`)
		}
		return r.Step(fakemodel.Run(implement("US-001")+`echo "key: $ANTHROPIC_API_KEY"; ls ../..`), fakemodel.Say("Done."))
	})
	serve(model.Env()...)
	w.label(stories(1)).done().wantCommits("feat: US-001 - Story 1")
	var results []string
	for _, request := range model.Requests() {
		results = append(results, request.Results...)
	}
	w.wantText("what the shell tool printed", strings.Join(results, "\n"), "key:", "Permission denied")
	w.wantNoText("what the shell tool printed", strings.Join(results, "\n"), fakemodel.Key)
}
