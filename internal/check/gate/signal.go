package gate

import (
	"regexp"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// killedChild finds what go, make, npm and cargo print when they outlive a process that got SIGKILL, as from the
// kernel when memory runs out.
var killedChild = regexp.MustCompile(`(?m)^(\S+: )?signal: killed$|^make(\[\d+\])?: \*\*\* .*(Killed|Error 137)$|^npm (error|ERR!) signal SIGKILL|\(signal: 9, SIGKILL`)

// signalOf names the signal that killed a command, or returns "".
func signalOf(ran proc.Result, output string) string {
	const shellsOffset, lastSignal = 128, 31
	switch n := ran.ExitCode - shellsOffset; {
	case ran.TimedOut || ran.ExitCode == 0:
		return ""
	case n > 0 && n <= lastSignal:
		return unix.SignalName(syscall.Signal(n))
	case killedChild.MatchString(cut.End(output, 1<<10)):
		return "SIGKILL"
	}
	return ""
}

// Killed returns the first blocking gate that a signal killed, or nil.
func Killed(gates []record.Gate) *record.Gate {
	if i := slices.IndexFunc(gates, func(g record.Gate) bool { return blocks(g) && g.Signal != "" }); i >= 0 {
		return &gates[i]
	}
	return nil
}
