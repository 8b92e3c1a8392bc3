package local

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"

	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
)

// reconciler keeps the story files on disk and the run's record in agreement while a run goes on.
type reconciler struct {
	*backups
	files *storyFiles
	// drafts are the stories added since the last session began, which their author may still be changing.
	drafts map[string]bool
	warned map[string]bool
	// beadsDue is set when Beads must be written and read again.
	beadsDue bool
}

// reconcile takes in the stories that were added since its last call, and undoes every other change to the story files.
// A session's edit looks the same as a person's, so whatever it undoes is backed up first.
func (r *reconciler) reconcile(ctx context.Context) error {
	if r.files.isBeads() && r.beadsDue {
		if err := r.reconcileBeads(ctx); err != nil {
			return err
		}
	}
	if r.files.journal.Isolate {
		return nil
	}
	files, err := r.files.list()
	if err != nil || files.equal(r.files.seen) {
		return err
	}
	disk, err := r.files.scan(files)
	if err != nil {
		return err
	}
	changes, err := r.files.editsBetween(ctx, r.files.tree, disk)
	if err != nil {
		return err
	}
	outcome, err := r.takeAddedStories(changes)
	if err != nil {
		return err
	}
	undo, err := r.files.editsBetween(ctx, disk, r.files.tree)
	if err != nil {
		return err
	}
	undo = slices.DeleteFunc(undo, func(e git.Edit) bool { return outcome.unreadable[e.Path] })
	changed := pathSet(changes)
	if lost := slices.DeleteFunc(paths(undo), func(name string) bool { return !changed[name] || outcome.applied[name] }); len(lost) > 0 {
		if err := r.keepEdits(ctx, changes, putBackNotice(lost)); err != nil {
			return err
		}
	}
	r.files.seen = files
	return r.files.write(undo)
}

func paths(edits []git.Edit) []string {
	names := make([]string, len(edits))
	for i, edit := range edits {
		names[i] = edit.Path
	}
	return names
}

func pathSet(edits []git.Edit) map[string]bool {
	set := make(map[string]bool, len(edits))
	for _, edit := range edits {
		set[edit.Path] = true
	}
	return set
}

// editOutcome is what became of changed files.
type editOutcome struct {
	// applied files had their full effect, even if Ralph then rewrote them.
	applied map[string]bool
	// unreadable holds the new files that cannot be read. They stay on disk for their author to correct.
	unreadable map[string]bool
}

// takeAddedStories trusts as much of the changes as adds stories.
func (r *reconciler) takeAddedStories(changes []git.Edit) (outcome editOutcome, err error) {
	owned := slices.DeleteFunc(slices.Clone(changes), func(e git.Edit) bool {
		return !r.files.source.Owns(e.Path) || slices.Contains(source.Context(r.files.source), e.Path)
	})
	// Of Beads, only bd's own files are among the story files, and they follow its database.
	if len(owned) == 0 || r.files.isBeads() {
		return outcome, r.files.trust(owned)
	}
	trusted := r.files.git.Tree(r.files.tree)
	created := slices.DeleteFunc(slices.Clone(owned), func(e git.Edit) bool { _, err := trusted.Stat(e.Path); return err == nil })
	before, _, err := r.files.source.Read(trusted)
	if err != nil {
		return outcome, err
	}
	// Take all the changes if they leave the known stories alone, or else the new files, or else only the new stories.
	var added []prd.Story
	for _, edits := range [][]git.Edit{owned, created} {
		tree, err := r.files.git.Edit(r.files.tree, edits)
		if err != nil {
			return outcome, err
		}
		after, _, err := r.files.source.Read(r.files.git.Tree(tree))
		if err != nil && len(edits) == len(created) {
			r.warnOnce("New stories are left out until this is corrected: " + err.Error())
			outcome.unreadable = pathSet(created)
			return outcome, nil
		}
		if err != nil {
			continue
		}
		if added == nil {
			added = r.additions(after)
		}
		if r.keepsKnownStories(before, after) {
			outcome.applied, err = r.trustAdded(edits, after, added)
			return outcome, err
		}
	}
	_, err = r.trustAdded(nil, before, added)
	return outcome, err
}

