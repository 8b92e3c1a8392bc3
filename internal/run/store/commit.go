package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
)

// maxSignedFile is about where GitHub's API stops taking a file.
const maxSignedFile = 35 << 20

// Commit implements loop.Store.
func (s *Store) Commit(ctx context.Context, rec *record.Record, c git.Commit) (string, error) {
	var err error
	if c.Tree, err = s.writeStatus(ctx, rec, c.Tree); err != nil {
		return "", err
	}
	changes, err := s.Repo.Changes(ctx, c.Parents[0], c.Tree)
	if err != nil {
		return "", err
	}
	if len(changes) == 0 && len(c.Parents) == 1 {
		return c.Parents[0], nil
	}
	// GitHub may take a workflow that another branch has as it is, so a merge is worth trying.
	if err := s.mayPush(ctx, slices.DeleteFunc(slices.Clone(changes), s.inOtherParent(c))); err != nil {
		return "", err
	}
	if err := s.uploadCommit(ctx, c.Tree, changes); err != nil {
		return "", err
	}
	return s.MakeCommit(ctx, c, changes)
}

// writeStatus returns tree with the stories' statuses in the source that they came from, if it is in the repository.
func (s *Store) writeStatus(ctx context.Context, rec *record.Record, tree string) (string, error) {
	path := rec.State.Request.Source
	if path == "" {
		return tree, nil
	}
	files := s.Repo.Tree(tree)
	stories, err := source.OpenAs(files, path, rec.State.Request.View)
	var edits []git.Edit
	if err == nil {
		// Stories that no longer validate can still be ticked, and Write reports a file that cannot be read.
		listed, _, _ := stories.Read(files)
		edits, err = stories.Write(files, stillListed(rec, listed))
	}
	if err != nil {
		return "", &record.RefusedError{Reason: fmt.Sprintf("The stories' status cannot be written to `%s`. Correct it on the branch.", path), Output: err.Error()}
	}
	return s.Repo.Edit(tree, edits)
}

// stillListed returns the run's stories, less those that a person has taken out of the source on the branch.
func stillListed(rec *record.Record, source prd.PRD) prd.PRD {
	listed := make(map[string]bool, len(source.Stories))
	for _, s := range source.Stories {
		listed[s.ID] = true
	}
	kept := rec.PRD
	kept.Stories = slices.DeleteFunc(slices.Clone(kept.Stories), func(s prd.Story) bool { return !listed[s.ID] && rec.Story(s.ID).Origin == "" })
	return kept
}

func isWorkflow(c git.Change) bool {
	return strings.HasPrefix(c.Path, ".github/workflows/") || strings.HasPrefix(c.OldPath, ".github/workflows/")
}

// inOtherParent returns a function that reports whether a change only brings in what a merge's second parent has.
func (s *Store) inOtherParent(c git.Commit) func(git.Change) bool {
	if len(c.Parents) == 1 {
		return func(git.Change) bool { return false }
	}
	other := s.Repo.Tree(c.Parents[1])
	return func(change git.Change) bool {
		object, err := other.Object(change.Path)
		return err == nil && object == change.NewObject || err != nil && change.Kind == git.Deleted
	}
}

// mayPush returns a *record.RefusedError for changes that the App has no permission to push.
func (s *Store) mayPush(ctx context.Context, changes []git.Change) error {
	i := slices.IndexFunc(changes, isWorkflow)
	if i < 0 {
		return nil
	}
	token, err := s.Remote.Hub.GitToken(ctx)
	if err != nil || token.Workflows {
		return err
	}
	return &record.RefusedError{Reason: fmt.Sprintf("The change touches `%s`, and the App lacks the Workflows permission. "+
		"Make that change yourself, or grant the permission.", changes[i].Path)}
}

// MakeCommit makes the commit here or, where the branch takes only signed commits, has GitHub make and sign it.
func (s *Store) MakeCommit(ctx context.Context, c git.Commit, changes []git.Change) (string, error) {
	if !s.branch.signed {
		c.Author = s.Author
		return s.Repo.Commit(ctx, c)
	}
	baseTree, err := s.Repo.TreeOf(c.Parents[0])
	if err != nil {
		return "", err
	}
	entries, err := s.treeEntries(changes, s.inOtherParent(c))
	if err != nil {
		return "", err
	}
	signed, err := s.Remote.Hub.SignedCommit(ctx, app.NewCommit{Message: c.Message, Parents: c.Parents, BaseTree: baseTree, Entries: entries})
	if err != nil && !errors.Is(err, app.ErrNotFound) && !errors.Is(err, app.ErrForbidden) {
		return "", err
	}
	if err != nil || !signed.Verified || signed.Tree != c.Tree {
		return "", &record.RefusedError{Reason: "The repository asks for signed commits, and GitHub did not make a verified one for the App. " +
			"On GitHub Enterprise Server, turn web commit signing on. Where the rule is only for Ralph's branches, the App may bypass it."}
	}
	return signed.SHA, s.Remote.Retry(ctx, func(server git.Remote) error { return s.Repo.FetchCommit(ctx, server, signed.SHA) })
}

func (s *Store) treeEntries(changes []git.Change, uploaded func(git.Change) bool) ([]app.TreeEntry, error) {
	var entries []app.TreeEntry
	for _, c := range changes {
		if c.Kind == git.Deleted || c.Kind == git.Renamed {
			entries = append(entries, app.TreeEntry{Path: c.OldPath, Mode: c.OldMode, Remove: true})
		}
		if c.Kind == git.Deleted {
			continue
		}
		if c.NewMode == git.ModeSubmodule || c.NewObject == c.OldObject || uploaded(c) {
			entries = append(entries, app.TreeEntry{Path: c.Path, Mode: c.NewMode, Object: c.NewObject})
			continue
		}
		content, err := s.Repo.ReadBlob(c.NewObject, maxSignedFile)
		if errors.Is(err, git.ErrTooLarge) {
			return nil, &record.RefusedError{Reason: fmt.Sprintf("`%s` is too large for a signed commit, which goes through GitHub's API.", c.Path), Content: true}
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, app.TreeEntry{Path: c.Path, Mode: c.NewMode, Content: content})
	}
	return entries, nil
}
