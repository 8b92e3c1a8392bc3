package memory

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"ralph/internal/text/textfile"
)

const (
	maxLinks = 16
	maxNote  = 1 << 20
)

var (
	// ErrOutside is a path, or a symbolic link on it, that leads out of the tree or into .git.
	ErrOutside = errors.New("leads outside the tree")

	errLinkLoop   = errors.New("too many symbolic links")
	errNotRegular = errors.New("not a regular file")
)

// Resolve returns the path that name has once its symbolic links are followed, never leaving the tree.
// Its error wraps ErrOutside or fs.ErrNotExist where those are the cause.
func Resolve(tree fs.FS, name string) (string, error) {
	fail := func(err error) (string, error) { return "", &fs.PathError{Op: "resolve", Path: name, Err: err} }
	if path.IsAbs(name) {
		return fail(ErrOutside)
	}
	at, rest := ".", name
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, part)
		if next == ".." || strings.EqualFold(part, ".git") {
			return fail(ErrOutside)
		}
		info, err := fs.Lstat(tree, next)
		if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return fail(errLinkLoop)
		}
		target, err := fs.ReadLink(tree, next)
		if err != nil {
			return "", err
		}
		if path.IsAbs(target) {
			return fail(ErrOutside)
		}
		rest = target + "/" + rest
	}
	return at, nil
}

// Read returns the text in the first MiB of a file of notes, as valid UTF-8 with Unix line endings.
// It is empty when ReadBytes refuses the file.
func Read(tree fs.FS, name string) string { return read(tree, name, maxNote) }

func read(tree fs.FS, name string, limit int) string {
	data, err := ReadBytes(tree, name, limit)
	if err != nil {
		return ""
	}
	return unixLines(decode(data))
}

// ReadBytes returns up to limit bytes of a file. A symbolic link is followed only to a regular file inside the tree.
func ReadBytes(tree fs.FS, name string, limit int) ([]byte, error) {
	resolved, err := Resolve(tree, name)
	if err != nil {
		return nil, err
	}
	info, err := fs.Lstat(tree, resolved)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errNotRegular}
	}
	file, err := tree.Open(resolved)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

// decode makes the best of any bytes, since notes with a garbled accent are better than none.
func decode(data []byte) string {
	if text, _, err := textfile.Decode(data); err == nil {
		return text
	}
	if isUTF16(string(data)) {
		// A limit may have cut the last character in half.
		if text, _, err := textfile.Decode(data[:(len(data)-2)&^1]); err == nil {
			return text
		}
	}
	return strings.TrimPrefix(string(data), bom)
}
