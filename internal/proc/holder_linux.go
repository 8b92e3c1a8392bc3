package proc

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"ralph/internal/proc/sandbox"
)

// Like a reaper, a holder gets no further than this. Initialisation keeps it on one thread, whose capabilities are
// those that its reapers start with.
func init() {
	if len(os.Args) == 1 && os.Args[0] == holderName {
		hold()
		syscall.Exit(0)
	}
}

// holderAttributes returns how to start a holder. Without the rights for its namespaces, it needs a user namespace too.
func holderAttributes(closed bool) (*syscall.SysProcAttr, *userIDs, error) {
	var own [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &own[0]); err != nil {
		return nil, nil, err
	}
	flags, needed := uintptr(unix.CLONE_NEWNS), []uintptr{unix.CAP_SYS_ADMIN}
	if closed {
		flags, needed = flags|unix.CLONE_NEWNET, append(needed, unix.CAP_NET_ADMIN)
	}
	if os.Geteuid() == 0 && !slices.ContainsFunc(needed, func(c uintptr) bool { return own[0].Effective&(1<<c) == 0 }) {
		return &syscall.SysProcAttr{Setsid: true, Cloneflags: flags}, nil, nil
	}
	// Go would write the id maps before the exec, which the kernel refuses for a child of a process that is not
	// dumpable. An overlay works with the capabilities of whoever mounted it.
	return &syscall.SysProcAttr{
		Setsid: true, Cloneflags: unix.CLONE_NEWUSER | flags,
		AmbientCaps: append(needed, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER),
	}, &userIDs{UID: os.Geteuid(), GID: os.Getegid()}, nil
}

// hold is the holder's life, which ends when its socket closes. Errors in answering mean that it has.
func hold() {
	syscall.CloseOnExec(fdSocket)
	socket := os.NewFile(fdSocket, "socket")
	defer socket.Close()
	requests, answers := gob.NewDecoder(socket), gob.NewEncoder(socket)
	answer := func(a holderAnswer, err error) {
		if err != nil {
			a.Failure = err.Error()
		}
		_ = answers.Encode(a)
	}
	var o holderOrder
	if requests.Decode(&o) != nil {
		return
	}
	mounted, err := o.mount()
	if answer(holderAnswer{Overlay: err == nil && mounted.Overlay}, err); err != nil {
		return
	}
	for {
		var request holderRequest
		if requests.Decode(&request) != nil {
			return
		}
		if request.Socket != 0 {
			sendSocket(request.Socket)
			continue
		}
		if answer(holderAnswer{}, mounted.Add(request.Binds)); request.Reaper {
			pid, err := forkReaper(mounted.HostTmp)
			answer(holderAnswer{Reaper: pid}, err)
		}
	}
}

func (o holderOrder) mount() (*sandbox.Mounted, error) {
	if o.User != nil {
		if err := o.User.keep(); err != nil {
			return nil, fmt.Errorf("keeping the user's ids: %w", err)
		}
	}
	if o.Closed {
		if err := raiseLoopback(); err != nil {
			return nil, fmt.Errorf("bringing up loopback: %w", err)
		}
	}
	// Reapers need no capabilities.
	if err := errors.Join(Protect(), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)); err != nil {
		return nil, err
	}
	return o.Layout.Mount()
}

// keep gives this process, in its new user namespace, the ids that it has outside.
func (u userIDs) keep() error {
	if err := os.WriteFile("/proc/self/setgroups", []byte("deny"), 0); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile("/proc/self/uid_map", fmt.Appendf(nil, "%d %[1]d 1", u.UID), 0),
		os.WriteFile("/proc/self/gid_map", fmt.Appendf(nil, "%d %[1]d 1", u.GID), 0),
	)
}

// forkReaper receives a socket and starts its reaper as a child of Ralph, which can kill it and wait for it like any other.
func forkReaper(hostTmp *os.File) (int, error) {
	socket := receive(1)
	if socket == nil {
		return 0, errors.New("no socket came for the reaper")
	}
	defer closeAll(socket...)
	self, err := executable()
	if err != nil {
		return 0, err
	}
	return syscall.ForkExec(self, []string{reaperName}, &syscall.ProcAttr{
		Dir: "/", Env: os.Environ(),
		Files: []uintptr{0, 1, 2, fdSocket: socket[0].Fd(), fdHostTmp: hostTmp.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_PARENT},
	})
}
