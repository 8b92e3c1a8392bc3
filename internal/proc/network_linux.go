package proc

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// raiseLoopback brings up the only interface of a new network namespace.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// sendSocket is how a holder answers a request for a socket: with one byte, and the socket if it could make one.
func sendSocket(family int) {
	var rights []byte
	if fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
		defer unix.Close(fd)
		rights = unix.UnixRights(fd)
	}
	_ = unix.Sendmsg(fdSocket, []byte{0}, rights, nil, 0) // the next read sees that Ralph is gone
}

// newSocket returns a TCP socket for an address. It stays in the namespace, although Ralph holds it.
func (n *namespace) newSocket(address netip.Addr) (int, error) {
	family := unix.AF_INET
	if address.Is6() {
		family = unix.AF_INET6
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	control, size := make([]byte, unix.CmsgSpace(4)), 0
	err := errors.Join(n.socket.SetDeadline(time.Now().Add(startLimit)), n.requests.Encode(holderRequest{Socket: family}))
	if err == nil {
		_, size, _, _, err = n.socket.ReadMsgUnix(make([]byte, 1), control)
	}
	if err != nil {
		// A late answer must not be taken for that of the next request.
		_ = n.socket.Close()
		return 0, fmt.Errorf("asking the checkout's namespace for a socket: %w", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return 0, errors.New("the checkout's namespace could not make a socket")
}

func socketAddress(address netip.Addr, port int) unix.Sockaddr {
	if address.Is6() {
		return &unix.SockaddrInet6{Addr: address.As16(), Port: port}
	}
	return &unix.SockaddrInet4{Addr: address.As4(), Port: port}
}

// listen listens in the namespace, on the first free port of a range.
func (n *namespace) listen(address netip.Addr, first, last uint16) (net.Listener, error) {
	// Until it listens, a socket does not keep another from binding its port.
	n.listening.Lock()
	defer n.listening.Unlock()
	fd, err := n.newSocket(address)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "listener")
	defer socket.Close()
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return nil, err
	}
	err = unix.EADDRINUSE
	for port := int(first); port <= int(last) && errors.Is(err, unix.EADDRINUSE); port++ {
		err = unix.Bind(fd, socketAddress(address, port))
	}
	if err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// connect opens a connection in the namespace, and closes it.
func (n *namespace) connect(address netip.AddrPort) error {
	fd, err := n.newSocket(address.Addr())
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, new(unix.NsecToTimeval(dialLimit.Nanoseconds()))); err != nil {
		return err
	}
	return unix.Connect(fd, socketAddress(address.Addr(), int(address.Port())))
}
