package fakehub

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
)

type trialMerge struct {
	tree      string
	conflicts bool
}

var errNotMergeable = refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")

// Merge merges a pull request, even a draft, with a merge commit, which it returns. It closes the issues that the
// description or a commit message names after a keyword such as "fixes".
func (r *Repo) Merge(actor string, number int) (string, error) {
	defer r.lock()()
	return r.merge(actor, must(r.pull(number)))
}

func (r *Repo) tryMerge(p *pull) error {
	if p.trial != nil {
		return nil
	}
	ahead, err := r.isAncestor(p.baseSHA, p.headSHA)
	if err != nil {
		return err
	}
	args := []string{"merge-tree", "--write-tree", "--no-messages", p.baseSHA, p.headSHA}
	if ahead { // The usual case works with any version of git.
		args = []string{"rev-parse", p.headSHA + "^{tree}"}
	}
	tree, err := r.git("", args...)
	if err != nil && !saidNo(err) {
		return err
	}
	p.trial = &trialMerge{tree: tree, conflicts: err != nil}
	return nil
}

func (r *Repo) merge(actor string, is *issue) (string, error) {
	p := is.pull
	if err := r.tryMerge(p); err != nil {
		return "", err
	}
	if !is.Open || p.trial.conflicts {
		return "", errNotMergeable
	}
	messages, err := r.git("", "log", "--format=%B", p.headSHA, "^"+p.baseSHA)
	if err != nil {
		return "", err
	}
	commit, err := r.writeCommit(Commit{
		Tree: p.trial.tree, Parents: []string{p.baseSHA, p.headSHA},
		Author: r.hub.identity(actor), Committer: r.hub.webCommitter(), Verified: true,
		Message: fmt.Sprintf("Merge pull request #%d from %s\n\n%s\n", is.Number, r.headLabel(p), is.Title),
	})
	if err != nil {
		return "", err
	}
	if err := r.move(actor, &Push{Ref: heads + p.base, Old: p.baseSHA, New: commit.SHA}); err != nil {
		return "", err
	}
	p.mergeSHA, p.mergedAt, p.draft = commit.SHA, r.hub.now(), false
	r.note(actor, is, "merged", "")
	r.setOpen(actor, is, false)
	if p.base == r.defaultBranch {
		r.closeMentioned(actor, is.Body+"\n"+messages)
	}
	return commit.SHA, nil
}

var closingKeyword = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})\b`)

func (r *Repo) closeMentioned(actor, text string) {
	for _, m := range closingKeyword.FindAllStringSubmatch(text, -1) {
		if is, err := r.issue(must(strconv.Atoi(m[1]))); err == nil {
			r.setOpen(actor, is, false)
		}
	}
}

func mergePull(c *call, is *issue) (any, error) {
	if is.pull.draft {
		return nil, refuse(http.StatusMethodNotAllowed, "Pull Request is still a draft")
	}
	sha, err := c.repo.merge(c.grant.login, is)
	return struct {
		SHA     string `json:"sha"`
		Merged  bool   `json:"merged"`
		Message string `json:"message"`
	}{sha, true, "Pull Request successfully merged"}, err
}
