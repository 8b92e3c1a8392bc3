package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// maxPointer is the size from which git-lfs takes no file for a pointer.
const maxPointer = 1024

// Pointer is what git stores in place of a file that Git LFS holds.
type Pointer struct {
	// OID is the SHA-256 of the content, in hex.
	OID  string
	Size int64
}

// pointerText is as lenient about blank space and extensions as git-lfs is.
var pointerText = regexp.MustCompile(`^\s*(?:ext-.*\s+)*version \S+\s+(?:ext-.*\s+)*oid sha256:([0-9a-f]{64})\s+(?:ext-.*\s+)*size (\d{1,18})\s*$`)

// ParsePointer reports whether a file is a pointer.
func ParsePointer(content []byte) (Pointer, bool) {
	match := pointerText.FindSubmatch(content)
	if match == nil || len(content) >= maxPointer {
		return Pointer{}, false
	}
	size, _ := strconv.ParseInt(string(match[2]), 10, 64) // the pattern admits only digits that fit
	return Pointer{OID: string(match[1]), Size: size}, true
}

// String returns the pointer as git-lfs writes it.
func (p Pointer) String() string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", p.OID, p.Size)
}

// In returns where the content is kept in a directory of LFS objects.
func (p Pointer) In(objects string) string {
	return filepath.Join(objects, p.OID[:2], p.OID[2:4], p.OID)
}

// Pointer reports whether a stored object is a pointer.
func (r *Repo) Pointer(object string) (p Pointer, ok bool, err error) {
	info, err := r.objects.info(object)
	if err != nil || info.kind != "blob" || info.size >= maxPointer {
		return p, false, err
	}
	content, err := r.objects.read(object, maxPointer)
	p, ok = ParsePointer(content)
	return p, ok, err
}

// LFSObjects returns the directory in which git-lfs keeps the repository's objects. It need not exist.
func (r *Repo) LFSObjects(ctx context.Context) (string, error) {
	out, err := r.git(ctx, "config", "lfs.storage")
	if err != nil && !exited(err, 1) {
		return "", err
	}
	storage := cmp.Or(out.Line(), "lfs")
	if !filepath.IsAbs(storage) {
		storage = filepath.Join(r.dir, storage)
	}
	return filepath.Join(storage, "objects"), nil
}

// OpenLFS returns the content that the file at name points to. The error is fs.ErrNotExist when the file is no
// pointer, or the repository does not hold that content.
func (t *Tree) OpenLFS(name string) (io.ReadCloser, int64, error) {
	e, err := t.find(name)
	if err != nil {
		return nil, 0, err
	}
	pointer, ok, err := t.repo.Pointer(e.id)
	if !ok {
		return nil, 0, cmp.Or(err, fs.ErrNotExist)
	}
	objects, err := t.repo.LFSObjects(context.Background())
	if err != nil {
		return nil, 0, err
	}
	// The size is the file's own, since a pointer may lie.
	info, err := os.Stat(pointer.In(objects))
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(pointer.In(objects))
	return file, info.Size(), err
}

// LFSFilter returns the settings that make git store and check out files through git-lfs, or nil if that program is
// not installed.
func LFSFilter() Config {
	if !installed("git-lfs") {
		return nil
	}
	return Config{
		{"filter.lfs.process", "git-lfs filter-process"}, {"filter.lfs.required", "true"},
		{"filter.lfs.clean", "git-lfs clean -- %f"}, {"filter.lfs.smudge", "git-lfs smudge -- %f"},
	}
}
