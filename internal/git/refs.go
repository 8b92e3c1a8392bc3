package git

import (
	"context"
	"strings"
)

// Refs maps the full names of refs to the objects that they point at.
type Refs map[string]string

// Refs lists the refs under the given folders, such as "refs/tags", less the symbolic ones.
func (r *Repo) Refs(ctx context.Context, folders ...string) (Refs, error) {
	out, err := r.git(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname) %(symref)"}, folders...)...)
	refs := Refs{}
	for line := range strings.Lines(string(out.Stdout)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			refs[fields[1]] = fields[0]
		}
	}
	return refs, err
}
