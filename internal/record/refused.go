package record

import "slices"

// maxRefusedHosts bounds what a command that tries many hosts can add to a record.
const maxRefusedHosts = 20

// RefusedHost is a host that the worker's allowlist kept a command from.
type RefusedHost struct {
	// Host is the entry that would allow it.
	Host string `json:"host"`
	// Private is set if only the operator can.
	Private bool `json:"private,omitempty"`
}

// RefusedHosts are in the order in which they were first refused.
type RefusedHosts []RefusedHost

// With returns a copy that also holds more, each once and while there is room.
func (r RefusedHosts) With(more ...RefusedHost) RefusedHosts {
	r = slices.Clone(r)
	for _, h := range more {
		if len(r) < maxRefusedHosts && !slices.Contains(r, h) {
			r = append(r, h)
		}
	}
	return r
}
