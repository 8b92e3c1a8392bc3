package proc

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// reaperRest is how long a reaper waits for another command. Starting one takes longer than a quick gate does, and a
// story's commands follow each other at once.
const reaperRest = time.Second

// reaper is Ralph's end of a reaper, which looks after one command at a time.
type reaper struct {
	Process *os.Process
	// namespace is where it runs, or nil for Ralph's own.
	namespace *namespace
	// socket carries each command's descriptors. When it closes, an idle reaper exits.
	socket *net.UnixConn
	// expiry runs while the reaper is idle.
	expiry *time.Timer
}

var idle struct {
	sync.Mutex
	reapers []*reaper
}

// acquireReaper gives a command's descriptors to an idle reaper in a namespace, or to a new one.
func acquireReaper(ctx context.Context, in *namespace, files [commandFiles]*os.File) (*reaper, error) {
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd())
	}
	for {
		r, fresh := takeIdle(in), false
		if r == nil {
			var err error
			if r, err = startReaper(ctx, in); err != nil {
				return nil, err
			}
			fresh = true
		}
		_, _, err := r.socket.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
		if err == nil {
			return r, nil
		}
		if r.dismiss(); fresh {
			return nil, err
		}
	}
}

func takeIdle(in *namespace) *reaper {
	idle.Lock()
	defer idle.Unlock()
	for i, r := range slices.Backward(idle.reapers) {
		if r.namespace == in {
			idle.reapers = slices.Delete(idle.reapers, i, i+1)
			r.expiry.Stop()
			return r
		}
	}
	return nil
}

// rest offers a reaper to the next command, for a moment.
func (r *reaper) rest() {
	idle.Lock()
	defer idle.Unlock()
	idle.reapers = append(idle.reapers, r)
	r.expiry = time.AfterFunc(reaperRest, func() {
		idle.Lock()
		i := slices.Index(idle.reapers, r)
		if i >= 0 {
			idle.reapers = slices.Delete(idle.reapers, i, i+1)
		}
		idle.Unlock()
		if i >= 0 {
			r.dismiss()
		}
	})
}

// dismiss ends a reaper that has no command.
func (r *reaper) dismiss() {
	_ = r.socket.Close()
	_ = r.Process.Kill()
	_, _ = r.Process.Wait() // its reports say all there is to know
}

func startReaper(ctx context.Context, in *namespace) (r *reaper, err error) {
	r = &reaper{namespace: in}
	r.Process, r.socket, err = withSocket(func(socket *os.File) (*os.Process, error) {
		if in != nil {
			return in.startReaper(socket)
		}
		// In a session of its own it survives signals to Ralph's group or terminal.
		return startSelf(ctx, reaperName, socket, &syscall.SysProcAttr{Setsid: true})
	})
	return r, err
}

// withSocket has start give one end of a new socket to a process, and returns that process and the other end.
func withSocket(start func(socket *os.File) (*os.Process, error)) (*os.Process, *net.UnixConn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(ours, theirs)
	socket, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, err
	}
	process, err := start(theirs)
	if err != nil {
		return nil, nil, errors.Join(err, socket.Close())
	}
	return process, socket.(*net.UnixConn), nil
}

// startSelf starts this binary under another name. The process outlives ctx.
func startSelf(ctx context.Context, name string, socket *os.File, attributes *syscall.SysProcAttr) (*os.Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), self)
	cmd.Args, cmd.Env, cmd.Dir = []string{name}, []string{"GOMAXPROCS=2"}, "/"
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{socket}, attributes
	err = cmd.Start()
	return cmd.Process, err
}

func socketPair() (a, b *os.File, err error) {
	// Not every system can make sockets that close on exec, so no process may start until they are marked.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}
