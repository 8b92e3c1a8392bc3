package proc

import (
	"fmt"
	"os"
	"strings"
)

// usage returns how many descendants this process has, and their memory. That is exact only above limitMB, since
// finding which pages they share takes the kernel much longer than counting them.
func usage(limitMB int) (processes, megabytes int) {
	self := os.Getpid()
	tree := family(readTable(), func(e entry) bool { return e.parent == self })
	if limitMB == 0 {
		return len(tree), 0
	}
	resident, total := make([]int, len(tree)), 0
	for i, e := range tree {
		resident[i], _ = kilobytes(e.pid, "status", "RssAnon:", "RssShmem:", "VmSwap:")
		total += resident[i]
	}
	if total>>10 <= limitMB {
		return len(tree), total >> 10
	}
	for i, e := range tree {
		// A process that is not dumpable does not show its share, and is charged in full.
		if share, ok := kilobytes(e.pid, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); ok {
			total += share - resident[i]
		} else if now, _ := kilobytes(e.pid, "status", "RssAnon:"); now == 0 {
			total -= resident[i] // it has exited meanwhile
		}
	}
	return len(tree), total >> 10
}

// kilobytes adds up fields of one of a process's files in /proc, and reports whether it has them all.
func kilobytes(pid int, file string, fields ...string) (sum int, ok bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // a process that has exited uses nothing
	found := 0
	for _, field := range fields {
		_, rest, _ := strings.Cut(string(text), "\n"+field)
		var n int
		if _, err := fmt.Sscan(rest, &n); err == nil {
			sum, found = sum+n, found+1
		}
	}
	return sum, found == len(fields)
}
