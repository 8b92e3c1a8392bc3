package doctor

import (
	"fmt"
	"strings"

	"ralph/internal/proc"
)

// AllowNamespaces says what to change on a machine that refuses the namespaces of a closed network.
const AllowNamespaces = "allow unprivileged user, mount and network namespaces: in Docker, with `--security-opt seccomp=unconfined " +
	"--security-opt apparmor=unconfined`; in the chart, with worker.network.mode; on Ubuntu 24.04, with " +
	"`sysctl kernel.apparmor_restrict_unprivileged_userns=0`"

// Network reports which mode is set and which is possible, given the error of trying to close the network.
func (r *Report) Network(closed bool, refusal error) {
	const subject, open = "network", "it is open, so commands can send the code anywhere, and reach all that this machine can"
	switch {
	case closed && refusal == nil:
		r.OK(subject, "commands reach only their own loopback, the model proxy and the allowlist")
	case closed:
		r.Fail(subject, "only `open` is possible here, so no worker would start: "+refusal.Error(), AllowNamespaces+"; or set RALPH_NETWORK=open")
	case refusal == nil:
		r.OK(subject, open+"; RALPH_NETWORK=allowlist would work here")
	default:
		r.OK(subject, open+"; RALPH_NETWORK=allowlist needs the namespaces that this machine refuses")
	}
}

// Landlock warns of a kernel whose Landlock cannot allow moving files.
func (r *Report) Landlock(movesFiles bool) {
	if !movesFiles {
		r.Warn("sandbox", "this kernel has Landlock ABI 1, under which no file can move to another directory, so building a Rust library and `git mv` fail",
			"use Linux 5.19 or later, which on Ubuntu 22.04 is the package linux-generic-hwe-22.04")
	}
}

// Limits reports the limits that are set, and whether this system can hold commands to them.
func (r *Report) Limits(limits proc.Limits, system string) {
	var parts []string
	if limits.MemoryMB > 0 {
		parts = append(parts, fmt.Sprintf("%d MB of memory", limits.MemoryMB))
	}
	if limits.Processes > 0 {
		parts = append(parts, fmt.Sprintf("%d processes", limits.Processes))
	}
	switch {
	case len(parts) == 0:
	case system != "linux":
		r.Warn("limits", "RALPH_MEMORY_LIMIT_MB and RALPH_PROCESS_LIMIT have no effect on "+system, "run the worker on Linux")
	default:
		r.OK("limits", "a command and its children may have "+strings.Join(parts, " and "))
	}
}
