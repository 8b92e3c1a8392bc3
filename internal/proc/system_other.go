//go:build !linux

package proc

import (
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

func holderAttributes() (*syscall.SysProcAttr, *userIDs, error) { return nil, nil, sandbox.Available() }
