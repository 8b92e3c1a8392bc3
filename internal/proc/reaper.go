package proc

import (
	"encoding/gob"
	"io"
	"os"
	"os/signal"
	"syscall"

	"ralph/internal/proc/sandbox"
)

// reaperName is the reaper's whole command line. It does not say "ralph", so that killing Ralph by name spares it.
const reaperName = "session-reaper"

const (
	// fdSocket is the reaper's socket. Its own standard descriptors lead nowhere.
	fdSocket = 3
	// commandFiles is how many descriptors come with each command: orders, reports, and the standard three.
	commandFiles = 5
)

// order is what Ralph sends to a reaper. It goes through a pipe, where no other process can read it.
type order struct {
	// Argv[0] is an absolute path.
	Argv    []string
	Dir     string
	Env     []string
	Sandbox *sandbox.Policy
	Limits  Limits

	// namespace is where the reaper must be; nil for Ralph's own. It is not sent.
	namespace *namespace
}

// report is what a reaper sends back: one when the command has started or cannot, and one when everything is gone.
type report struct {
	Failure string
	// Group is the command's process group.
	Group    int
	ExitCode int
	// Stopped is set if the command did not exit of its own accord.
	Stopped bool
	// PassedLimit is a sentence, if that is why it was stopped.
	PassedLimit string
	// Ready is set if the reaper can take another command.
	Ready bool
}

// A process that was started as a reaper gets no further than this, and so is spared the time and memory that the
// rest of the program's packages take to initialise.
func init() {
	if len(os.Args) == 1 && os.Args[0] == reaperName {
		reap()
		syscall.Exit(0) // os.Exit would linger for a second under the race detector
	}
}

// reap is the reaper's life.
func reap() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	syscall.CloseOnExec(fdSocket)
	for {
		files := receive(commandFiles)
		if files == nil || !superviseCommand(files, signals) {
			return
		}
	}
}

// receive waits for count descriptors at the socket, and returns nil when Ralph has none or is dead.
func receive(count int) []*os.File {
	control := make([]byte, syscall.CmsgSpace(4*count))
	_, size, _, _, err := syscall.Recvmsg(fdSocket, make([]byte, 1), control, 0)
	messages, _ := syscall.ParseSocketControlMessage(control[:max(size, 0)])
	if err != nil || len(messages) != 1 {
		return nil
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != count {
		return nil
	}
	files := make([]*os.File, count)
	for i, fd := range fds {
		syscall.CloseOnExec(fd)
		files[i] = os.NewFile(uintptr(fd), "received")
	}
	return files
}

// superviseCommand sees one command through, and reports whether the reaper can take another.
// Errors in reporting are ignored: they mean that Ralph is dead, and the work is the same.
func superviseCommand(files []*os.File, signals <-chan os.Signal) bool {
	orders, reports := files[0], gob.NewEncoder(files[1])
	defer closeAll(files[:2]...)
	var o order
	pid, err := startCommand(&o, orders, files[2:])
	if err != nil {
		_ = reports.Encode(report{Failure: err.Error()})
		return false
	}
	_ = reports.Encode(report{Group: pid})
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		close(closed)
	}()

	t := tree{leader: pid, exited: make(chan struct{}), childless: make(chan struct{})}
	go t.collect()
	var last report
	select {
	case <-t.exited:
		// A command that had to be cleared up after is not followed by another.
		last = report{ExitCode: t.exitCode, Ready: t.empty() && len(signals) == 0}
		t.end()
	case sentence := <-o.Limits.watch(t.exited):
		// There is no grace, in which it could take more.
		t.killAll()
		last = report{ExitCode: exitSignal + int(syscall.SIGKILL), Stopped: true, PassedLimit: sentence}
	case <-closed:
		t.end()
		last = report{ExitCode: t.status(), Stopped: true}
	case <-signals:
		// Ralph did not ask for this, so a command that exits cleanly when told to must not look like a pass.
		t.end()
		last = report{ExitCode: exitSignal + int(syscall.SIGTERM), Stopped: true}
	}
	_ = reports.Encode(last)
	return last.Ready
}

// startCommand reads an order into o, and starts its command.
func startCommand(o *order, orders io.Reader, standard []*os.File) (pid int, err error) {
	defer closeAll(standard...)
	if err := gob.NewDecoder(orders).Decode(o); err != nil {
		return 0, err
	}
	if err := becomeReaper(); err != nil {
		return 0, err
	}
	fds := []uintptr{standard[0].Fd(), standard[1].Fd(), standard[2].Fd()}
	if o.Sandbox != nil {
		return spawnConfined(*o, fds)
	}
	return spawn(*o, fds)
}

// spawn starts the command in a process group of its own, with those descriptors.
func spawn(o order, fds []uintptr) (int, error) {
	return syscall.ForkExec(o.Argv[0], o.Argv, &syscall.ProcAttr{
		Dir: o.Dir, Env: o.Env,
		Files: fds,
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
}
