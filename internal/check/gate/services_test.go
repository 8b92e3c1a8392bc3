package gate

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/test/testenv"
)

func start(t *testing.T, site proc.Site, services ...config.Service) (*Services, proc.Site) {
	t.Helper()
	running, err := StartServices(t.Context(), site, services)
	if err != nil {
		var failed *CommandError
		errors.As(err, &failed)
		t.Fatalf("%v: %#v", err, failed)
	}
	t.Cleanup(running.Stop)
	site.Env = slices.Concat(site.Env, running.Env())
	return running, site
}

func alive(t *testing.T, site proc.Site, pidFile string) bool {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(read(t, site, pidFile)))
	if err != nil {
		t.Fatal(err)
	}
	return syscall.Kill(pid, 0) == nil
}

func TestEachServiceHasItsOwnPort(t *testing.T) {
	running, site := start(t, newSite(t, nil),
		config.Service{Name: "main-db", Cmd: "sleep 0.1; echo $PORT >db; exec sleep 60", Ready: `test "$(cat db)" = $PORT`},
		config.Service{Name: "web", Cmd: `test "$(cat db)" = $MAIN_DB_PORT && echo $PORT >web; while [ ! -e quit ]; do sleep 0.05; done; echo bye; exit 4`, Ready: "test -s web"},
	)
	g := run(t, site, config.Gate{Cmd: `test "$(cat db) $(cat web)" = "$MAIN_DB_PORT $WEB_PORT" && test $WEB_PORT != $MAIN_DB_PORT && test -z "$PORT"`})
	if err := running.Check(); !g.Passed || err != nil {
		t.Fatalf("variables %q, error %v", running.Env(), err)
	}
	write(t, site, files{"quit": ""})
	<-running.running[1].process.Done()
	var failed *CommandError
	if err := running.Check(); !errors.As(err, &failed) || failed.Output != "bye\n[exited with code 4]" {
		t.Errorf("after a service exited: %v", err)
	}
}

func TestAFailedServiceLeavesNoneRunning(t *testing.T) {
	t.Parallel()
	first := config.Service{Name: "first", Cmd: "echo $$ >pid; exec sleep 60", Ready: "test -s pid"}
	for want, second := range map[string]config.Service{
		"no disk\n[exited with code 1]": {Name: "second", Cmd: "echo no disk; exit 1", Ready: "false"},
		"stay in the foreground":        {Name: "second", Cmd: "sleep 60 &"},
	} {
		site := newSite(t, nil)
		_, err := StartServices(t.Context(), site, []config.Service{first, second})
		var failed *CommandError
		if !errors.As(err, &failed) || !strings.Contains(failed.Output, want) || !strings.Contains(err.Error(), "service second") {
			t.Errorf("error %v, %+v; want %q", err, failed, want)
		}
		if alive(t, site, "pid") {
			t.Error("the first service is still running")
		}
	}
}

func TestTheWaitForAServiceEnds(t *testing.T) {
	t.Parallel()
	site := newSite(t, nil)
	wait := serviceTimeouts{ready: 100 * time.Millisecond, check: time.Minute, listen: 100 * time.Millisecond}
	_, err := startServices(t.Context(), site, []config.Service{{Name: "db", Cmd: "yes", Ready: "echo refused; false"}}, wait)
	var failed *CommandError
	if !errors.As(err, &failed) || !strings.Contains(failed.Output, "refused\n[was not ready") || len(failed.Output) > 40<<10 {
		t.Errorf("a service that is never ready: %v", err)
	}
	running, err := startServices(t.Context(), site, []config.Service{{Name: "worker", Cmd: "sleep 60"}}, wait)
	if err != nil {
		t.Errorf("a service that never listens and has no ready command: %v", err)
	}
	running.Stop()
}

// postgresSite returns a site that can run PostgreSQL, and the words that make a command run as a user who may.
func postgresSite(t *testing.T) (site proc.Site, asUser string) {
	t.Helper()
	initdb := "initdb"
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(installed) > 0 {
		initdb = installed[0]
	}
	// That user could not enter t.TempDir's parent.
	dir, err := os.MkdirTemp("", "postgres")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := "PATH=" + filepath.Dir(testenv.Program(t, initdb)) + ":" + os.Getenv("PATH")
	if os.Geteuid() == 0 {
		asUser = testenv.Program(t, "setpriv") + " --reuid=65534 --regid=65534 --clear-groups "
		if err := os.Chown(dir, 65534, 65534); err != nil {
			t.Fatal(err)
		}
	}
	return proc.Site{Dir: dir, Temp: dir, Env: testenv.Clean(t, path, "TMPDIR="+dir)}, asUser
}

func TestEachCheckoutGetsItsOwnPostgreSQL(t *testing.T) {
	t.Parallel()
	query := func(site proc.Site, sql string) bool {
		return run(t, site, config.Gate{Cmd: `test $PORT = $DB_PORT && psql -h 127.0.0.1 -p $PORT -U postgres -c ` + proc.Quote(sql)}).Passed
	}
	const script = `d=$(mktemp -d) && initdb -D "$d" -U postgres -A trust --no-sync && exec postgres -D "$d" -p $PORT -k "$d"`
	var sites [2]proc.Site
	var services [2]*Services
	for i := range sites {
		site, asUser := postgresSite(t)
		services[i], sites[i] = start(t, site, config.Service{Name: "db", Cmd: asUser + "sh -c " + proc.Quote(script), Ready: "pg_isready -h 127.0.0.1 -p $PORT"})
		if !query(sites[i], "create table pantry (item text)") {
			t.Fatalf("checkout %d has no empty database", i)
		}
	}
	services[0].Stop()
	if query(sites[0], "table pantry") || !query(sites[1], "table pantry") {
		t.Error("stopping one checkout's database should leave just the other's")
	}
}
