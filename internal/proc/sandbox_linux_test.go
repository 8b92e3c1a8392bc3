package proc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

// worker returns the profile of a worker whose key and data directory lie in a readable directory, and that directory.
func worker(t *testing.T) (sandbox.Profile, string) {
	t.Helper()
	if err := sandbox.Available(); err != nil {
		testenv.Skip(t, err.Error())
	}
	root := t.TempDir()
	for _, name := range []string{"public", "key.pem", "data/objects/pack", "data/other/file", "data/run/src/own"} {
		write(t, filepath.Join(root, name), "content")
	}
	return sandbox.Profile{
		Enabled: true, Read: []string{root}, Deny: []string{root + "/data", root + "/key.pem"}, Environ: os.Environ(),
	}, root
}

func confinedSite(t *testing.T) Site {
	t.Helper()
	profile, root := worker(t)
	dir := root + "/data/run"
	l := sandbox.Layout{
		Checkout: dir + "/src", Home: dir + "/home", Temp: dir + "/tmp", Cache: dir + "/cache", Read: []string{root + "/data/objects"},
	}
	policy, env, err := profile.Prepare(l)
	if err != nil {
		t.Fatal(err)
	}
	return Site{Dir: l.Checkout, Temp: l.Temp, Env: append(env, "ROOT="+root), Sandbox: policy}
}

// withAndWithoutNamespace runs a test at both kinds of confined site.
func withAndWithoutNamespace(t *testing.T, test func(*testing.T, Site)) {
	t.Helper()
	t.Run("plain", func(t *testing.T) { test(t, confinedSite(t)) })
	t.Run("own", func(t *testing.T) { test(t, isolated(t, confinedSite(t))) })
}

func TestConfinedReach(t *testing.T) {
	t.Parallel()
	withAndWithoutNamespace(t, checkReach)
}

func checkReach(t *testing.T, s Site) {
	for _, script := range []string{
		`cat own $ROOT/public $ROOT/data/objects/pack /etc/passwd /proc/self/status && ls /etc`,
		`echo x >a && echo y >a && mv a $HOME/a && mktemp && mkdir -p $GOCACHE && mkfifo pipe`,
		`echo x >/dev/null && echo x >/dev/stderr && head -c 1 /dev/urandom && rm $(mktemp -p /dev/shm)`,
		`sleep 600 & kill $!`,
		`test $(grep -cE '^(Cap(Inh|Prm|Eff|Amb):.0+|NoNewPrivs:.1)$' /proc/self/status) = 5`,
		`test $(id -u) != 0 || grep -E '^CapBnd:.0+$' /proc/self/status`,
		`test "$(ls /proc/self/fd | xargs)" = "0 1 2 3"`,
	} {
		if result, output := run(t, s, script); result.ExitCode != 0 {
			t.Errorf("%s: %s", script, output)
		}
	}

	// Each of these must work without the sandbox, or its failure inside would prove nothing.
	open := s
	open.Sandbox = nil
	forbidden := []string{
		`cat $ROOT/key.pem`, `ls $ROOT/data`, `cat $ROOT/data/other/file`, `ln -sf $ROOT/key.pem link && cat link`,
		`ln $ROOT/key.pem hard`, `echo x >>$ROOT/public`, `echo x >>$ROOT/data/objects/pack`, `mkdir ../new`,
		"echo x >" + Quote(t.TempDir()+"/file"), fmt.Sprintf("true </proc/%d/environ", os.Getpid()),
	}
	if sandbox.ScopesSignals() {
		forbidden = append(forbidden, fmt.Sprintf("kill -0 %d", os.Getpid()),
			`for task in /proc/$PPID/task/*; do kill -0 ${task##*/} && exit; done`)
	}
	for _, script := range forbidden {
		if result, _ := run(t, s, script); result.ExitCode == 0 {
			t.Errorf("%s worked in the sandbox", script)
		}
		if result, output := run(t, open, script); result.ExitCode != 0 {
			t.Errorf("%s does not work anywhere: %s", script, output)
		}
	}
}

func TestConfinedSockets(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	withAndWithoutNamespace(t, checkSockets)
}

func checkSockets(t *testing.T, s Site) {
	abi, _ := ll.LandlockGetABIVersion()
	for path, reachable := range map[string]bool{s.Temp + "/s": true, t.TempDir() + "/s": abi < 9 && !s.PrivateTmp()} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", path)
		if err != nil {
			t.Fatal(err)
		}
		result, output := run(t, s, `python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' `+Quote(path))
		if (result.ExitCode == 0) != reachable {
			t.Errorf("%s: exit %d: %s", path, result.ExitCode, output)
		}
		_ = listener.Close()
	}
}

