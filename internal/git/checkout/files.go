package checkout

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// CopyIndex copies an index file with its time, by which git knows which entries it must not trust.
// The copy appears in one step, so a crash leaves the old index or the new.
func CopyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	staged := to + ".ralph"
	if err := CopyFile(from, staged); err != nil {
		return err
	}
	if err := os.Chtimes(staged, time.Time{}, info.ModTime()); err != nil {
		return err
	}
	return os.Rename(staged, to)
}

// CopyFile copies a file's content, without holding it in memory.
func CopyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// Remove removes a directory tree, also one that holds read-only directories, as Go's module cache does.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	unlock(dir)
	return os.RemoveAll(dir)
}

// unlock gives the owner full access to every directory under dir. What it cannot fix, the caller's next step reports.
func unlock(dir string) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return
	}
	_ = os.Chmod(dir, 0o700)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = root.Chmod(name, 0o755)
		}
		return nil
	})
}

// writeFiles creates files, and their directories, under a directory that the caller has just made.
func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// MakeDirs makes a path of directories. A link or a file in the way is removed, never followed.
func MakeDirs(root *os.Root, name string) error {
	if in := Obstacle(root, name); in != "" {
		if err := root.Remove(in); err != nil {
			return err
		}
	}
	return root.MkdirAll(name, 0o755)
}

// Obstacle returns the first step of a path that exists and is no directory, or "".
func Obstacle(root *os.Root, name string) string {
	at := "."
	for step := range strings.SplitSeq(name, "/") {
		at = path.Join(at, step)
		if info, err := root.Lstat(at); err == nil && !info.IsDir() {
			return at
		}
	}
	return ""
}
