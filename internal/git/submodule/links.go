package submodule

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"ralph/internal/git"
)

const file = ".gitmodules"

// Link is a submodule in a tree.
type Link struct {
	Path, Commit string
	// URL is as the repository wrote it. It is empty when no trusted .gitmodules gives one.
	URL string
}

// declaration is what a .gitmodules says of one path.
type declaration struct {
	url string
	// skipped is set by `update = none`, which a recursive clone leaves empty.
	skipped bool
}

// Lister finds the submodules in a repository's trees. It is safe for concurrent use.
type Lister struct {
	Repo *git.Repo
	// Trusted are the commits whose .gitmodules give the URLs, the first that has one winning. With none, each tree's own does.
	Trusted []string

	// parsed maps the object of a .gitmodules to its declarations.
	parsed sync.Map
}

// Links lists the submodules of a tree, by path, less those that a recursive clone would leave empty.
func (l *Lister) Links(ctx context.Context, tree string) (links []Link, err error) {
	declared, err := l.declared(ctx, tree)
	if err != nil {
		return nil, err
	}
	files := l.Repo.Tree(tree)
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !files.IsSubmodule(name) || declared[name].skipped {
			continue
		}
		commit, err := files.Object(name)
		if err != nil {
			return nil, err
		}
		links = append(links, Link{Path: name, Commit: commit, URL: declared[name].url})
	}
	return links, nil
}

func (l *Lister) declared(ctx context.Context, tree string) (map[string]declaration, error) {
	own, err := l.read(ctx, tree)
	if len(l.Trusted) == 0 {
		return own, err
	}
	// A session can write the tree's own file, so it gives only paths, and need not even be readable.
	declared := map[string]declaration{}
	for name := range own {
		declared[name] = declaration{}
	}
	for _, commit := range slices.Backward(l.Trusted) {
		trusted, err := l.read(ctx, commit)
		if err != nil {
			return nil, err
		}
		maps.Copy(declared, trusted)
	}
	return declared, nil
}

func (l *Lister) read(ctx context.Context, tree string) (map[string]declaration, error) {
	object, err := l.Repo.Tree(tree).Object(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if known, ok := l.parsed.Load(object); ok {
		return known.(map[string]declaration), nil
	}
	settings, err := l.Repo.ReadConfig(ctx, object)
	if err != nil {
		return nil, err
	}
	declared := map[string]declaration{}
	for key, value := range settings {
		if section, ok := strings.CutSuffix(key, ".path"); ok && strings.HasPrefix(key, "submodule.") {
			declared[path.Clean(value)] = declaration{url: settings[section+".url"], skipped: settings[section+".update"] == "none"}
		}
	}
	l.parsed.Store(object, declared)
	return declared, nil
}
