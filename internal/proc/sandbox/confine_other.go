//go:build !linux

package sandbox

import (
	"fmt"
	"runtime"
)

// Available returns why this machine cannot confine commands.
func Available() error {
	return fmt.Errorf("the sandbox needs Linux's Landlock, which %s does not have", runtime.GOOS)
}

// ScopesSignals reports whether the kernel keeps confined commands from signalling other processes.
func ScopesSignals() bool { return false }

// MovesFiles reports whether the kernel lets confined commands move a file to another directory.
func MovesFiles() bool { return false }

// ConfineThread always fails on this system.
func (p *Policy) ConfineThread() error { return Available() }
