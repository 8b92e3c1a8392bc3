package local

import (
	"context"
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

// afterlife is how long after its last heartbeat a killed run's sessions and git commands may still be writing.
const afterlife = 4 * time.Second

// Recover clears up after a run that was killed, and reports whether there was one. Call it with the lock held, and
// before reading any file that a session could have changed.
func (r *Repo) Recover(ctx context.Context, notify func(string)) (crashed bool, err error) {
	j, err := r.readJournal()
	if err != nil || !j.Running {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := r.recover(ctx, j, notify); err != nil {
		return true, fmt.Errorf("clearing up after a run that was killed (to do so by hand, delete %s): %w", r.journalFile(), err)
	}
	return true, nil
}

func (r *Repo) recover(ctx context.Context, j journal, notify func(string)) (err error) {
	died := modified(r.journalFile()).Add(afterlife)
	time.Sleep(min(time.Until(died), afterlife))
	r.unlockRefs(j.Branch)
	if err := r.restoreSettings(ctx, notify); err != nil {
		return err
	}
	run := &Run{repo: r, journal: j, notify: notify, warned: map[string]bool{}, pending: map[string]bool{}, due: true}
	if run.rec, err = r.Record(j.Branch); err != nil {
		return err
	}
	if run.rec == nil {
		return run.release()
	}
	if run.Git, err = r.openPrivate(ctx); err != nil {
		return err
	}
	defer run.Git.Close()
	run.tip = run.rec.State.Branch.Head
	if run.papers, err = r.user.Resolve(papersRef(j.Branch)); err != nil {
		return err
	}
	if err := run.recoverConfigs(ctx, died); err != nil {
		return err
	}
	if r.movedSince(j.Branch, died) {
		if err := r.leaveProvisional(ctx, j.Branch, notify); err != nil {
			return err
		}
		notify("The last run was killed, and someone has used git here since, so the checkout is taken as it is.")
		if err := r.markKilled(ctx, j.Branch); err != nil {
			return err
		}
		return run.release()
	}
	if j.Source == beadsDir {
		run.source, err = source.FindLocal(ctx, r.Root, r.env)
	} else {
		run.source, err = source.Open(run.Git.Tree(run.papers), j.Source)
	}
	if err != nil {
		return err
	}
	if err := run.trustSince(ctx, died); err != nil {
		return err
	}
	switch edited, err := run.editedSince(ctx, died); {
	case err != nil:
		return err
	case edited:
		notify("The last run was killed, and someone has edited files since, so they stay as they are, with the session's unfinished work.")
		return run.handBack(ctx)
	}
	notify("The last run was killed; clearing up after it.")
	return run.windUp(ctx, false)
}

// unlockRefs removes the locks that git leaves when it dies along with Ralph.
func (r *Repo) unlockRefs(branch string) {
	for _, ref := range []string{RecordRef(branch), papersRef(branch), killedRef(branch), branchRef(branch)} {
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
	return moved.After(t) || modified(r.headFile()).After(t)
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

// trustSince trusts the papers that a person wrote after a run died, but for the passes that a session left in them.
func (r *Run) trustSince(ctx context.Context, died time.Time) error {
	files, err := r.list()
	if err != nil {
		return err
	}
	maps.DeleteFunc(files, func(_ string, info fs.FileInfo) bool { return !byPerson(info.ModTime(), died) })
	edits, err := r.read(files)
	if err != nil || len(edits) == 0 {
		return err
	}
	if err := r.repo.markKilled(ctx, r.journal.Branch); err != nil {
		return err
	}
	return r.trust(ctx, edits)
}

// editedSince reports whether someone has changed a file other than the papers after a run died.
func (r *Run) editedSince(ctx context.Context, died time.Time) (bool, error) {
	if err := r.indexAt(ctx, r.tip); err != nil {
		return false, err
	}
	found, err := r.status(ctx, r.tip)
	return slices.ContainsFunc(slices.Concat(found.changed, found.untracked), func(name string) bool {
		return !r.Owns(name) && byPerson(modified(filepath.Join(r.repo.Root, name)), died)
	}), err
}

// handBack ends a run and leaves its unfinished work where it is, as uncommitted changes.
func (r *Run) handBack(ctx context.Context) error {
	if err := r.reconcile(ctx); err != nil {
		return err
	}
	if err := r.publish(ctx, r.rec, r.tip, r.papers); err != nil {
		return err
	}
	if err := r.attach(ctx, r.repo.State("index")); err != nil {
		return err
	}
	return r.release()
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

// Doubt takes back the passes in p that a session may have written: those that the record lacks, while its run is
// going on or after it was killed. It returns their ids.
func (r *Repo) Doubt(rec *record.Record, p *prd.PRD) (ids []string) {
	branch := rec.State.Branch.Name
	j, _ := r.readJournal() // a run reports one that cannot be read
	if running := j.Running && j.Branch == branch; !running && !r.wasKilled(branch) {
		return nil
	}
	return rec.RevertUnverified(p)
}

// untick takes doubtful passes out of p and of the source.
func (r *Run) untick(ctx context.Context, p *prd.PRD) error {
	ids := r.repo.Doubt(r.rec, p)
	if len(ids) == 0 {
		return nil
	}
	r.notify("Reopened " + some(ids) + ": the run was killed before Ralph passed it. If you did the work yourself, mark it again after this run.")
	edits, err := r.source.Write(r.Git.Tree(r.papers), *p)
	if err != nil {
		return err
	}
	if err := r.trust(ctx, edits); err != nil {
		return err
	}
	return r.write(edits)
}
