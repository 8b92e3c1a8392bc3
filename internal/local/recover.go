package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
)

// crashGrace is how long after its last heartbeat a killed run's sessions and git commands may still be writing.
const crashGrace = 4 * time.Second

// Recover clears up after a run that was killed, and reports whether there was one. Call it with the lock held, and
// before reading any file that a session could have changed.
func (r *Repo) Recover(ctx context.Context, notify func(string)) (crashed bool, err error) {
	j, err := r.journal.read()
	if err != nil || !j.Running {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := r.recover(ctx, j, notify); err != nil {
		return true, fmt.Errorf("clearing up after a run that was killed (to do so by hand, delete %s): %w", r.journal.path, err)
	}
	return true, nil
}

func (r *Repo) recover(ctx context.Context, j journal, notify func(string)) error {
	died := modified(r.journal.path).Add(crashGrace)
	time.Sleep(min(time.Until(died), crashGrace))
	r.unlockRefs(j.Branch)
	private, err := r.openPrivate(ctx)
	if err != nil {
		return err
	}
	defer private.Close()
	run := newRun(workTree{r, private}, &j, Options{Notify: notify})
	if !j.Isolate {
		if err := r.settings.restore(ctx, run.user.backups); err != nil {
			return err
		}
	}
	rec, err := r.Record(j.Branch)
	if err != nil {
		return err
	}
	if rec == nil {
		return r.journal.end(j)
	}
	run.branch.rec, run.branch.tip, run.reconciler.beadsDue = rec, rec.State.Branch.Head, true
	if run.files.tree, err = r.user.Resolve(storyFilesRef(j.Branch)); err != nil {
		return err
	}
	if j.Isolate {
		notify("The last run was killed; clearing up after it.")
		return run.endApart(ctx)
	}
	if err := run.user.changes.recover(ctx); err != nil {
		return err
	}
	killed := recovery{run: run, died: died, notify: notify}
	return killed.end(ctx)
}

// recovery ends a killed run, which has been rebuilt from its journal and refs.
type recovery struct {
	run *Run
	// died is the last moment at which the run can have written. Anything later is a person's.
	died   time.Time
	notify func(string)
}

// end undoes what the run left half done, but nothing that a person has done since.
func (r *recovery) end(ctx context.Context) (err error) {
	run, repo, j := r.run, r.run.repo, *r.run.journal
	if err := run.configs.recover(ctx, r.died); err != nil {
		return err
	}
	if repo.movedSince(j.Branch, r.died) {
		if err := repo.head.leaveProvisional(ctx, j.Branch, run.user.backups); err != nil {
			return err
		}
		r.notify("The last run was killed, and someone has used git here since, so the checkout is taken as it is.")
		if err := errors.Join(r.keepUnlisted(ctx), repo.markKilled(ctx, j.Branch)); err != nil {
			return err
		}
		return repo.journal.end(j)
	}
	if j.Source == beadsDir {
		run.files.source, err = source.FindLocal(ctx, repo.Root, repo.env)
	} else {
		run.files.source, err = source.OpenAs(run.git.Tree(run.files.tree), j.Source, j.View)
	}
	if err != nil {
		return err
	}
	if err := r.trustLaterEdits(ctx); err != nil {
		return err
	}
	switch edited, err := r.editedLater(ctx); {
	case err != nil:
		return err
	case edited:
		r.notify("The last run was killed, and someone has edited files since, so they stay as they are, with the session's unfinished work.")
		return r.leaveUncommitted(ctx)
	}
	r.notify("The last run was killed; clearing up after it.")
	return run.finish(ctx, false)
}

// keepUnlisted brings to light what a checkout that is taken as it is may lack: work that a trial had taken off the
// disk, stashes, and copies that have had no notice.
func (r *recovery) keepUnlisted(ctx context.Context) error {
	r.run.user.changes.nameRepeats()
	_, err := r.run.user.gitUse.stashes.restore(ctx)
	return errors.Join(err, r.run.user.changes.settle(ctx, unfinishedWork))
}

// unlockRefs removes the locks that git leaves when it dies along with Ralph.
func (r *Repo) unlockRefs(branch string) {
	for _, ref := range []string{RecordRef(branch), storyFilesRef(branch), killedRef(branch), pinRef(branch), importedRef(branch), branchRef(branch)} {
		_ = os.Remove(filepath.Join(r.common, ref) + ".lock") // update-ref reports one that stays
	}
	_ = os.Remove(filepath.Join(r.gitDir, "HEAD.lock"))
}

// movedSince reports whether HEAD or the branch was written after a time.
func (r *Repo) movedSince(branch string, t time.Time) bool {
	moved := modified(filepath.Join(r.common, branchRef(branch)))
	if moved.IsZero() {
		moved = modified(filepath.Join(r.common, "packed-refs"))
	}
	return moved.After(t) || modified(r.head.path()).After(t)
}

// byPerson reports whether a file was written after a run died. A time in the future may be a session's doing.
func byPerson(written, died time.Time) bool { return written.After(died) && !written.After(time.Now()) }

// modified returns the zero time for a missing file.
func modified(name string) time.Time {
	info, err := os.Lstat(name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// trustLaterEdits accepts the story files that a person wrote after the run died. A session may have marked stories as
// passed in them first, so the branch is marked as killed, and the next run reopens those stories.
func (r *recovery) trustLaterEdits(ctx context.Context) error {
	files, err := r.run.files.list()
	if err != nil {
		return err
	}
	maps.DeleteFunc(files, func(_ string, info fs.FileInfo) bool { return !byPerson(info.ModTime(), r.died) })
	edits, err := r.run.files.read(files)
	if err != nil || len(edits) == 0 {
		return err
	}
	if err := r.run.repo.markKilled(ctx, r.run.branch.name); err != nil {
		return err
	}
	return r.run.files.trust(edits)
}

// editedLater reports whether someone has changed a file other than the story files after a run died.
func (r *recovery) editedLater(ctx context.Context) (bool, error) {
	if err := r.run.indexAt(ctx, r.run.branch.tip); err != nil {
		return false, err
	}
	found, err := r.run.status(ctx, r.run.branch.tip)
	return slices.ContainsFunc(slices.Concat(found.changed, found.untracked), func(name string) bool {
		return !r.run.files.owns(name) && byPerson(modified(filepath.Join(r.run.repo.Root, name)), r.died)
	}), err
}

// leaveUncommitted ends a run and leaves its unfinished work where it is, as uncommitted changes.
func (r *recovery) leaveUncommitted(ctx context.Context) error {
	if err := errors.Join(r.keepUnlisted(ctx), r.run.reconciler.reconcile(ctx)); err != nil {
		return err
	}
	if err := r.run.storeRefs(ctx, r.run.branch.rec, r.run.branch.tip, r.run.files.tree); err != nil {
		return err
	}
	if err := r.run.user.attach(ctx, r.run.repo.State("index")); err != nil {
		return err
	}
	return r.run.repo.journal.end(*r.run.journal)
}

// killedRef exists from a killed run until the next one on its branch, if the stories could not simply be put back.
func killedRef(branch string) string { return "refs/ralph-local/killed/" + url.PathEscape(branch) }

func (r *Repo) markKilled(ctx context.Context, branch string) error {
	return r.updateRefs(ctx, "update "+killedRef(branch)+" "+RecordRef(branch))
}

func (r *Repo) wasKilled(branch string) bool {
	id, _ := r.user.Resolve(killedRef(branch)) // reading the record reports a broken repository
	return id != ""
}

// RevertUnverifiedPasses resets the stories that p shows as passed or skipped and the record does not, and returns their
// ids. It does so only while the run is going on or after it was killed, when a session may have marked them.
func (r *Repo) RevertUnverifiedPasses(rec *record.Record, p *prd.PRD) (ids []string) {
	branch := rec.State.Branch.Name
	j, _ := r.journal.read() // a run reports one that cannot be read
	if running := j.Running && !j.Isolate && j.Branch == branch; !running && !r.wasKilled(branch) {
		return nil
	}
	return rec.RevertUnverified(p)
}

// reopenUnverified applies RevertUnverifiedPasses to p and to the story files.
func (r *Run) reopenUnverified(p *prd.PRD) error {
	ids := r.repo.RevertUnverifiedPasses(r.branch.rec, p)
	if len(ids) == 0 {
		return nil
	}
	r.opts.Notify("Reopened " + firstFew(ids) + ": the run was killed before Ralph passed it. If you did the work yourself, mark it again after this run.")
	return r.writeStatuses(*p)
}
