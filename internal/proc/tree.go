package proc

import (
	"errors"
	"os"
	"syscall"
	"time"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = time.Second
	// killLimit bounds the wait for processes that even SIGKILL does not end.
	killLimit    = 5 * time.Second
	killInterval = 5 * time.Millisecond
)

// tree is a command and its descendants, as their reaper sees them.
type tree struct {
	leader int
	// exitCode is the leader's, once exited is closed.
	exitCode          int
	exited, childless chan struct{}
}

// collect waits for children, adopted ones too, until there are none.
func (t *tree) collect() {
	for running := true; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			close(t.childless)
			return
		}
		if pid != t.leader || !running {
			continue
		}
		running = false
		if t.exitCode = status.ExitStatus(); status.Signaled() {
			t.exitCode = exitSignal + int(status.Signal())
		}
		// Most commands leave nothing behind. Knowing that before end is called saves it a search.
		if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) {
			close(t.childless)
			close(t.exited)
			return
		}
		close(t.exited)
	}
}

// status returns the leader's exit code. One that has outlasted SIGKILL counts as killed.
func (t *tree) status() int {
	select {
	case <-t.exited:
		return t.exitCode
	case <-time.After(grace):
		return exitSignal + int(syscall.SIGKILL)
	}
}

// end asks every process to exit, and kills those that are left after the grace.
func (t *tree) end() {
	if t.empty() {
		return
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT} {
		left := descendants(os.Getpid())
		_ = syscall.Kill(-t.leader, sig)
		for _, m := range left {
			if m.group != t.leader {
				_ = syscall.Kill(m.pid, sig)
			}
		}
	}
	for began := time.Now(); !t.empty() && time.Since(began) < grace; {
		time.Sleep(killInterval)
	}
	t.killAll()
}

// killAll kills every process, and waits until they are gone.
func (t *tree) killAll() {
	for began := time.Now(); !t.empty() && time.Since(began) < killLimit; time.Sleep(killInterval) {
		_ = syscall.Kill(-t.leader, syscall.SIGKILL)
		kill(descendants(os.Getpid()))
	}
}

// empty reports whether nothing is left. Where orphans are not adopted, only the group tells of them.
func (t *tree) empty() bool {
	select {
	case <-t.childless:
		return syscall.Kill(-t.leader, 0) != nil
	default:
		return false
	}
}

// member is a process in the system's table.
type member struct{ pid, group int }

// kill kills processes and their groups, which catches children that were forked since the table was read.
func kill(members []member) {
	own := syscall.Getpgrp()
	for _, m := range members {
		if m.group > 1 && m.group != own {
			_ = syscall.Kill(-m.group, syscall.SIGKILL)
		}
		_ = syscall.Kill(m.pid, syscall.SIGKILL)
	}
}
