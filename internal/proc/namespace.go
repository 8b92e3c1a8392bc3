package proc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"ralph/internal/proc/sandbox"
)

// holderName is the whole command line of a namespace's holder.
const holderName = "session-namespace"

// fdHostTmp is the host's /tmp, in a reaper that a holder started.
const fdHostTmp = 4

// namespace is Ralph's end of a holder: this same binary, started again in a checkout's namespaces. A Go program
// cannot join a user namespace, so the holder starts the checkout's reapers, which are born in it.
type namespace struct {
	// closed is set if there is a network namespace too.
	overlay, closed bool
	holder          *os.Process
	socket          *net.UnixConn
	forwards        forwards
	listening       sync.Mutex

	// mu guards what follows, and is held from a request until its last answer.
	mu       sync.Mutex
	layout   sandbox.Namespace
	requests *gob.Encoder
	answers  *gob.Decoder
}

// holderOrder is the first thing that Ralph sends to a holder.
type holderOrder struct {
	Layout sandbox.Namespace
	// User is set in a new user namespace, where the holder must give itself these ids.
	User *userIDs
	// Closed is set in a new network namespace.
	Closed bool
}

// holderRequest is what Ralph sends after that.
type holderRequest struct {
	Binds []sandbox.Bind
	// Reaper asks for a reaper, whose socket Ralph sends once this has been answered.
	Reaper bool
	// Socket, an address family, asks only for a socket in the network namespace.
	Socket int
}

type userIDs struct{ UID, GID int }

// holderAnswer follows each order, each reaper's socket, and each request but one for a socket.
type holderAnswer struct {
	Failure string
	Overlay bool
	Reaper  int
}

// Isolate returns a site whose commands share a mount namespace, with a /tmp of their own, and with a Network also a
// network namespace. Close it after its last command.
// If the site has no sandbox or the kernel refuses, the error says so and the site is returned as it was.
// Of the host's /tmp, its policy can later gain only readable paths, in the entries that it already reached into.
func (s Site) Isolate(ctx context.Context, mounts sandbox.Mounts) (Site, error) {
	if s.Sandbox == nil {
		return s, errors.New("the sandbox is off")
	}
	layout, policy, env, err := s.Sandbox.Isolate(s.Env, mounts)
	if err != nil {
		return s, err
	}
	kind := "mount"
	if s.Network != nil {
		kind, layout.Covered = "network", policy.HostSockets(env)
	}
	n, err := openNamespace(ctx, layout, s.Network != nil)
	if err != nil {
		return s, fmt.Errorf("making a %s namespace: %w", kind, err)
	}
	s.Sandbox, s.Env, s.namespace = policy, env, n
	return s, nil
}

// PrivateTmp reports whether the site's commands have a writable /tmp of their own.
func (s Site) PrivateTmp() bool { return s.Sandbox != nil && s.namespace != nil }

// SeesBaseCache reports whether the base cache that Isolate was given shows through the site's own.
func (s Site) SeesBaseCache() bool { return s.namespace != nil && s.namespace.overlay }

// Close ends what Isolate started, for this site and its copies.
func (s Site) Close() {
	if s.namespace != nil {
		s.namespace.close()
	}
}

func openNamespace(ctx context.Context, layout sandbox.Namespace, closed bool) (*namespace, error) {
	attributes, user, err := holderAttributes(closed)
	if err != nil {
		return nil, err
	}
	n := &namespace{layout: layout, closed: closed}
	n.holder, n.socket, err = withSocket(func(socket *os.File) (*os.Process, error) { return startSelf(ctx, holderName, socket, attributes) })
	if errors.Is(err, syscall.ENOSPC) {
		// Callers would take this error for a full disk.
		return nil, errors.New("the kernel allows no more namespaces, by one of the sysctls user.max_*_namespaces")
	}
	if err != nil {
		return nil, err
	}
	n.requests, n.answers = gob.NewEncoder(n.socket), gob.NewDecoder(n.socket)
	answer, err := n.ask(func() error { return n.requests.Encode(holderOrder{Layout: layout, User: user, Closed: closed}) })
	if err != nil {
		n.close()
		return nil, err
	}
	n.overlay = answer.Overlay
	return n, nil
}

// startReaper has the holder start a reaper, as a child of this process.
func (n *namespace) startReaper(socket *os.File) (*os.Process, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	answer, err := n.ask(func() error { return n.requests.Encode(holderRequest{Reaper: true}) })
	if err == nil {
		answer, err = n.ask(func() error {
			_, _, err := n.socket.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(socket.Fd())), nil)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("entering the checkout's namespace: %w", err)
	}
	return os.FindProcess(answer.Reaper)
}

func (n *namespace) ask(send func() error) (answer holderAnswer, err error) {
	if err = errors.Join(n.socket.SetDeadline(time.Now().Add(startLimit)), send()); err == nil {
		err = n.answers.Decode(&answer)
	}
	if err != nil {
		// A late answer must not be taken for that of the next request.
		_ = n.socket.Close()
	} else if answer.Failure != "" {
		err = errors.New(answer.Failure)
	}
	return answer, err
}

// admit mounts what a policy needs and the namespace lacks, and returns the policy as its reapers must be given it.
func (n *namespace) admit(policy sandbox.Policy) (*sandbox.Policy, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if binds := n.layout.Lacks(policy); len(binds) > 0 {
		if _, err := n.ask(func() error { return n.requests.Encode(holderRequest{Binds: binds}) }); err != nil {
			return nil, fmt.Errorf("adding to the checkout's namespace: %w", err)
		}
		n.layout.Binds = append(n.layout.Binds, binds...)
	}
	return n.layout.OnHost(policy, "/proc/self/fd/"+strconv.Itoa(fdHostTmp)), nil
}

func (n *namespace) close() {
	_ = n.socket.Close()
	_ = n.holder.Kill()
	n.forwards.close()
	for r := takeIdle(n); r != nil; r = takeIdle(n) {
		r.dismiss()
	}
	_, _ = n.holder.Wait() // it has nothing to report
}
