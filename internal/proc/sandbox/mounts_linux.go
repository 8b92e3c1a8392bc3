package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// passOnly is the mode of a directory that can be passed through but not listed.
const passOnly = 0o111

// Mounted is a namespace that has been made. It lasts as long as its process.
type Mounted struct {
	// HostTmp is the /tmp that the private one covers.
	HostTmp *os.File
	// Overlay reports whether the base cache shows through.
	Overlay bool

	layout Namespace
	// reserved holds a writable view of each reserved entry.
	reserved map[string]*os.File
}

// Mount makes the caller's mount namespace, which must be a new one, as n describes.
func (n Namespace) Mount() (m *Mounted, err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, fmt.Errorf("keeping mounts from the host: %w", err)
	}
	m = &Mounted{layout: n, reserved: map[string]*os.File{}}
	if m.Overlay = n.Cache.Base != "" && n.Cache.overlay() == nil; !m.Overlay && n.Cache.Dir != "" {
		if err := bind(n.Cache.Dir, n.Cache.Target, true); err != nil {
			return nil, err
		}
	}
	if m.HostTmp, err = os.OpenFile(n.TmpPath, unix.O_PATH, 0); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(n.Tmp, fs.ModeSticky|fs.ModePerm), bind(n.Tmp, n.TmpPath, true)); err != nil {
		return nil, err
	}
	for _, dir := range n.Reserved {
		if m.reserved[dir], err = reserve(dir); err != nil {
			return nil, fmt.Errorf("reserving %s: %w", dir, err)
		}
	}
	for _, path := range n.Covered {
		if err := cover(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("covering %s: %w", path, err)
		}
	}
	return m, m.Add(n.Binds)
}

// cover puts something empty in the place of a directory or a socket.
func cover(path string) error {
	switch info, err := os.Lstat(path); {
	case err != nil:
		return err
	case info.IsDir():
		return unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "mode=755")
	case info.Mode()&fs.ModeSocket != 0:
		return bind(os.DevNull, path, false)
	}
	return nil
}

func descriptorPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

func (c CacheMount) overlay() error {
	// Without volatile, unmounting would wait until the whole disk is synced.
	options := "userxattr,volatile,index=off"
	// Descriptors stand for the paths, which may hold the commas and colons that separate options.
	for option, path := range map[string]string{"lowerdir": c.Base, "upperdir": c.Dir, "workdir": c.Work} {
		dir, err := os.OpenFile(path, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		options += "," + option + "=" + descriptorPath(dir)
	}
	if err := unix.Mount("overlay", c.Target, "overlay", 0, options); err != nil {
		return err
	}
	// On a file system that lacks something, the kernel mounts an overlay that cannot be written.
	trial, err := os.MkdirTemp(c.Target, "")
	if err != nil {
		return errors.Join(err, unix.Unmount(c.Target, unix.MNT_DETACH))
	}
	_ = os.Remove(trial) // an empty directory does no harm
	return nil
}

// reserve mounts an empty, read-only file system at dir, and returns a writable view of it that has no path.
func reserve(dir string) (*os.File, error) {
	if err := errors.Join(os.Mkdir(dir, 0o700), unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("mode=%o", passOnly))); err != nil {
		return nil, err
	}
	view, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(view), dir), unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// Add mounts paths of the host's /tmp in the private one.
func (m *Mounted) Add(binds []Bind) error {
	// The modes of mount points are meant exactly, but commands inherit the mask.
	defer unix.Umask(unix.Umask(0))
	for _, b := range binds {
		source := descriptorPath(m.HostTmp) + strings.TrimPrefix(b.Path, m.layout.TmpPath)
		err := m.makeMountPoint(source, b.Path)
		if err == nil {
			err = bind(source, b.Path, b.Writable)
		}
		// What is only read, such as a link beside a cache, may have gone since it was listed.
		if err != nil && (b.Writable || !errors.Is(err, fs.ErrNotExist)) {
			return fmt.Errorf("keeping %s: %w", b.Path, err)
		}
	}
	return nil
}

// makeMountPoint creates something at target that source can be mounted on, unless an earlier mount has brought it.
func (m *Mounted) makeMountPoint(source, target string) error {
	if _, err := os.Lstat(target); err == nil {
		return nil
	}
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if entry := m.layout.entry(target); m.reserved[entry] != nil {
		target = descriptorPath(m.reserved[entry]) + strings.TrimPrefix(target, entry)
	}
	if err := os.MkdirAll(filepath.Dir(target), passOnly); err != nil {
		return err
	}
	if info.IsDir() {
		return os.Mkdir(target, 0o700)
	}
	return os.WriteFile(target, nil, 0o600)
}

// bind shows source, with the mounts below it, at target. A link is shown as a link.
func bind(source, target string, writable bool) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	defer unix.Close(tree)
	attributes := unix.MountAttr{Propagation: unix.MS_PRIVATE}
	if !writable {
		attributes.Attr_set = unix.MOUNT_ATTR_RDONLY
	}
	if err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes); err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}
