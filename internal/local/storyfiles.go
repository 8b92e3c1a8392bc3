package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd/source"
)

const (
	beadsDir = ".beads"
	// Larger files and directories than these are past every source's own limits.
	maxStoryFileSize = 64 << 20
	maxStoryFiles    = 20000
)

// storyFiles are the files that no session may change: the stories, the progress log, and any other file of Ralph's
// that was uncommitted at the start. They stay out of snapshots, and reach a commit only from tree.
type storyFiles struct {
	*backups
	source source.Source
	// journal lists their paths, so that Recover can find them.
	journal *journal
	// tree holds the trusted version of each, byte for byte as it should be on disk.
	tree string
	// pending names those that the branch lacks, and seen is how they last looked on disk.
	pending map[string]bool
	seen    listing
	// ignored are those that git ignores, which are kept up to date but never committed.
	ignored []string
	// noAttributes are those that git has no attributes for.
	noAttributes map[string]bool
}

// gather decides which files are the run's story files, and trusts them as they are.
func (f *storyFiles) gather(ctx context.Context, tip string, found status) (err error) {
	j := f.journal
	if info, err := os.Lstat(path.Join(f.repo.Root, j.Progress)); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file; make it one, or set `files.progress`", j.Progress)
	}
	j.Excluded, j.Ignore = f.named(), found.pinned()
	dirty := slices.Concat(found.changed, found.untracked)
	for _, name := range dirty {
		if !f.owns(name) {
			j.Excluded, j.Extra = append(j.Excluded, name), append(j.Extra, name)
		}
	}
	// Snapshots pass over the source's whole directory, so whatever else is tracked there is kept as it is.
	_ = fs.WalkDir(f.git.Tree(tip), j.Source, func(name string, d fs.DirEntry, err error) error { // an uncommitted source has nothing
		if err == nil && d.Type().IsRegular() && (f.isBeads() || !f.source.Owns(name)) {
			j.Extra = append(j.Extra, name)
		}
		return nil
	})
	slices.Sort(j.Extra)
	for _, name := range dirty {
		if f.contains(name) {
			f.pending[name] = true
		}
	}
	f.findIgnored(ctx)
	if f.seen, err = f.list(); err != nil {
		return err
	}
	f.tree, err = f.scan(f.seen)
	return err
}

// named returns the source, its context and the progress log.
func (f *storyFiles) named() []string {
	return append([]string{f.journal.Source, f.journal.Progress}, source.Context(f.source)...)
}

func (f *storyFiles) findIgnored(ctx context.Context) {
	names := strings.NewReader(strings.Join(f.named(), "\x00") + "\x00")
	// It exits with 1 when nothing is ignored.
	out, _ := f.runGit(ctx, git.Call{Args: []string{"check-ignore", "-z", "--stdin", "--no-index"}, Stdin: names})
	f.ignored = out.Fields()
}

func (f *storyFiles) isIgnored(name string) bool {
	return slices.ContainsFunc(f.ignored, func(ignored string) bool { return under(name, ignored) })
}

func (f *storyFiles) isBeads() bool { return f.journal.Source == beadsDir }

// isLoneTicket reports whether the source is one ticket's file, which gains BUG tickets beside it.
func (f *storyFiles) isLoneTicket() bool {
	_, claims := f.source.(source.Claimer)
	return claims && f.source.Owns(f.journal.Source)
}

func (f *storyFiles) contains(name string) bool {
	_, extra := slices.BinarySearch(f.journal.Extra, name)
	return extra || name == f.journal.Progress || !f.isBeads() && f.source.Owns(name)
}

// owns reports whether a file is one that only Ralph writes.
func (f *storyFiles) owns(name string) bool { return f.contains(name) || under(name, f.journal.Source) }

