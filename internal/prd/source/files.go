package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd"
)

// maxTotalBytes is how much the files of one directory may hold together.
const maxTotalBytes = 32 << 20

// missingError is a refusal that is also fs.ErrNotExist.
type missingError struct{ refusal error }

func (e missingError) Error() string   { return e.refusal.Error() }
func (e missingError) Unwrap() []error { return []error{e.refusal, fs.ErrNotExist} }

// stat describes a path, and refuses one with a symbolic link at any step, since that could lead out of root.
func stat(root fs.FS, name string) (info fs.FileInfo, err error) {
	for end := 0; end < len(name); {
		if i := strings.IndexByte(name[end+1:], '/'); i >= 0 {
			end += 1 + i
		} else {
			end = len(name)
		}
		info, err = fs.Lstat(root, name[:end])
		switch {
		case err == nil && info.Mode()&fs.ModeSymlink != 0:
			return nil, refuse("%s is a symbolic link, which Ralph does not follow; use the path that it points to", name[:end])
		case errors.Is(err, fs.ErrNotExist), err == nil && end < len(name) && !info.IsDir():
			return nil, missingError{refuse("%s does not exist; check the path and its letter case, and that it is committed", name)}
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	return info, nil
}

func exists(root fs.FS, name string) bool {
	_, err := stat(root, name)
	return !errors.Is(err, fs.ErrNotExist)
}

// list returns a directory's entries, and none if it does not exist.
func list(root fs.FS, dir string) ([]fs.DirEntry, error) {
	info, err := stat(root, dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(root, dir)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", dir, err)
	}
	return entries, nil
}

// reader reads the files of one source within the limits.
type reader struct {
	root  fs.FS
	total int
}

func (r *reader) read(name string) ([]byte, error) {
	info, err := stat(r.root, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, refuse("%s is not an ordinary file; give the path of one", name)
	}
	f, err := r.root.Open(name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, prd.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > prd.MaxBytes {
		return nil, refuse("%s is larger than the limit of 5 MiB; split it, or link to long material", name)
	}
	if r.total += len(data); r.total > maxTotalBytes {
		return nil, refuse("with %s the stories' files pass the limit of 32 MiB together; move finished ones elsewhere", name)
	}
	return data, nil
}

// change returns the edit that gives a file new content and keeps its mode, or none if the content is the same.
func change(root fs.FS, name string, before, after []byte) []git.Edit {
	if bytes.Equal(before, after) {
		return nil
	}
	edit := git.Edit{Path: name, Content: after}
	if info, err := stat(root, name); err == nil && info.Mode()&0o100 != 0 {
		edit.Mode = git.ModeExecutable
	}
	return []git.Edit{edit}
}

// create returns the edit that adds a story's file, and never replaces one.
func create(root fs.FS, name string, content []byte) (git.Edit, error) {
	if _, err := stat(root, name); err == nil {
		return git.Edit{}, refuse("%s is in the way of a new story's file; rename it", name)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return git.Edit{}, err
	}
	return git.Edit{Path: name, Content: content}, nil
}
