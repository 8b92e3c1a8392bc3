package fakehub

import "strings"

// Retarget changes a pull request's base.
func (r *Repo) Retarget(number int, base string) {
	defer r.lock()()
	is := r.issues[number-1]
	is.pull.base, is.UpdatedAt = base, r.hub.now()
	r.follow(is.pull)
}

// RenameBranch renames a branch. As on GitHub, the default branch and the pull requests into it follow.
func (r *Repo) RenameBranch(actor, from, to string) error {
	defer r.lock()()
	for _, is := range r.pulls() {
		if is.pull.base == from {
			is.pull.base = to
		}
	}
	if r.defaultBranch == from {
		r.defaultBranch = to
	}
	tip := r.refs[heads+from]
	return r.move(actor, &Push{Ref: heads + to, New: tip}, &Push{Ref: heads + from, Old: tip})
}

// vetName refuses a new ref that another is a folder of, as git does.
func (r *Repo) vetName(p *Push) error {
	for ref := range r.refs {
		if p.Old == "" && (strings.HasPrefix(p.Ref, ref+"/") || strings.HasPrefix(ref, p.Ref+"/")) {
			return &rejection{reason: "directory file conflict", status: 422}
		}
	}
	return nil
}
