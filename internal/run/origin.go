package run

import (
	"context"
	"maps"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// originFetch fetches the base branch with the tags, and notes what a fresh clone would then know.
type originFetch struct {
	remote *remote
	// defaultBranch is the repository's. Refs under recordPrefix are never shown.
	defaultBranch, recordPrefix string
	origin                      checkout.Origin
}

// fetch is a datadir.Fetcher.
func (f *originFetch) fetch(ctx context.Context, mirror *git.Repo, base string) (string, error) {
	branches := []string{base, branchRef(f.defaultBranch)}
	ids, err := f.remote.fetch(ctx, mirror, append(branches, git.AllTags)...)
	if err != nil {
		return "", err
	}
	refs, err := mirror.Refs(ctx, "refs/tags")
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(refs, func(name, _ string) bool { return strings.HasPrefix(name, f.recordPrefix) })
	for i, ref := range branches {
		if ids[i] != "" {
			refs[ref], refs["refs/remotes/origin/"+strings.TrimPrefix(ref, branchRef(""))] = ids[i], ids[i]
		}
	}
	f.origin = checkout.Origin{URL: f.remote.url, Head: f.defaultBranch, Refs: refs}
	return ids[0], nil
}
