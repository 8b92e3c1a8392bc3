package agent

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// scratch is a new directory for one session. Its parent is writable by agents and gates, so every access goes
// through a root that no symlink can leave.
type scratch struct {
	parent *os.Root
	name   string
}

func newScratch(temp string) (*scratch, error) {
	temp, err := filepath.Abs(cmp.Or(temp, os.TempDir()))
	if err != nil {
		return nil, fmt.Errorf("locating the temporary directory: %w", err)
	}
	parent, err := os.OpenRoot(temp)
	if err != nil {
		return nil, fmt.Errorf("opening the temporary directory: %w", err)
	}
	s := &scratch{parent: parent, name: "session-" + rand.Text()[:10]}
	if err := parent.Mkdir(s.name, 0o700); err != nil {
		return nil, errors.Join(fmt.Errorf("creating the session's directory: %w", err), parent.Close())
	}
	return s, nil
}

func (s *scratch) path(name string) string { return filepath.Join(s.parent.Name(), s.name, name) }

func (s *scratch) mkdir(name string) error {
	return s.parent.MkdirAll(filepath.Join(s.name, name), 0o700)
}

func (s *scratch) write(name, content string) error {
	if err := s.mkdir(filepath.Dir(name)); err != nil {
		return err
	}
	f, err := s.parent.OpenFile(filepath.Join(s.name, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

func (s *scratch) makeExecutable(name string) error {
	return s.parent.Chmod(filepath.Join(s.name, name), 0o700)
}

func (s *scratch) link(name, target string) error {
	if err := s.mkdir(filepath.Dir(name)); err != nil {
		return err
	}
	return s.parent.Symlink(target, filepath.Join(s.name, name))
}

// open does not wait for a writer, should the file have become a named pipe.
func (s *scratch) open(name string) (*os.File, error) {
	return s.parent.OpenFile(filepath.Join(s.name, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// remove does what it can. What is left goes when the site's temporary directory does.
func (s *scratch) remove() {
	defer s.parent.Close()
	if s.parent.RemoveAll(s.name) == nil {
		return
	}
	// Go's module cache, for one, makes its directories read-only.
	_ = fs.WalkDir(s.parent.FS(), s.name, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = s.parent.Chmod(name, 0o700)
		}
		return nil
	})
	_ = s.parent.RemoveAll(s.name)
}
