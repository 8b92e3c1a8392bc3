package fakehub

import (
	"fmt"
	"strings"
)

// vetContent applies the limit on a file's size, and push protection, to a push's new files.
func (r *Repo) vetContent(p *Push) error {
	limit, secret := r.settings.MaxFileBytes, r.settings.Secret
	if p.New == "" || limit == 0 && secret == "" {
		return nil
	}
	objects, err := r.git("", "rev-list", "--objects", "--filter=object:type=blob", p.New, "--not", "--all")
	for line := range strings.Lines(objects) {
		object, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		if path == "" {
			continue
		}
		content, err := r.rawGit("", "cat-file", "blob", object)
		switch {
		case err != nil:
			return err
		case limit > 0 && len(content) > limit:
			return &rejection{reason: "pre-receive hook declined", status: 422, detail: fmt.Sprintf(
				"error: File %s is %d bytes; this exceeds GitHub's file size limit\nerror: GH001: Large files detected.\n", path, len(content))}
		case secret != "" && strings.Contains(content, secret):
			return &rejection{reason: "push declined due to repository rule violations", status: 422, detail: fmt.Sprintf(
				"error: GH013: Repository rule violations found for %s.\n\n- GITHUB PUSH PROTECTION\n  - Push cannot contain secrets\n    path: %s\n", p.Ref, path)}
		}
	}
	return err
}

// onAnotherBranch reports whether each of a commit's files is the same on some branch.
func (r *Repo) onAnotherBranch(commit string, paths []string) bool {
	for ref, tip := range r.refs {
		differing, err := r.git("", append([]string{"diff", "--name-only", tip, commit, "--"}, paths...)...)
		if strings.HasPrefix(ref, heads) && err == nil && differing == "" {
			return true
		}
	}
	return false
}
