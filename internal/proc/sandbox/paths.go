package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// resolve follows the links in an absolute path, as far as it exists.
func resolve(path string) string {
	path = filepath.Clean(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolve(dir), filepath.Base(path))
	}
	return path
}

// resolveAll resolves the absolute paths, and drops the others.
func resolveAll(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if filepath.IsAbs(path) {
			resolved = append(resolved, resolve(path))
		}
	}
	return resolved
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// holdsAny reports whether one of paths is dir or lies below it.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

// outermost returns the paths that lie below no other, sorted.
func outermost(paths []string) []string {
	dirs := make([]string, len(paths))
	for i, path := range paths {
		dirs[i] = strings.TrimSuffix(filepath.Clean(path), "/") + "/"
	}
	slices.Sort(dirs) // with the slashes, everything below a directory directly follows it
	var kept []string
	for _, dir := range dirs {
		if len(kept) == 0 || !within(dir, kept[len(kept)-1]) {
			kept = append(kept, filepath.Clean(dir))
		}
	}
	return kept
}

// without returns paths that cover all of roots except for deny and what lies below it.
func without(roots, deny []string) []string {
	var paths []string
	for _, root := range roots {
		if !withinAny(root, deny) {
			paths = append(paths, carve(root, deny)...)
		}
	}
	return paths
}

// carve returns paths that cover root except for the denied paths in it. Landlock can only allow, so a directory
// that holds a denied path is replaced by its other entries. Links are left out: what counts is where they lead.
func carve(root string, deny []string) []string {
	if !holdsAny(root, deny) {
		return []string{root}
	}
	if slices.Contains(deny, root) {
		return nil
	}
	entries, _ := os.ReadDir(root) // what cannot be listed stays out of reach
	var paths []string
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			paths = append(paths, carve(filepath.Join(root, entry.Name()), deny)...)
		}
	}
	return paths
}
