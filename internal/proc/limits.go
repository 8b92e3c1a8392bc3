package proc

import (
	"fmt"
	"regexp"
	"time"
)

// sampleInterval is how often a reaper measures a command that has limits.
const sampleInterval = 200 * time.Millisecond

// Limits hold for a command and all its descendants together, on Linux. Zero is no limit.
type Limits struct{ MemoryMB, Processes int }

// watch sends a sentence when this process's descendants pass a limit. It ends then, or when done is closed.
func (l Limits) watch(done <-chan struct{}) <-chan string {
	if l == (Limits{}) {
		return nil
	}
	passed := make(chan string, 1)
	go func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if sentence := l.check(); sentence != "" {
				passed <- sentence
				return
			}
		}
	}()
	return passed
}

func (l Limits) check() string {
	const lead = "Ralph ended this command, because it and its children "
	processes, megabytes := usage(l.MemoryMB)
	switch {
	case l.Processes > 0 && processes > l.Processes:
		return fmt.Sprintf(lead+"were %d processes, and `RALPH_PROCESS_LIMIT` is %d.", processes, l.Processes)
	case l.MemoryMB > 0 && megabytes > l.MemoryMB:
		return fmt.Sprintf(lead+"used %d MB of memory, and `RALPH_MEMORY_LIMIT_MB` is %d.", megabytes, l.MemoryMB)
	}
	return ""
}

// PassedLimit returns the variable whose limit ended a command, judging by the end of its output, or "".
func PassedLimit(output string) string {
	match := regexp.MustCompile("(?m)^Ralph ended this command, .* `(RALPH_\\w+)` is \\d+\\.$").FindStringSubmatch(output)
	if match == nil {
		return ""
	}
	return match[1]
}
