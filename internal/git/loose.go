package git

import (
	"bufio"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git names objects by it
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"ralph/internal/proc/environ"
)

// A story stores a dozen small files and trees, and starting git for each would take longer than all else that Ralph
// does. So this file writes loose objects itself. Real commits, packs and refs are left to git.

var deflaters = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(io.Discard, zlib.BestSpeed) // only an unknown level is an error
	return w
}}

// WriteBlob stores a file and returns its id.
func (r *Repo) WriteBlob(data []byte) (string, error) { return r.writeObject("blob", data) }

// WriteProvisional stores a commit that will never be published, and returns its id.
func (r *Repo) WriteProvisional(tree string, parents []string, message string) (string, error) {
	data := fmt.Appendf(nil, "tree %s\n", tree)
	for _, parent := range parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	who := fmt.Sprintf("Ralph <ralph@localhost> %d +0000", time.Now().Unix())
	return r.writeObject("commit", fmt.Appendf(data, "author %s\ncommitter %s\n\n%s", who, who, message))
}

func (r *Repo) writeObject(kind string, data []byte) (string, error) {
	sum := sha1.New() //nolint:gosec // git names objects by it
	if environ.Get(r.env, "GIT_DEFAULT_HASH") == "sha256" {
		sum = sha256.New()
	}
	header := fmt.Appendf(nil, "%s %d\x00", kind, len(data))
	sum.Write(header)
	sum.Write(data)
	id := hex.EncodeToString(sum.Sum(nil))

	objects := environ.Get(r.env, "GIT_OBJECT_DIRECTORY")
	if objects == "" {
		objects = filepath.Join(r.dir, "objects")
	}
	file := filepath.Join(objects, id[:2], id[2:])
	// A new time keeps git from pruning an object that is already there.
	if now := time.Now(); os.Chtimes(file, now, now) == nil {
		return id, nil
	}
	if err := writeLoose(file, header, data); err != nil {
		return "", fmt.Errorf("storing a %s: %w", kind, err)
	}
	return id, nil
}

func writeLoose(file string, header, data []byte) error {
	dir := filepath.Dir(file)
	temp, err := os.CreateTemp(dir, "tmp_obj_")
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeLikeParent(dir); err == nil {
			temp, err = os.CreateTemp(dir, "tmp_obj_")
		}
	}
	if err != nil {
		return err
	}
	buffer, deflater := bufio.NewWriter(temp), deflaters.Get().(*zlib.Writer)
	defer deflaters.Put(deflater)
	deflater.Reset(buffer)
	_, _ = deflater.Write(header) // Close reports it
	_, _ = deflater.Write(data)
	if err = errors.Join(deflater.Close(), buffer.Flush(), temp.Chmod(0o444), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), file)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // git prunes one that stays
	}
	return err
}

// makeLikeParent makes a directory with its parent's permissions, so that a shared repository stays shared.
func makeLikeParent(dir string) error {
	parent, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, parent.Mode().Perm()); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, parent.Mode())
}
