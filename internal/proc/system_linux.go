package proc

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Protect makes this process non-dumpable, so that other processes of its user can neither trace it nor read its
// memory or environment.
func Protect() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("making the process non-dumpable: %w", err)
	}
	return nil
}

// executable names this binary, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

func becomeReaper() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	// Keep from the command whatever Ralph itself inherited. Kernels too old for this have no Landlock either.
	_ = unix.CloseRange(fdSocket, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	return Protect()
}

// latch is a script that runs its arguments once a line arrives on descriptor 3.
const latch = `read -r _ <&3 && exec "$@" 3<&-`

// spawnConfined starts the command from a thread that has entered the sandbox, which is much quicker than starting
// this binary a second time. While that thread exists it is inside the command's sandbox, and a signal to it could
// kill the reaper; so a shell holds the command back until the thread is gone.
func spawnConfined(o order, fds []uintptr) (pid int, err error) {
	wait, release, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer closeAll(wait, release)
	o.Argv = append(append(Shell(latch), "sh"), o.Argv...)
	thread := onSpareThread(func() {
		if err = o.Sandbox.ConfineThread(); err == nil {
			pid, err = spawn(o, append(fds, wait.Fd()))
		}
	})
	if err != nil {
		return 0, err
	}
	for deadline := time.Now().Add(killLimit); unix.Tgkill(os.Getpid(), thread, 0) == nil; {
		if time.Now().After(deadline) {
			return 0, errors.New("the thread that entered the sandbox did not exit")
		}
		_, _, _ = syscall.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
	_, err = release.WriteString("\n")
	return pid, err
}

// onSpareThread calls f on a thread that exits afterwards, and returns that thread's id.
func onSpareThread(f func()) int {
	thread := make(chan int)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread never exits. Occupy it, so that the next try gets another.
			defer runtime.UnlockOSThread()
			thread <- onSpareThread(f)
			return
		}
		f()
		thread <- unix.Gettid()
	}()
	return <-thread
}
