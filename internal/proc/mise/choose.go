package mise

import (
	"cmp"
	"context"
	"errors"
)

// maxTries is how many releases are tried of each source, and how many substitutes.
const maxTries = 3

// installBest installs a version that the request accepts, from the first source that has one, or else a substitute.
// Its error is the first thing that went wrong.
func (c *client) installBest(ctx context.Context, r request) (outcome, error) {
	sources := r.sources
	if sources == nil {
		sources = c.sources(ctx, r.name)
	}
	var all []release
	var failure error
	for _, s := range sources {
		served, listErr := c.list(ctx, s)
		o, err := c.installFirst(ctx, r, r.want.matching(served, r.line))
		if o.installed() {
			return o, nil
		}
		all, failure = append(all, served...), cmp.Or(failure, listErr, err)
	}
	if r.want.any() {
		return outcome{}, cmp.Or(failure, errNotServed)
	}
	o, err := c.installFirst(ctx, r, r.want.nearest(all))
	if o.installed() {
		o.Substitute = true
		return o, nil
	}
	return outcome{}, cmp.Or(failure, err, errNotServed)
}

var errNotServed = errors.New("no registry serves such a version")

// installFirst returns the first release that installs and runs, or else the first error, if there was any to try.
func (c *client) installFirst(ctx context.Context, r request, releases []release) (outcome, error) {
	var failure error
	for _, rel := range releases[:min(len(releases), maxTries)] {
		o, err := c.install(ctx, r, rel)
		if err == nil {
			return o, nil
		}
		failure = cmp.Or(failure, err)
	}
	return outcome{}, failure
}