// additions returns the stories of p that the run does not have, or has only as drafts. None has passed.
func (r *reconciler) additions(p prd.PRD) (added []prd.Story) {
	known := byID(r.branch.rec.PRD)
	for _, s := range p.Stories {
		if known[s.ID] == nil || r.drafts[s.ID] {
			if s.Status == prd.Done {
				s.Status = prd.Todo
			}
			added = append(added, s)
		}
	}
	return added
}

// keepsKnownStories reports whether after leaves the stories of before unchanged. Drafts, statuses and order may differ.
func (r *reconciler) keepsKnownStories(before, after prd.PRD) bool {
	now := byID(after)
	for _, s := range before.Stories {
		other := now[s.ID]
		if r.drafts[s.ID] {
			continue
		}
		if other == nil {
			return false
		}
		if s.Status, s.BlockedReason, s.Priority = other.Status, other.BlockedReason, other.Priority; !reflect.DeepEqual(s, *other) {
			return false
		}
	}
	return before.Project == after.Project && before.BranchName == after.BranchName && before.Description == after.Description
}

// trustAdded accepts edits to the story files, writes the run's statuses over them, and puts the added stories in the
// record. read is what the source says with the edits. It returns the files whose edits took full effect.
// An added story may not change protected files, since a session may have written it.
func (r *reconciler) trustAdded(edits []git.Edit, read prd.PRD, added []prd.Story) (applied map[string]bool, err error) {
	if len(added) == 0 && len(r.drafts) == 0 {
		return nil, nil
	}
	want := r.branch.rec.PRD
	want.Stories = slices.Concat(slices.DeleteFunc(slices.Clone(want.Stories), func(s prd.Story) bool { return r.drafts[s.ID] }), added)
	tree, err := r.files.git.Edit(r.files.tree, edits)
	if err != nil {
		return nil, err
	}
	statuses, err := r.files.source.Write(r.files.git.Tree(tree), want)
	if err != nil {
		r.warnOnce("New stories are left out: " + err.Error())
		return nil, nil
	}
	if err := r.files.trust(slices.Concat(edits, statuses)); err != nil {
		return nil, err
	}
	now, _, err := r.files.source.Read(r.files.git.Tree(r.files.tree))
	if err != nil {
		return nil, err
	}
	if r.addToRecord(now); len(changedStories(read, want)) > 0 {
		return nil, nil
	}
	return pathSet(edits), nil
}

// addToRecord brings the record's stories into line with a reading of the source that shows the run's statuses.
func (r *reconciler) addToRecord(p prd.PRD) {
	known, added, drafts := byID(r.branch.rec.PRD), r.additions(p), map[string]bool{}
	for _, s := range added {
		if drafts[s.ID] = true; known[s.ID] == nil {
			r.notify("Added " + s.ID + " to the run: " + s.Title)
		}
	}
	r.branch.rec.Admit(p, added, r.drafts)
	r.drafts = drafts
}

// reconcileBeads makes the database show the run's statuses, and takes in its new beads.
func (r *reconciler) reconcileBeads(ctx context.Context) error {
	root := os.DirFS(r.files.repo.Root)
	if _, err := r.files.source.Write(root, r.branch.rec.PRD); errors.Is(err, source.ErrEdited) {
		r.warnOnce(err.Error())
	} else if err != nil {
		return err
	}
	p, _, err := r.files.source.Read(root)
	if err != nil {
		return err
	}
	known := byID(r.branch.rec.PRD)
	p.Stories = slices.DeleteFunc(p.Stories, func(s prd.Story) bool { return known[s.ID] == nil && s.Status == prd.Done })
	r.addToRecord(p)
	r.beadsDue = false
	return ctx.Err()
}

func (r *reconciler) warnOnce(text string) {
	if !r.warned[text] {
		r.warned[text] = true
		r.notify(text)
	}
}

func byID(p prd.PRD) map[string]*prd.Story {
	stories := make(map[string]*prd.Story, len(p.Stories))
	for i := range p.Stories {
		stories[p.Stories[i].ID] = &p.Stories[i]
	}
	return stories
}
