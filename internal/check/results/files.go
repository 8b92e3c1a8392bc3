package results

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The gate can write anything into the files that are read here.
const (
	maxFileSize = 256 << 20
	// maxParsedSize is for formats of which much is in memory at once.
	maxParsedSize = 64 << 20
	maxSourceSize = 4 << 20
	maxLineSize   = 1 << 20
	maxFiles      = 50_000
)

// checkout is the directory in which the gate runs.
type checkout struct {
	*os.Root
	// Runners report paths under either spelling: as given, or with links resolved.
	givenPath, realPath string
}

func openCheckout(dir string) (*checkout, error) {
	given, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(given)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(resolved)
	return &checkout{root, given, resolved}, err
}

// relative returns an absolute path as one from the repository's root, or "" if it is outside.
func (c *checkout) relative(absolute string) string {
	for _, root := range []string{c.realPath, c.givenPath} {
		if name, err := filepath.Rel(root, absolute); err == nil && filepath.IsLocal(name) {
			return filepath.ToSlash(name)
		}
	}
	return ""
}

func (c *checkout) isFile(name string) bool {
	info, err := c.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// locate finds the file that a report names: by an absolute path, or by one from any of some directories or those above them.
func (c *checkout) locate(name string, dirs ...string) string {
	if filepath.IsAbs(name) {
		name, dirs = c.relative(name), []string{"."}
	}
	for _, dir := range dirs {
		for dir = path.Clean(dir); name != ""; dir = path.Dir(dir) {
			if file := path.Join(dir, name); c.isFile(file) {
				return file
			}
			if dir == "." || dir == "/" {
				break
			}
		}
	}
	return ""
}

// source returns a file's text, or nil if it cannot be read or is too large.
func (c *checkout) source(name string) []byte {
	file, err := open(c.Root, name, maxSourceSize)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return text
}

// open opens a regular file of at most limit bytes. It does not wait on a named pipe.
func open(root *os.Root, name string, limit int64) (io.ReadCloser, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		_ = file.Close()
		return nil, errors.New("not a regular file of a readable size")
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(file, limit), file}, nil
}

// lines yields a file's lines, each cut to maxLineSize. A file that cannot be read has none.
func lines(root *os.Root, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		file, err := open(root, name, maxFileSize)
		if err != nil {
			return
		}
		defer file.Close()
		reader := bufio.NewReader(file)
		var line []byte
		for {
			part, more, err := reader.ReadLine()
			if err != nil {
				return
			}
			if line = append(line, part[:min(len(part), maxLineSize-len(line))]...); more {
				continue
			}
			if !yield(string(line)) {
				return
			}
			line = line[:0]
		}
	}
}

// list returns the sorted paths of a directory's entries that have an ending.
func list(root *os.Root, dir, ending string) (paths []string) {
	file, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(maxFiles)
	for _, name := range names {
		if strings.HasSuffix(name, ending) {
			paths = append(paths, path.Join(dir, name))
		}
	}
	slices.Sort(paths)
	return paths
}
