package userdir

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// clockGrain is the coarsest step of a file system's times. A file written within it may change and keep its time.
const clockGrain = 2 * time.Second

// Fingerprint is the same for two states of a tree when their files, and those of their last commit, are the same.
type Fingerprint [sha256.Size]byte

// Watcher takes a tree's fingerprints, and rereads only the files that may have changed.
type Watcher struct {
	Tree Tree

	known map[version]string
}

type version struct {
	name           string
	size, modified int64
}

// Fingerprint returns the tree's present fingerprint.
func (w *Watcher) Fingerprint(ctx context.Context) (Fingerprint, error) {
	settled := time.Now().Add(-clockGrain)
	files, err := w.Tree.files(ctx)
	if err != nil {
		return Fingerprint{}, err
	}
	all, known := sha256.New(), map[version]string{}
	fmt.Fprintln(all, w.Tree.head(ctx))
	for _, f := range files {
		if ctx.Err() != nil {
			return Fingerprint{}, ctx.Err()
		}
		v := version{f.name, f.Size(), f.ModTime().UnixNano()}
		sum, ok := w.known[v]
		if !ok {
			if sum, err = digest(filepath.Join(w.Tree.root, f.name), f.isLink()); err != nil {
				// Of a file that cannot be read, only its size and time can tell.
				sum = fmt.Sprint(v)
			}
		}
		if f.ModTime().Before(settled) {
			known[v] = sum
		}
		fmt.Fprintf(all, "%q %v %q\n", f.name, f.Mode(), sum)
	}
	w.known = known
	return Fingerprint(all.Sum(nil)), nil
}

func digest(path string, isLink bool) (string, error) {
	if isLink {
		return os.Readlink(path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return string(sum.Sum(nil)), err
}
