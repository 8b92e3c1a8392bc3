package textfile

import "strings"

// Fence is the run of backticks or tildes that opened a block of code in markdown. It is empty outside one.
type Fence string

// After returns the fence that is open after a line, which may have any indentation and line ending.
func (open Fence) After(line string) Fence {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return open
	}
	info := strings.TrimLeft(line, line[:1])
	marker := line[:len(line)-len(info)]
	switch {
	case open == "" && (line[0] == '~' || !strings.Contains(info, "`")):
		return Fence(marker)
	case info == "" && strings.HasPrefix(marker, string(open)):
		return ""
	}
	return open
}
