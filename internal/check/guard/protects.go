package guard

import (
	"io/fs"
	"slices"

	"ralph/internal/check/filetree"
	"ralph/internal/git"
)

// Opens reports whether a writer has opened a path.
func (r Rules) Opens(path string) bool { return opens(r.Allowed, path) }

// Protects reports whether every change to a path of the tree needs a writer to open it. That is not so for a file of
// which only a part is protected, such as package.json.
func (r Rules) Protects(tree fs.FS, path string) bool {
	path = tidy(path)
	files := filetree.New(tree)
	c := &check{
		Rules: r, before: files, after: files, paths: []string{path},
		touched: map[string]git.Change{path: {Kind: git.Modified, Path: path, OldPath: path}},
	}
	c.guardPaths()
	c.guardDefinitions()
	return slices.ContainsFunc(c.findings, func(f finding) bool { return f.path == path })
}
