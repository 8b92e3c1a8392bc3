package proc

import (
	"syscall"
	"testing"

	"ralph/internal/test/testenv"
)

// daemon starts a grandchild that ignores SIGTERM, has its own session and holds the output pipe.
const daemon = `(setsid sh -c 'trap "" TERM; echo $$ >daemon; exec sleep 600' &); until [ -s daemon ]; do sleep 0.01; done; `

func TestDaemonsAreGoneOnReturn(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "setsid")
	for name, open := range map[string]func(*testing.T) Site{"plain": newSite, "confined": confinedSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			if result, output := run(t, s, daemon+"echo done"); result.ExitCode != 0 || output != "done\n" {
				t.Errorf("got %+v with %q", result, output)
			}
			if alive(pidIn(t, s.Dir, "daemon")) {
				t.Error("the daemon outlived its command")
			}
		})
	}
}

func TestStopSparesOtherCommands(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "setsid")
	s := newSite(t)
	start(t.Context(), t, s, "echo $$ >service; exec sleep 600")
	p := start(t.Context(), t, s, daemon+"sleep 600")
	service, stray := pidIn(t, s.Dir, "service"), pidIn(t, s.Dir, "daemon")
	p.Stop()
	if alive(stray) || !alive(service) {
		t.Errorf("alive: daemon %v, service %v", alive(stray), alive(service))
	}
}

func TestLosingTheReaperIsAFailureThatLeavesNothing(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "setsid")
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		s := newSite(t)
		p := start(t.Context(), t, s, daemon+"trap 'exit 0' TERM; sleep 600 & echo $! >child; wait")
		child, stray := pidIn(t, s.Dir, "child"), pidIn(t, s.Dir, "daemon")
		_ = p.reaper.Process.Signal(sig)
		if result, err := p.Wait(); err != nil || result.ExitCode != exitSignal+int(sig) {
			t.Errorf("%v: got %+v, %v", sig, result, err)
		}
		eventually(t, "the orphans are gone", func() bool { return !alive(child) && !alive(stray) })
	}
}
