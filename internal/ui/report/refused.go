package report

import (
	"strconv"
	"strings"
)

// refusedEyes names the hosts that the allowlist refused, with the line that would allow them.
func (v view) refusedEyes() (items []eyesItem) {
	var public, quoted, private []string
	for _, h := range v.State.RefusedHosts {
		if h.Private {
			private = append(private, h.Host)
		} else {
			public, quoted = append(public, h.Host), append(quoted, strconv.Quote(h.Host))
		}
	}
	const lead, room = "- The network allowlist refused ", 2000
	if len(public) > 0 {
		items = append(items, eyesItem{otherChange, lead + codeNames(public) + ". If the work needs that, add " +
			code(`"network": {"allow": [`+strings.Join(quoted, ", ")+`]}`, room) + " to `ralph.json` on the base branch."})
	}
	if len(private) > 0 {
		items = append(items, eyesItem{otherChange, lead + codeNames(private) + ", on a private network. If the work needs that, the operator can add " +
			code("RALPH_NETWORK_ALLOW="+strings.Join(private, ","), room) + " to the worker's settings."})
	}
	return items
}
