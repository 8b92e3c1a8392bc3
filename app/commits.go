package app

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/google/go-github/v62/github"
)

const (
	maxBlobBytes  = 40 << 20
	submoduleMode = "160000"
	// maxInlineBytes is how much text goes into the tree's own request, where it costs no request of its own.
	maxInlineBytes = 2 << 20
)

// NewCommit is a commit for GitHub to make and sign.
type NewCommit struct {
	Message string
	// Parents and BaseTree must already be on GitHub.
	Parents  []string
	BaseTree string
	// Entries are the changes to BaseTree. With none, the commit has that tree.
	Entries []TreeEntry
}

// TreeEntry is a change to one path.
type TreeEntry struct {
	// Mode is git's: 100644 (the default), 100755, 120000 for a symbolic link or 160000 for a submodule.
	Path, Mode string
	// Content is the file's bytes, or the link's target.
	Content []byte
	// Object, in place of Content, is a submodule's commit or a blob that GitHub already has.
	Object string
	Remove bool
}

// SignedCommit is a commit that GitHub made.
type SignedCommit struct {
	SHA, Tree string
	// Verified reports whether GitHub did sign it.
	Verified bool
}

type wireObject struct {
	SHA string `json:"sha"`
}

// SignedCommit makes a commit with no author or committer, which GitHub signs as the App. It moves no ref,
// so a request that is repeated leaves at worst an object that nothing points to. Each new file that is not plain text
// costs a write.
func (r *Repo) SignedCommit(ctx context.Context, c NewCommit) (SignedCommit, error) {
	tree, err := r.createTree(ctx, c)
	if err != nil {
		return SignedCommit{}, fmt.Errorf("making a signed commit's tree: %w", err)
	}
	var made struct {
		SHA          string `json:"sha"`
		Verification struct {
			Verified bool `json:"verified"`
		} `json:"verification"`
	}
	body := struct {
		Message string   `json:"message"`
		Tree    string   `json:"tree"`
		Parents []string `json:"parents"`
	}{c.Message, tree, append([]string{}, c.Parents...)}
	if err := r.write(ctx, call{method: http.MethodPost, path: "git/commits", body: body}, &made); err != nil {
		return SignedCommit{}, fmt.Errorf("making a signed commit: %w", err)
	}
	return SignedCommit{SHA: made.SHA, Tree: tree, Verified: made.Verification.Verified}, nil
}

func (r *Repo) createTree(ctx context.Context, c NewCommit) (string, error) {
	if len(c.Entries) == 0 {
		if c.BaseTree == "" {
			return "", errors.New("there is neither a base tree nor a change")
		}
		return c.BaseTree, nil // GitHub refuses a tree request with no entries.
	}
	for _, e := range c.Entries {
		if len(e.Content) > maxBlobBytes {
			return "", fmt.Errorf("%s is over the %d MiB that GitHub's API takes", e.Path, maxBlobBytes>>20)
		}
	}
	blobs, inlined := map[[sha256.Size]byte]string{}, 0
	entries := make([]*github.TreeEntry, len(c.Entries))
	for i, e := range c.Entries {
		entry := &github.TreeEntry{Path: &e.Path, Mode: new(cmp.Or(e.Mode, "100644")), Type: new("blob")}
		switch {
		case e.Remove:
			// An entry with no object removes its path, whatever is there.
			entry.Mode = new("100644")
		case e.Object != "" && cmp.Or(e.Mode, submoduleMode) == submoduleMode:
			entry.Mode, entry.Type, entry.SHA = new(submoduleMode), new("commit"), &e.Object
		case e.Object != "":
			entry.SHA = &e.Object
		case inlined+len(e.Content) <= maxInlineBytes && isPlainText(e.Content):
			entry.Content, inlined = new(string(e.Content)), inlined+len(e.Content)
		default:
			sha, err := r.createBlob(ctx, e.Content, blobs)
			if err != nil {
				return "", fmt.Errorf("uploading %s: %w", e.Path, err)
			}
			entry.SHA = &sha
		}
		entries[i] = entry
	}
	var tree wireObject
	err := r.write(ctx, call{method: http.MethodPost, path: "git/trees", body: struct {
		BaseTree string              `json:"base_tree,omitempty"`
		Tree     []*github.TreeEntry `json:"tree"`
	}{c.BaseTree, entries}}, &tree)
	return tree.SHA, err
}

// isPlainText reports whether a JSON string can carry content with no byte in doubt.
func isPlainText(content []byte) bool {
	return len(content) > 0 && utf8.Valid(content) && !bytes.ContainsAny(content, "\x00\r\ufeff")
}

// createBlob uploads content, unless it is among those already uploaded.
func (r *Repo) createBlob(ctx context.Context, content []byte, uploaded map[[sha256.Size]byte]string) (string, error) {
	sum := sha256.Sum256(content)
	if sha, ok := uploaded[sum]; ok {
		return sha, nil
	}
	var made wireObject
	blob := github.Blob{Content: new(base64.StdEncoding.EncodeToString(content)), Encoding: new("base64")}
	if err := r.write(ctx, call{method: http.MethodPost, path: "git/blobs", body: blob}, &made); err != nil {
		return "", err
	}
	uploaded[sum] = made.SHA
	return made.SHA, nil
}
