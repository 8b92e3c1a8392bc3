package review

import (
	"context"

	"ralph/internal/check"
	"ralph/internal/git"
)

// maxReadPatch bounds the diff from which a prompt's is chosen.
const maxReadPatch = 4 << 20

// NewRequest returns the part of a request that describes a change and what its checks found.
func NewRequest(ctx context.Context, repo *git.Repo, change check.Diff, found check.Evidence) (Request, error) {
	patch, err := repo.Patch(ctx, change.Before, change.After, 3, maxReadPatch)
	req := Request{
		Patch: patch, Changes: change.Changes, Tree: repo.Tree(change.After), Gates: found.Gates, Proof: found.Proof, Notes: found.Notes,
		Type: found.Type, Tests: found.Tests, Passing: found.Passing, Unrun: found.Unrun, Unmeasured: found.Unmeasured,
	}
	for _, image := range found.Images {
		req.Images = append(req.Images, image.File)
	}
	return req, err
}
