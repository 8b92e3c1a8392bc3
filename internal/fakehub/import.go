package fakehub

import (
	"fmt"
	"strings"
)

// Import describes a repository whose history comes from a real one.
type Import struct {
	FullName string
	// Dir is the git repository to read.
	Dir string
	// Commit, a full SHA, becomes the tip of the default branch, whose name is Branch.
	Commit, Branch string
}

// ImportRepo creates a repository that holds a commit, its history, and the tags that point into that history.
func (h *Hub) ImportRepo(in Import) (*Repo, error) {
	r := h.createRepo(in.FullName, in.Branch, nil)
	return withGit(r, func() (*Repo, error) {
		if _, err := r.git("", "fetch", "--quiet", "--", in.Dir, in.Commit+":"+heads+in.Branch); err != nil {
			return nil, fmt.Errorf("importing %s: %w", in.FullName, err)
		}
		listed, err := r.git("", "for-each-ref", "--format=%(refname) %(objectname)")
		for line := range strings.SplitSeq(listed, "\n") {
			ref, sha, _ := strings.Cut(line, " ")
			r.refs[ref] = sha
		}
		return r, err
	})
}