func under(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

// listing is the story files on disk that are ordinary files.
type listing map[string]fs.FileInfo

func (l listing) equal(other listing) bool {
	return l != nil && other != nil && maps.EqualFunc(l, other, unchanged)
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

func (f *storyFiles) list() (listing, error) {
	root, err := os.OpenRoot(f.repo.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names := slices.Concat([]string{f.journal.Progress}, f.journal.Extra, source.Context(f.source))
	switch {
	case f.isBeads():
	case f.source.Owns(f.journal.Source) && !f.isLoneTicket():
		names = append(names, f.journal.Source)
	default:
		names = append(names, sourceFiles(root, f.journal.Source)...)
	}
	found, obstacles := listing{}, map[string]string{}
	for _, name := range names {
		dir := path.Dir(name)
		if _, known := obstacles[dir]; !known {
			obstacles[dir] = checkout.Obstacle(root, dir)
		}
		if !f.contains(name) || obstacles[dir] != "" {
			continue
		}
		if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() <= maxStoryFileSize {
			found[name] = info
		}
	}
	return found, nil
}

// sourceFiles lists what is in a source's directory, or beside its file.
func sourceFiles(root *os.Root, name string) (names []string) {
	dir, deep := name, true
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		dir, deep = path.Dir(name), false
	}
	// What cannot be listed counts as deleted, and is put back.
	_ = fs.WalkDir(root.FS(), dir, func(name string, d fs.DirEntry, err error) error {
		switch {
		case len(names) >= maxStoryFiles && deep:
			return fs.SkipAll
		case err == nil && d.IsDir() && name != dir && !deep:
			return fs.SkipDir
		}
		names = append(names, name)
		return nil
	})
	return names
}

// read returns edits that hold the listed files as they are on disk.
func (f *storyFiles) read(files listing) ([]git.Edit, error) {
	root, err := os.OpenRoot(f.repo.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var edits []git.Edit
	for name, info := range files {
		edit := git.Edit{Path: name}
		if edit.Content, err = root.ReadFile(name); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return nil, err
		}
		if info.Mode()&0o100 != 0 {
			edit.Mode = git.ModeExecutable
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// scan returns a tree of the listed files as they are on disk.
func (f *storyFiles) scan(files listing) (string, error) {
	edits, err := f.read(files)
	if err != nil {
		return "", err
	}
	return f.git.Edit("", edits)
}

// write carries out edits on disk. Whatever is in the way and has not been read is backed up, and no link is followed.
func (f *storyFiles) write(edits []git.Edit) error {
	root, err := os.OpenRoot(f.repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, edit := range edits {
		if edit.Object != "" {
			if edit.Content, err = f.git.ReadBlob(edit.Object, maxStoryFileSize); err != nil {
				return err
			}
		}
		if err := f.moveUnread(root, edit.Path); err != nil {
			return err
		}
		if err := writeFile(root, edit); err != nil {
			return fmt.Errorf("writing %s: %w", edit.Path, err)
		}
		// Only Ralph's own writes are noted, so that a file which someone adds meanwhile is still noticed.
		if info, err := root.Lstat(edit.Path); err == nil && f.seen != nil {
			f.seen[edit.Path] = info
		} else {
			delete(f.seen, edit.Path)
		}
	}
	return nil
}

// moveUnread backs up what stands where a story file belongs, unless it is the file as it was last listed.
func (f *storyFiles) moveUnread(root *os.Root, name string) error {
	found := cmp.Or(checkout.Obstacle(root, path.Dir(name)), name)
	info, err := root.Lstat(found)
	if err == nil && found == name && info.Mode().IsRegular() && (f.seen == nil || f.seen[name] != nil && unchanged(info, f.seen[name])) {
		return nil
	}
	return f.moveAway(f.repo.Root, []string{found}, func(_, dir string) string {
		return fmt.Sprintf("Ralph writes %s, so what was at %s is now in %s.", name, found, dir)
	})
}

func writeFile(root *os.Root, edit git.Edit) error {
	if err := checkout.MakeDirs(root, path.Dir(edit.Path)); err != nil {
		return err
	}
	if err := root.RemoveAll(edit.Path); err != nil || edit.Remove {
		return err
	}
	if edit.Mode == git.ModeExecutable {
		return root.WriteFile(edit.Path, edit.Content, 0o755)
	}
	return root.WriteFile(edit.Path, edit.Content, 0o644)
}

// trust takes edits into the trusted tree, for the next commit.
func (f *storyFiles) trust(edits []git.Edit) error {
	tree, err := f.git.Edit(f.tree, edits)
	if err != nil {
		return err
	}
	f.tree = tree
	for _, edit := range edits {
		f.pending[edit.Path] = true
	}
	return nil
}

// overlay returns tree with the uncommitted story files and the edits to them, as `git add` would store each.
func (f *storyFiles) overlay(ctx context.Context, tree string, edits []git.Edit) (string, error) {
	files := map[string]git.Edit{}
	for name := range f.pending {
		content, err := f.git.ReadBlob(f.tree+":"+name, maxStoryFileSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		files[name] = git.Edit{Path: name, Content: content, Remove: err != nil}
	}
	for _, edit := range edits {
		files[edit.Path] = edit
	}
	var stored []git.Edit
	committed := f.git.Tree(tree)
	for name, edit := range files {
		info, err := committed.Stat(name)
		if err != nil && (edit.Remove || f.isIgnored(name)) {
			continue
		}
		if edit.Mode = git.ModeFile; err == nil && info.Mode()&0o100 != 0 {
			edit.Mode = git.ModeExecutable
		}
		if !edit.Remove && (bytes.Contains(edit.Content, []byte("\r")) || f.hasAttributes(ctx, name)) {
			out, err := f.runGit(ctx, git.Call{Args: []string{"hash-object", "-w", "--stdin", "--path=" + name}, Stdin: bytes.NewReader(edit.Content)})
			if err != nil {
				return "", err
			}
			edit.Object = out.Line()
		}
		stored = append(stored, edit)
	}
	return f.git.Edit(tree, stored)
}

// hasAttributes reports whether git has a rule for a file. With none, only its line endings can be converted.
func (f *storyFiles) hasAttributes(ctx context.Context, name string) bool {
	if !f.noAttributes[name] {
		out, err := f.runGit(ctx, gitCall("check-attr", "-z", "--all", "--", name))
		f.noAttributes[name] = err == nil && len(out.Stdout) == 0
	}
	return !f.noAttributes[name]
}
