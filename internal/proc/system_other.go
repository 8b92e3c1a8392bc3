//go:build !linux

package proc

import (
	"net"
	"net/netip"
	"os"
	"syscall"

	"ralph/internal/proc/sandbox"
)

// Protect does nothing on this system.
func Protect() error { return nil }

func executable() (string, error) { return os.Executable() }

// becomeReaper has nothing to do: this system has no subreapers, so only the command's process group is ended.
func becomeReaper() error { return nil }

func descendants(int) []member { return nil }

func orphans(int, []*os.File) []member { return nil }

func spawnConfined(order, []uintptr) (int, error) { return 0, sandbox.Available() }

func usage(int) (processes, megabytes int) { return 0, 0 }

func holderAttributes(bool) (*syscall.SysProcAttr, *userIDs, error) {
	return nil, nil, sandbox.Available()
}

func (*namespace) listen(netip.Addr, uint16, uint16) (net.Listener, error) {
	return nil, sandbox.Available()
}

func (*namespace) connect(netip.AddrPort) error { return sandbox.Available() }
