package run

import (
	"fmt"
	"slices"

	"ralph/app"
	"ralph/internal/git/submodule"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
)

const forksNeedAllowlist = "Ralph does not verify pull requests from forks here, since their code would run with an open network. " +
	"The operator can set `RALPH_NETWORK=allowlist`, or you can run `ralph verify` in the repository's own CI."

// isFork is also true of a pull request whose fork has been deleted.
func isFork(pull app.Pull, repo trigger.Repo) bool { return pull.HeadRepoID != repo.ID }

// forkRefusal returns why a command with these words cannot be carried out on a fork's pull request, or "".
func forkRefusal(pull app.Pull, words []string) string {
	command := escape.Code("/ralph verify " + pull.HeadSHA)
	switch {
	case slices.Contains(words, "review"):
		return "Ralph shows no model a change from a fork. For the evidence without a review, say " + command + "."
	case !slices.Contains(words, pull.HeadSHA):
		// An author can make two commits whose ids start alike.
		return "Verifying a pull request from a fork runs its code on the worker, so name the commit that you have read, by its whole id. " +
			"For the present head, that is " + command + "."
	}
	return ""
}

func pullRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }

// submoduleAccess opens no private repository to a fork's code, whose output is published.
func (b *baseBranch) submoduleAccess() (access submodule.Access) {
	if b.fork {
		return access
	}
	return b.worker.SubmoduleAccess
}

// branch returns the name that checkouts give their head. A fork's own is often that of the base.
func (v *verification) branch() string {
	if v.fork {
		return fmt.Sprintf("pull-%d", v.pull.Number)
	}
	return v.pull.HeadRef
}
