package git

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// A repository remembers this many of the directories that it has read, if they are no larger than this in bytes.
const (
	cachedTrees   = 16
	maxCachedTree = 64 << 10
)

// Tree is a commit's or tree's files. A symbolic link reads as its target's name and is never followed.
type Tree struct {
	repo *Repo
	root string

	mu   sync.Mutex
	dirs map[string][]*entry
}

// Tree returns the files of a commit or tree, given its full id.
func (r *Repo) Tree(id string) *Tree {
	return &Tree{repo: r, root: id, dirs: map[string][]*entry{}}
}

// entry is a name in a tree. It is both an fs.DirEntry and an fs.FileInfo.
type entry struct {
	repo           *Repo
	name, mode, id string
}

func (e *entry) Name() string               { return e.name }
func (e *entry) IsDir() bool                { return e.mode == modeDir }
func (e *entry) Type() fs.FileMode          { return e.Mode().Type() }
func (e *entry) Info() (fs.FileInfo, error) { return e, nil }
func (e *entry) ModTime() time.Time         { return time.Time{} }
func (e *entry) Sys() any                   { return nil }

func (e *entry) Size() int64 {
	info, _ := e.repo.objects.info(e.id) // a submodule has no object, and so no size
	return info.size
}

func (e *entry) Mode() fs.FileMode {
	switch {
	case e.IsDir():
		return fs.ModeDir | 0o755
	case e.mode == ModeExecutable:
		return 0o755
	case e.mode == ModeSymlink:
		return fs.ModeSymlink | 0o777
	case e.mode == ModeSubmodule:
		return fs.ModeIrregular
	default:
		return 0o644
	}
}

func (t *Tree) list(dir *entry) ([]*entry, error) {
	if !dir.IsDir() {
		return nil, fs.ErrNotExist
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if entries, ok := t.dirs[dir.id]; ok {
		return entries, nil
	}
	entries, err := t.repo.readTree(dir.id)
	if err == nil {
		t.dirs[dir.id] = entries
	}
	return entries, err
}

// readTree returns the entries of a tree or commit, by name, and none for "". The caller may not change them.
func (r *Repo) readTree(id string) ([]*entry, error) {
	if entries, ok := r.trees.Get(id); ok || id == "" {
		return entries, nil
	}
	data, err := r.objects.read(id+"^{tree}", 4*maxObject)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	idSize, small := len(id)/2, len(data) <= maxCachedTree
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		if len(rest) < idSize {
			return nil, errors.New("malformed tree")
		}
		mode, name, _ := strings.Cut(string(head), " ")
		entries = append(entries, &entry{repo: r, name: name, mode: strings.TrimLeft(mode, "0"), id: hex.EncodeToString(rest[:idSize])})
		data = rest[idSize:]
	}
	slices.SortFunc(entries, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	if small {
		r.trees.Add(id, entries)
	}
	return entries, nil
}

func (t *Tree) find(name string) (*entry, error) {
	at := &entry{repo: t.repo, name: ".", mode: modeDir, id: t.root}
	if name == "." {
		return at, nil
	}
	// Unlike fs.ValidPath, this admits names that are not UTF-8, as git does.
	if path.Clean(name) != name || name == ".." || strings.HasPrefix(name, "/") || strings.HasPrefix(name, "../") {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	for part := range strings.SplitSeq(name, "/") {
		entries, err := t.list(at)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
		i, found := slices.BinarySearchFunc(entries, part, func(e *entry, s string) int { return strings.Compare(e.name, s) })
		if !found {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		at = entries[i]
	}
	return at, nil
}

// Stat implements fs.StatFS.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	e, err := t.find(name)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) { return t.Stat(name) }

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	if e, err := t.find(name); err == nil && e.mode != ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	target, err := t.ReadFile(name)
	return string(target), err
}

// Object returns the id of the file at name.
func (t *Tree) Object(name string) (string, error) {
	e, err := t.find(name)
	if err != nil {
		return "", err
	}
	return e.id, nil
}

// IsSubmodule reports whether name is a link to a commit of another repository.
func (t *Tree) IsSubmodule(name string) bool {
	e, err := t.find(name)
	return err == nil && e.mode == ModeSubmodule
}

// ReadFile implements fs.ReadFileFS for files of up to 16 MiB; Open streams larger ones.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	e, err := t.find(name)
	if err != nil {
		return nil, err
	}
	data, err := e.read()
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

func (e *entry) read() ([]byte, error) {
	switch {
	case e.IsDir():
		return nil, errors.New("is a directory")
	case e.mode == ModeSubmodule:
		return []byte(e.id), nil
	default:
		return e.repo.objects.read(e.id, maxObject)
	}
}

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	e, err := t.find(name)
	if err != nil {
		return nil, err
	}
	entries, err := t.list(e)
	if err != nil {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: err}
	}
	listed := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		listed[i] = e
	}
	return listed, nil
}

// Open implements fs.FS.
func (t *Tree) Open(name string) (fs.File, error) {
	e, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if e.IsDir() {
		entries, err := t.ReadDir(name)
		return &openDir{entry: e, left: entries}, err
	}
	data, err := e.read()
	if errors.Is(err, ErrTooLarge) {
		return e.stream()
	}
	return &openFile{entry: e, Reader: bytes.NewReader(data), end: func() {}}, err
}

func (e *entry) stream() (fs.File, error) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	cmd := command(ctx, e.repo.call(Call{Args: []string{"cat-file", "blob", e.id}}))
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return &openFile{entry: e, Reader: out, end: func() { cancel(); _ = cmd.Wait() }}, nil
}

type openFile struct {
	io.Reader
	entry *entry
	end   func()
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.entry, nil }
func (f *openFile) Close() error               { f.end(); return nil }

type openDir struct {
	entry *entry
	left  []fs.DirEntry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.entry, nil }
func (d *openDir) Close() error               { return nil }
func (d *openDir) Read([]byte) (int, error)   { return 0, errors.New("is a directory") }

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.left) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.left) {
		n = len(d.left)
	}
	entries := d.left[:n]
	d.left = d.left[n:]
	return entries, nil
}
