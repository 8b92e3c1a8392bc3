// Package filetree reads the files of a commit or a directory within bounds, and never follows a link out of it.
package filetree

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	// maxParsed is the largest file that is parsed. A larger one reads as empty, so padding a test or a
	// definition past the limit counts as emptying it.
	maxParsed = 4 << 20
	maxLinks  = 40
)

// Tree reads files, and keeps the first error so that its callers need not.
type Tree struct {
	fsys fs.FS
	// overlay replaces the content of some files.
	overlay  map[string][]byte
	listings map[string][]string
	folded   map[string]map[string]string
	err      error
}

// New returns the tree of those files.
func New(fsys fs.FS) *Tree {
	return &Tree{fsys: fsys, listings: map[string][]string{}, folded: map[string]map[string]string{}}
}

// Empty returns a tree with no files.
func Empty() *Tree { return New(embed.FS{}) }

// With returns the tree with other content in some of its files.
func (t *Tree) With(contents map[string][]byte) *Tree {
	changed := New(t.fsys)
	changed.overlay = contents
	return changed
}

// FS returns the files that the tree reads.
func (t *Tree) FS() fs.FS { return t.fsys }

// Err returns the first error in reading the tree. A missing file is none.
func (t *Tree) Err() error { return t.err }

// Entries returns what a directory holds.
func (t *Tree) Entries(dir string) []fs.DirEntry {
	if info := t.Stat(dir); info == nil || !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(t.fsys, dir)
	if err != nil {
		t.Fail(dir, err)
	}
	return entries
}

// Fail notes an error in reading a file.
func (t *Tree) Fail(name string, err error) {
	if t.err == nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
		t.err = fmt.Errorf("reading %q: %w", name, err)
	}
}

// Stat returns nil when there is no such path. It never follows a link.
func (t *Tree) Stat(name string) fs.FileInfo {
	info, err := fs.Lstat(t.fsys, name)
	if err != nil {
		t.Fail(name, err)
		return nil
	}
	return info
}

// IsFile reports whether a path is a regular file.
func (t *Tree) IsFile(name string) bool {
	info := t.Stat(name)
	return info != nil && info.Mode().IsRegular()
}

// Open streams a file, or the target text of a link. It returns nil for anything else.
func (t *Tree) Open(name string) io.ReadCloser {
	info := t.Stat(name)
	if info == nil || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return nil
	}
	if !info.Mode().IsRegular() {
		if target, err := fs.ReadLink(t.fsys, name); err == nil {
			return io.NopCloser(strings.NewReader(target))
		}
	}
	file, err := t.fsys.Open(name)
	if err != nil {
		t.Fail(name, err)
		return nil
	}
	return file
}

// Read returns nil for a file that is missing or too large to parse.
func (t *Tree) Read(name string) []byte {
	if content, ok := t.overlay[name]; ok {
		return content
	}
	file := t.Open(name)
	if file == nil {
		return nil
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxParsed+1))
	if err != nil {
		t.Fail(name, err)
	}
	if err != nil || len(content) > maxParsed {
		return nil
	}
	return content
}

// Text reads a file without its byte order mark.
func (t *Tree) Text(name string) string {
	return strings.TrimPrefix(string(t.Read(name)), "\ufeff")
}

// List returns the names in a directory.
func (t *Tree) List(dir string) []string {
	listing, ok := t.listings[dir]
	if ok {
		return listing
	}
	for _, entry := range t.Entries(dir) {
		listing = append(listing, entry.Name())
	}
	t.listings[dir] = listing
	return listing
}

// Respell returns a path as a file system that ignores letter case would find it in this tree.
func (t *Tree) Respell(name string) string {
	dir := "."
	for part := range strings.SplitSeq(name, "/") {
		if t.folded[dir] == nil {
			t.folded[dir] = map[string]string{}
			for _, entry := range t.List(dir) {
				t.folded[dir][Fold(entry)] = entry
			}
		}
		if entry, ok := t.folded[dir][Fold(part)]; ok {
			part = entry
		}
		dir = path.Join(dir, part)
	}
	return dir
}

// Resolve follows links inside the tree. It returns where the path ends up, which need not exist and is empty
// when that is outside the tree, and the links on the way.
func (t *Tree) Resolve(name string) (target string, links []string) {
	target = "."
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(target, part)
		if next == ".." {
			return "", links
		}
		if info := t.Stat(next); info == nil || info.Mode()&fs.ModeSymlink == 0 {
			target = next
			continue
		}
		links = append(links, next)
		to := string(t.Read(next))
		if path.IsAbs(to) || len(links) > maxLinks {
			return "", links
		}
		rest = to + "/" + rest
	}
	return target, links
}

// Ancestors returns the directories above a path, nearest first and without the root.
func Ancestors(name string) []string {
	var dirs []string
	for i := strings.LastIndexByte(name, '/'); i > 0; i = strings.LastIndexByte(name[:i], '/') {
		dirs = append(dirs, name[:i])
	}
	return dirs
}

// Within returns what follows dir in a path that is dir or lies inside it.
func Within(name, dir string) (rest string, ok bool) {
	if name == dir {
		return "", true
	}
	return strings.CutPrefix(name, dir+"/")
}

// Fold gives one spelling to the names that macOS or Windows take for the same file.
func Fold(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		visible := strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1
			}
			return r
		}, name)
		name = cases.Fold().String(norm.NFC.String(visible))
	}
	parts := strings.Split(strings.ReplaceAll(strings.ToLower(name), `\`, "/"), "/")
	for i, part := range parts {
		if trimmed := strings.TrimRight(part, ". "); trimmed != "" {
			parts[i] = trimmed
		}
	}
	return strings.Join(parts, "/")
}

// Beneath returns those of the sorted paths that lie inside a directory.
func Beneath(sorted []string, dir string) []string {
	from, _ := slices.BinarySearch(sorted, dir+"/")
	to, _ := slices.BinarySearch(sorted, dir+string('/'+1))
	return sorted[from:to]
}

// Under reports whether one of the directories in a path has one of those names.
func Under(name string, dirs map[string]bool) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return dirs[dir] })
}

// Set returns the words of a text as a set.
func Set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// FixtureDirs are the names of the directories that hold tests' data.
var FixtureDirs = Set("testdata test-data test_data fixtures __fixtures__ __snapshots__")
