package local

import (
	"bytes"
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

// A run's papers are the files that no session may change: the stories, the progress log, and what else of Ralph's
// was uncommitted at the start. Run.papers is a tree that holds them, byte for byte as they should be on disk. They
// stay out of snapshots, and reach a commit only from that tree.

const (
	beadsDir = ".beads"
	// Larger files and directories than these are past every source's own limits.
	maxPaper  = 64 << 20
	maxPapers = 20000
)

func (r *Run) isBeads() bool { return r.journal.Source == beadsDir }

// isLoneTicket reports whether the source is one ticket's file, which gains BUG tickets beside it.
func (r *Run) isLoneTicket() bool {
	_, claims := r.source.(source.Claimer)
	return claims && r.source.Owns(r.journal.Source)
}

func (r *Run) isPaper(name string) bool {
	_, extra := slices.BinarySearch(r.journal.Extra, name)
	return extra || name == r.journal.Progress || !r.isBeads() && r.source.Owns(name)
}

// Owns reports whether a file is one that only Ralph writes.
func (r *Run) Owns(name string) bool { return r.isPaper(name) || under(name, r.journal.Source) }

func under(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

// listing is the papers on disk that are ordinary files.
type listing map[string]fs.FileInfo

func (l listing) equal(other listing) bool {
	return l != nil && other != nil && maps.EqualFunc(l, other, func(a, b fs.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
	})
}

func (r *Run) list() (listing, error) {
	root, err := os.OpenRoot(r.repo.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names := append([]string{r.journal.Progress}, r.journal.Extra...)
	switch {
	case r.isBeads():
	case r.source.Owns(r.journal.Source) && !r.isLoneTicket():
		names = append(names, r.journal.Source)
	default:
		names = append(names, sourceFiles(root, r.journal.Source)...)
	}
	found, obstacles := listing{}, map[string]string{}
	for _, name := range names {
		dir := path.Dir(name)
		if _, known := obstacles[dir]; !known {
			obstacles[dir] = checkout.Obstacle(root, dir)
		}
		if !r.isPaper(name) || obstacles[dir] != "" {
			continue
		}
		if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() <= maxPaper {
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
		case len(names) >= maxPapers && deep:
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
func (r *Run) read(files listing) ([]git.Edit, error) {
	root, err := os.OpenRoot(r.repo.Root)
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
func (r *Run) scan(ctx context.Context, files listing) (string, error) {
	edits, err := r.read(files)
	if err != nil {
		return "", err
	}
	return r.Git.Edit("", edits)
}

// write carries out edits on disk. A link or a directory in a paper's place is removed, never followed.
func (r *Run) write(edits []git.Edit) error {
	root, err := os.OpenRoot(r.repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, edit := range edits {
		if edit.Object != "" {
			if edit.Content, err = r.Git.ReadBlob(edit.Object, maxPaper); err != nil {
				return err
			}
		}
		if err := writeFile(root, edit); err != nil {
			return fmt.Errorf("writing %s: %w", edit.Path, err)
		}
		// Only Ralph's own writes are noted, so that a file which someone adds meanwhile still counts as news.
		if info, err := root.Lstat(edit.Path); err == nil && r.seen != nil {
			r.seen[edit.Path] = info
		} else {
			delete(r.seen, edit.Path)
		}
	}
	return nil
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

// between returns the edits that turn one tree into another.
func (r *Run) between(ctx context.Context, from, to string) ([]git.Edit, error) {
	changes, err := r.Git.Changes(ctx, from, to)
	var edits []git.Edit
	for _, c := range changes {
		if c.NewObject == "" || c.OldPath != c.Path {
			edits = append(edits, git.Edit{Path: c.OldPath, Remove: true})
		}
		if c.NewObject != "" {
			edits = append(edits, git.Edit{Path: c.Path, Mode: c.NewMode, Object: c.NewObject})
		}
	}
	return edits, err
}

// trust takes edits into the papers, for the next commit.
func (r *Run) trust(ctx context.Context, edits []git.Edit) (err error) {
	papers, err := r.Git.Edit(r.papers, edits)
	if err != nil {
		return err
	}
	r.papers = papers
	for _, edit := range edits {
		r.pending[edit.Path] = true
	}
	return nil
}

// overlay returns tree with the uncommitted papers and the edits to them, as `git add` would store each.
func (r *Run) overlay(ctx context.Context, tree string, edits []git.Edit) (string, error) {
	files := map[string]git.Edit{}
	for name := range r.pending {
		content, err := r.Git.ReadBlob(r.papers+":"+name, maxPaper)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		files[name] = git.Edit{Path: name, Content: content, Remove: err != nil}
	}
	for _, edit := range edits {
		files[edit.Path] = edit
	}
	var stored []git.Edit
	committed := r.Git.Tree(tree)
	for name, edit := range files {
		info, err := committed.Stat(name)
		if err != nil && (edit.Remove || slices.ContainsFunc(r.ignored, func(ignored string) bool { return under(name, ignored) })) {
			continue
		}
		if edit.Mode = git.ModeFile; err == nil && info.Mode()&0o100 != 0 {
			edit.Mode = git.ModeExecutable
		}
		if !edit.Remove && (bytes.Contains(edit.Content, []byte("\r")) || r.hasAttributes(ctx, name)) {
			out, err := r.worktree(ctx, git.Call{Args: []string{"hash-object", "-w", "--stdin", "--path=" + name}, Stdin: bytes.NewReader(edit.Content)})
			if err != nil {
				return "", err
			}
			edit.Object = out.Line()
		}
		stored = append(stored, edit)
	}
	return r.Git.Edit(tree, stored)
}

// hasAttributes reports whether git has a rule for a file. With none, only its line endings can be converted.
func (r *Run) hasAttributes(ctx context.Context, name string) bool {
	if !r.plain[name] {
		out, err := r.worktree(ctx, gitCall("check-attr", "-z", "--all", "--", name))
		r.plain[name] = err == nil && len(out.Stdout) == 0
	}
	return !r.plain[name]
}
