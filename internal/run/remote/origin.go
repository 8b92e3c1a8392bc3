package remote

import (
	"context"
	"maps"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// BaseFetcher fetches the base branch with the tags, and notes what a fresh clone would then know.
type BaseFetcher struct {
	Remote *Repo
	// DefaultBranch is the repository's. Refs under RecordPrefix are never shown.
	DefaultBranch, RecordPrefix string
	// Origin is set by Fetch.
	Origin checkout.Origin
}

// Fetch is a datadir.Fetcher.
func (f *BaseFetcher) Fetch(ctx context.Context, mirror *git.Repo, base string) (string, error) {
	branches := []string{base, BranchRef(f.DefaultBranch)}
	ids, err := f.Remote.Fetch(ctx, mirror, append(branches, git.AllTags)...)
	if err != nil {
		return "", err
	}
	refs, err := mirror.Refs(ctx, "refs/tags")
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(refs, func(name, _ string) bool { return strings.HasPrefix(name, f.RecordPrefix) })
	for i, ref := range branches {
		if ids[i] != "" {
			refs[ref], refs["refs/remotes/origin/"+strings.TrimPrefix(ref, BranchRef(""))] = ids[i], ids[i]
		}
	}
	f.Origin = checkout.Origin{URL: f.Remote.URL, Head: f.DefaultBranch, Refs: refs}
	return ids[0], nil
}
