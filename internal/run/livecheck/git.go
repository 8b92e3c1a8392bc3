package livecheck

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/run/remote"
	"ralph/internal/run/store"
	"ralph/internal/server/doctor"
)

// gitSteps tries what a run does with commits and refs.
type gitSteps struct {
	report   *doctor.Report
	repo     *git.Repo
	server   remote.Repo
	author   git.Identity
	defaults config.Defaults
	// name ends the names of the branch and the record, and is no run's.
	name, branch   string
	baseName, base string
	message        string
	mustSign       bool
	// record is the last update of the record that the server took, if there is one.
	record git.Update
	// tried are the refs that a push may have made.
	tried []string
}

func (g *gitSteps) push(ctx context.Context, updates ...git.Update) error {
	for _, u := range updates {
		if u.Old == "" {
			g.tried = append(g.tried, u.Ref)
		}
	}
	return g.server.Once(ctx, func(server git.Remote) error { return g.repo.Push(ctx, server, updates...) })
}

// commit adds the file to a tree, which may be empty.
func (g *gitSteps) commit(ctx context.Context, tree string, parents ...string) (string, error) {
	tree, err := g.repo.Edit(tree, []git.Edit{{Path: file, Content: []byte(fileText)}})
	if err != nil {
		return "", err
	}
	return g.repo.Commit(ctx, git.Commit{Tree: tree, Parents: parents, Message: g.message, Author: g.author})
}

// pushRecord tries the refs that a run tries, in the same order.
func (g *gitSteps) pushRecord(ctx context.Context, prefix string) {
	const subject = "record ref"
	commit, err := g.commit(ctx, "")
	if err != nil {
		g.report.Fail(subject, err.Error(), "")
		return
	}
	refused := g.createRecord(ctx, prefix+g.name, commit)
	if refused == nil {
		g.report.OK(subject, prefix+"* can be pushed and read back")
		return
	}
	if _, rejected := errors.AsType[*git.RejectedError](refused); !rejected {
		g.report.Fail(subject, refused.Error(), "give the App Contents: write, and approve that on the installation")
		return
	}
	if fallback := store.FallbackRef(prefix, g.name); fallback != "" {
		if err = g.createRecord(ctx, fallback, commit); err == nil {
			g.report.Warn(subject, fmt.Sprintf("%s* is refused, so runs keep their records under %s", prefix, store.FallbackPrefix),
				"none is needed; RALPH_RECORD_PREFIX="+store.FallbackPrefix+" saves each run the refused try")
			return
		}
	}
	g.report.Fail(subject, errors.Join(refused, err).Error(),
		"exclude the records' branches from the repository's rules, or set RALPH_RECORD_PREFIX to a prefix that GitHub accepts")
}

func (g *gitSteps) createRecord(ctx context.Context, ref, commit string) error {
	update := git.Update{Ref: ref, New: commit}
	if err := g.push(ctx, update); err != nil {
		return err
	}
	found, err := g.server.FetchOne(ctx, g.repo, ref)
	if err == nil && found != commit {
		err = fmt.Errorf("the server took %s, and does not show it", ref)
	}
	if err == nil {
		g.record = update
	}
	return err
}

// signCommit has GitHub sign a commit on the base, and returns it, or "".
func (g *gitSteps) signCommit(ctx context.Context) string {
	const subject = "signed commit"
	var signed app.SignedCommit
	tree, err := g.repo.TreeOf(g.base)
	if err == nil {
		signed, err = g.server.Hub.SignedCommit(ctx, app.NewCommit{
			Message: g.message, Parents: []string{g.base}, BaseTree: tree, Entries: []app.TreeEntry{{Path: file, Content: []byte(fileText)}},
		})
	}
	fix := "give the App Contents: write"
	if err == nil && !signed.Verified {
		err = errors.New("GitHub made the commit, and did not sign it")
		fix = "on Enterprise Server, have an administrator enable web commit signing; or let the App bypass the rule"
	}
	if err == nil {
		err = g.server.Retry(ctx, func(server git.Remote) error { return g.repo.FetchCommit(ctx, server, signed.SHA) })
	}
	switch {
	case err == nil:
		g.report.OK(subject, "GitHub signs the App's commits")
		return signed.SHA
	case g.mustSign:
		g.report.Fail(subject, "signatures are required here: "+err.Error(), fix)
	default:
		g.report.Warn(subject, "this matters only where signatures are required: "+err.Error(), fix)
	}
	return ""
}

// pushBranch pushes a branch together with the record, and returns its head, or "".
func (g *gitSteps) pushBranch(ctx context.Context, signed string) string {
	const subject = "atomic push"
	updates, err := g.branchUpdates(ctx, signed)
	if err == nil {
		err = g.push(ctx, updates...)
	}
	switch _, rejected := errors.AsType[*git.RejectedError](err); {
	case rejected:
		g.report.Fail(subject, err.Error(), fmt.Sprintf("exclude %s* from that rule, let the App bypass it, or change git.branch_prefix in ralph.json",
			strings.TrimSuffix(g.branch, g.name)))
		return ""
	case err != nil:
		g.report.Fail(subject, err.Error(), "give the App Contents: write, and check that no proxy keeps git from pushing with --atomic")
		return ""
	case len(updates) == 1:
		g.report.Warn(subject, "the branch alone could be pushed, since there is no record", "")
	default:
		g.report.OK(subject, "a branch and its record move together")
	}
	return updates[0].New
}

// branchUpdates uses the signed commit only where a run would.
func (g *gitSteps) branchUpdates(ctx context.Context, signed string) ([]git.Update, error) {
	head := signed
	tree, err := g.repo.TreeOf(g.base)
	if err == nil && (!g.mustSign || signed == "") {
		head, err = g.commit(ctx, tree, g.base)
	}
	updates := []git.Update{{Ref: remote.BranchRef(g.branch), New: head}}
	if err != nil || g.record.Ref == "" {
		return updates, err
	}
	next, err := g.commit(ctx, "", g.record.New)
	return append(updates, git.Update{Ref: g.record.Ref, Old: g.record.New, New: next}), err
}

// remove deletes a ref, and reports whether it was there.
func (g *gitSteps) remove(ctx context.Context, ref string) (removed bool, err error) {
	err = g.server.Retry(ctx, func(server git.Remote) error {
		id, err := g.repo.Lookup(ctx, server, ref)
		if err != nil || id == "" {
			return err
		}
		removed = true
		return g.repo.Push(ctx, server, git.Update{Ref: ref, Old: id})
	})
	return removed, err
}