func TestConfinedProjects(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"git": `git init -q && git add . && git commit -m first`,
		"go":  `go mod init example && echo 'package example; func One() int { return 1 }' >one.go && go build ./...`,
		"npm": `mkdir dep && echo '{"name":"dep","version":"1.0.0"}' >dep/package.json && echo 'exports.one = 1' >dep/index.js &&
			echo '{"dependencies":{"dep":"file:dep"},"scripts":{"prepare":"node -r dep -e 1 && touch built"}}' >package.json &&
			npm install --offline --no-audit --no-update-notifier && test -f built`,
		"python3": `python3 -m venv --without-pip env && env/bin/python -c 'import multiprocessing, os, ssl; multiprocessing.Lock(); os.openpty()'`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, program)
			withAndWithoutNamespace(t, func(t *testing.T, s Site) { wantOutcomes(t, s, map[string]bool{script: true}) })
		})
	}
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	if os.Getuid() == 0 {
		asNobody(t, "^TestPostgreSQL$")
		return
	}
	bin := postgreSQL(t)
	s := confinedSite(t)
	s.Env = append(s.Env, "PATH="+bin+":/usr/bin:/bin", "PGDATA=db", "PGHOST="+s.Temp)
	result, output := run(t, s, `initdb --no-sync -A trust -U test >/dev/null && pg_ctl start -s -l log -o "-F -h '' -k $PGHOST" &&
		head -1 db/postmaster.pid >server && psql -U test -d postgres -Atc 'select 6*7'`)
	if result.ExitCode != 0 || output != "42\n" {
		t.Fatalf("exit %d: %s", result.ExitCode, output)
	}
	if alive(pidIn(t, s.Dir, "server")) {
		t.Error("the server outlived its command")
	}
}

// postgreSQL returns the directory of the server's programs, which Debian keeps off PATH.
func postgreSQL(t *testing.T) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[0])
	}
	return filepath.Dir(testenv.Program(t, "initdb"))
}

func TestWithoutRoot(t *testing.T) {
	t.Parallel()
	if os.Getuid() == 0 { // otherwise these tests have run without root already
		asNobody(t, "^Test(Confined|Probe|DaemonsAreGone)")
	}
}

// asNobody runs some of this binary's tests as an unprivileged user.
func asNobody(t *testing.T, pattern string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run="+pattern)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	if strings.Contains(string(output), "--- SKIP") {
		testenv.Skip(t, string(output))
	}
}

func TestProbe(t *testing.T) {
	t.Parallel()
	profile, root := worker(t)
	scratch := root + "/data/scratch"
	if err := Probe(t.Context(), profile, scratch); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the probe left %v", left)
	}

	profile.Deny = nil
	err := Probe(t.Context(), profile, scratch)
	if err == nil || !strings.Contains(err.Error(), "another-checkout") || !strings.Contains(err.Error(), "RALPH_SANDBOX=off") {
		t.Errorf("with readable checkouts: got %v", err)
	}
	profile.Enabled = false
	if err := Probe(t.Context(), profile, scratch); err != nil {
		t.Errorf("with the sandbox off: %v", err)
	}
}

func BenchmarkConfinedRun(b *testing.B) {
	dir := b.TempDir()
	policy, env, err := sandbox.Profile{Enabled: true, Environ: os.Environ()}.Prepare(sandbox.Layout{Checkout: dir, Home: dir, Temp: dir, Cache: dir})
	if err != nil {
		b.Fatal(err)
	}
	plain := Site{Dir: dir, Env: env, Sandbox: policy}
	for name, s := range map[string]Site{"plain": plain, "in a namespace": isolated(b, plain)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if result, err := s.Run(b.Context(), Command{Argv: Shell("true")}); err != nil || result.ExitCode != 0 {
					b.Fatalf("got %+v, %v", result, err)
				}
			}
		})
	}
}

func TestAReaperKeepsNothingOfItsLastCommand(t *testing.T) {
	confined, open := confinedSite(t), newSite(t)
	eventually(t, "one reaper takes two commands", func() bool {
		_, first := run(t, confined, `echo $PPID`)
		result, second := run(t, open, `echo $PPID; test -z "$ROOT" && echo x >file && test "$(ls /proc/self/fd | xargs)" = "0 1 2 3"`)
		if result.ExitCode != 0 {
			t.Fatalf("the second command met the first one's variables, sandbox or descriptors: %s", second)
		}
		return first == second
	})
}
