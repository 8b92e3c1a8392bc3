package lfs

import (
	"bytes"
	"context"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/git"
)

// A patch holds only the pointers of LFS files, so their objects are kept on the server for as long as it waits.

// UploadPatch sends the objects that a patch points to, of those that the store holds.
func (s *Store) UploadPatch(ctx context.Context, patch []byte) error {
	return s.upload(ctx, patchPointers(patch))
}

// FetchPatch downloads the objects that a patch points to.
func (s *Store) FetchPatch(ctx context.Context, patch []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.download(ctx, patchPointers(patch))
}

// patchPointers lists the files that a patch makes into pointers. A pointer is shorter than a hunk's context, so the
// one hunk of such a file holds all of it.
func patchPointers(patch []byte) (pointers []git.Pointer) {
	if !bytes.Contains(patch, []byte("\n+oid sha256:")) {
		return nil
	}
	files, _, _ := gitdiff.Parse(bytes.NewReader(patch)) // git refuses to apply what cannot be read
	for _, file := range files {
		if len(file.TextFragments) != 1 || file.TextFragments[0].NewPosition != 1 || file.TextFragments[0].LinesAdded == 0 {
			continue
		}
		var content strings.Builder
		for _, line := range file.TextFragments[0].Lines {
			if line.New() {
				content.WriteString(line.Line)
			}
		}
		if p, ok := git.ParsePointer([]byte(content.String())); ok && p.String() == content.String() {
			pointers = append(pointers, p)
		}
	}
	return pointers
}
