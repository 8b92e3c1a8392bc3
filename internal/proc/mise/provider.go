// Package mise gives a repository's commands the tools that it names, in the versions that it names.
//
// mise only lists and installs versions. It runs in a sandbox of its own, apart from every checkout, and is given
// nothing of the repository's but a checked name.
package mise

import (
	"context"
	"fmt"

	"ralph/internal/config"
	"ralph/internal/proc"
)

// Missing is a tool that a site lacks, or has in another version.
type Missing struct {
	Tool config.Tool
	// Reason is one sentence for people, which names what is there instead and the fix.
	Reason string
}

// Provider gives a site its tools.
type Provider interface {
	// Provide returns the site at which to run the repository's commands, and does not change the one it was given.
	// A tool that cannot be had is a Missing. The error is for a context that ended, or a fault of the machine.
	Provide(ctx context.Context, site proc.Site, tools []config.Tool) (proc.Site, []Missing, error)
}

// OnPath is a Provider that installs nothing, and only reports what is absent or of another version.
type OnPath struct{}

// Provide returns the site as it is. It asks for versions in the checkout, where a version manager's shims choose them.
func (OnPath) Provide(ctx context.Context, site proc.Site, tools []config.Tool) (proc.Site, []Missing, error) {
	var missing []Missing
	for _, tool := range tools {
		r, err := newRequest(tool)
		if err != nil {
			missing = append(missing, refused(tool, err))
			continue
		}
		if has := r.find(ctx, site); !has.suits {
			missing = append(missing, r.missing(has.String(), "install it and put it on PATH"))
		}
	}
	return site, missing, ctx.Err()
}

func refused(tool config.Tool, why error) Missing {
	return Missing{tool, fmt.Sprintf("%.80q cannot be provided, since %v; name a program, or a package as npm:NAME, go:PATH or pipx:NAME.", tool.Name, why)}
}
