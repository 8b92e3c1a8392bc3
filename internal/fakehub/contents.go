package fakehub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Push commits files as a person on top of a branch, which is made from main if it is new, and returns the commit.
func (r *Repo) Push(actor, branch, message string, files Files) (string, error) {
	return withGit(r, func() (string, error) {
		old := r.refs[heads+branch]
		sha, err := r.importCommit(actor, cmp.Or(old, r.refs[heads+r.defaultBranch]), message, files)
		if err != nil {
			return "", err
		}
		return sha, r.move(actor, &Push{Ref: heads + branch, Old: old, New: sha})
	})
}

// SetRef points a ref, given in full, at a commit as a person; an empty sha deletes it.
func (r *Repo) SetRef(actor, ref, sha string) error {
	_, err := withGit(r, func() (*Push, error) {
		p := &Push{Ref: ref, Old: r.refs[ref], New: sha}
		if err := r.classify(p); err != nil {
			return nil, err
		}
		return p, r.move(actor, p)
	})
	return err
}

// Dir returns the bare repository's directory. It is for reading: the hub does not notice changes made there.
func (r *Repo) Dir() (string, error) {
	return withGit(r, func() (string, error) { return r.dir(), nil })
}

// Refs returns the commit of every ref, by its full name.
func (r *Repo) Refs() (map[string]string, error) {
	return withGit(r, func() (map[string]string, error) { return maps.Clone(r.refs), nil })
}

// Resolve returns the commit that a branch's name, a full ref or a SHA stands for. File, Files and Log take the same.
func (r *Repo) Resolve(ref string) (string, error) {
	defer r.lock()()
	return r.resolve(ref)
}

// File returns a file's content at a ref.
func (r *Repo) File(ref, path string) (string, error) {
	sha, err := r.Resolve(ref)
	if err != nil {
		return "", err
	}
	return r.rawGit("", "cat-file", "blob", sha+":"+path)
}

// Files returns the mode, such as "100644", of every file at a ref, by its path.
func (r *Repo) Files(ref string) (map[string]string, error) {
	sha, err := r.Resolve(ref)
	if err != nil {
		return nil, err
	}
	entries, err := r.listTree(sha, "-r")
	modes := map[string]string{}
	for _, e := range entries {
		modes[e.Path] = e.Mode
	}
	return modes, err
}

// Log returns the history of a ref, newest first, less what the refs in without can reach.
func (r *Repo) Log(ref string, without ...string) ([]Commit, error) {
	defer r.lock()()
	var revisions []string
	for i, name := range append([]string{ref}, without...) {
		sha, err := r.resolve(name)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			sha = "^" + sha
		}
		revisions = append(revisions, sha)
	}
	return r.commits(revisions...)
}

// Pushes returns every change to a ref since the first commit, oldest first.
func (r *Repo) Pushes() []Push {
	defer r.lock()()
	return slices.Clone(r.pushes)
}

// ForcePushes returns the pushes that rewrote history.
func (r *Repo) ForcePushes() []Push { return filter(r.Pushes(), func(p Push) bool { return p.Forced }) }

type treeEntryJSON struct {
	Path string `json:"path"`
	Mode string `json:"mode"`
	Type string `json:"type"`
	SHA  string `json:"sha"`
}

func (r *Repo) listTree(sha string, flags ...string) ([]treeEntryJSON, error) {
	out, err := r.rawGit("", slices.Concat([]string{"ls-tree", "-z"}, flags, []string{sha})...)
	if err != nil {
		return nil, err
	}
	entries := []treeEntryJSON{}
	for _, line := range strings.FieldsFunc(out, func(r rune) bool { return r == 0 }) {
		about, path, _ := strings.Cut(line, "\t")
		e := treeEntryJSON{Path: path}
		if _, err := fmt.Sscan(about, &e.Mode, &e.Type, &e.SHA); err != nil {
			return nil, fmt.Errorf("reading tree %s: %w", sha, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}
