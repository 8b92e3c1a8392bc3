package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
)

// IssueForm is where `ralph init` writes the issue form.
const IssueForm = ".github/ISSUE_TEMPLATE/ralph.yml"

const tempPrefix = "ralph-"

// Options are what a run starts from.
type Options struct {
	Source source.Source
	Config config.Config
	// ConfigPath is the configuration's file, from the root.
	ConfigPath string
	Target     Target
	// Sites says where commands run. With Apart, no session works in the user's checkout.
	Sites Sites
	Apart bool
	// Notify gets what the user should know, as plain text.
	Notify func(text string)
}

// Run holds the work tree from Start to Close. It is the loop's store and workspace, and is safe for concurrent use.
type Run struct {
	// Git is Ralph's private repository.
	Git *git.Repo

	repo     *Repo
	opts     Options
	source   source.Source
	journal  journal
	notify   func(string)
	author   git.Identity
	sign     bool
	stopBeat func()
	// origin and submodules are for the checkouts that are apart.
	origin     checkout.Origin
	submodules userSubmodules
	// ignored are the papers that git ignores, which are kept up to date but never committed.
	ignored []string

	mu  sync.Mutex
	rec *record.Record
	tip string
	// papers is described in papers.go. pending names those that tip lacks, and seen is how they last looked on disk.
	papers  string
	pending map[string]bool
	seen    listing
	// drafts are the stories added since the last session began, which their author may still be changing.
	drafts map[string]bool
	warned map[string]bool
	// rescued holds what rescue last set aside at each path.
	rescued map[string]string
	// plain are the papers that git has no attributes for.
	plain map[string]bool
	// due is set when Beads must be written and read again.
	due bool
	// lent is set while the loop has the user's checkout; worked once the run has started a session or a commit.
	lent, worked bool
}

// Start checks the target out and opens its record. Call it with the lock held, after Recover.
// It returns a *DirtyError, having changed nothing, if the user has uncommitted changes.
func (r *Repo) Start(ctx context.Context, opts Options) (_ *Run, err error) {
	ctx = context.WithoutCancel(ctx)
	run := &Run{
		repo: r, opts: opts, source: opts.Source, notify: opts.Notify,
		pending: map[string]bool{}, warned: map[string]bool{}, rescued: map[string]string{}, plain: map[string]bool{},
		journal: journal{
			Running: true, Branch: opts.Target.Branch, Source: opts.Source.Path(), Progress: ProgressPath(r.Root, opts.Config, opts.Source),
			Config: opts.ConfigPath,
		},
	}
	if run.Git, err = r.openPrivate(ctx); err != nil {
		return nil, err
	}
	if err := run.start(ctx); err != nil {
		run.Git.Close()
		run.submodules.close()
		return nil, err
	}
	run.author, run.sign = r.author(ctx)
	run.stopBeat = r.beat()
	return run, nil
}

func (r *Run) start(ctx context.Context) (err error) {
	if err := r.repo.copySettings(ctx, r.Git, r.opts.Config.Memory.PatternsFile); err != nil {
		return fmt.Errorf("copying git's settings: %w", err)
	}
	found, err := r.survey(ctx)
	if err != nil {
		return err
	}
	if target := r.opts.Target; target.Branch != target.From {
		if err := r.enter(ctx, target); err != nil {
			return err
		}
		if found, err = r.survey(ctx); err != nil {
			return err
		}
	}
	if r.origin, err = r.repo.origin(ctx); err != nil {
		return err
	}
	if r.submodules, err = r.repo.openSubmodules(ctx, r.tip); err != nil {
		return err
	}
	if err := r.gatherPapers(ctx, found); err != nil {
		return err
	}
	if err := r.openRecord(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.repo.saveSettings(), r.saveConfigs(), r.publish(ctx, r.rec, r.tip, r.papers)); err != nil {
		return err
	}
	if r.repo.wasKilled(r.journal.Branch) {
		if err := r.repo.updateRefs(ctx, "delete "+killedRef(r.journal.Branch)); err != nil {
			return err
		}
	}
	return r.makeTemp()
}

// makeTemp names the directory in the journal first, so that no crash leaves one that nobody knows of.
func (r *Run) makeTemp() (err error) {
	if r.journal.Temp, err = filepath.Abs(filepath.Join(os.TempDir(), tempPrefix+rand.Text()[:10])); err != nil {
		return err
	}
	if err := r.repo.writeJournal(r.journal); err != nil {
		return err
	}
	if err := os.Mkdir(r.journal.Temp, 0o700); err != nil {
		r.journal.Temp = ""
		return errors.Join(err, r.release())
	}
	return nil
}

func (r *Run) enter(ctx context.Context, target Target) error {
	if err := r.repo.switchTo(ctx, target); err != nil || !target.New {
		return err
	}
	return r.archivePrevious(ctx)
}

// survey sets the tip, and refuses a work tree with changes that are not Ralph's to commit.
func (r *Run) survey(ctx context.Context) (found status, err error) {
	if r.tip, err = r.repo.user.Resolve("HEAD"); err != nil {
		return found, err
	}
	if r.tip == "" {
		return found, errNoCommit
	}
	if err := r.repo.checkIdle(); err != nil {
		return found, err
	}
	if found, err = r.status(ctx, r.tip); err != nil {
		return found, err
	}
	theirs := slices.DeleteFunc(slices.Concat(found.changed, found.untracked), func(name string) bool { return r.Owns(name) || r.isRalphs(name) })
	if len(theirs) > 0 {
		return found, &DirtyError{theirs}
	}
	return found, nil
}

// isRalphs reports whether a file is one that preparing for a run leaves uncommitted.
func (r *Run) isRalphs(name string) bool {
	if info, err := os.Lstat(path.Join(r.repo.Root, name)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	dir := path.Dir(r.journal.Source)
	planned, _ := path.Match("tasks/prd-*.md", name)
	archived, _ := path.Match("archive/????-??-??-*/*", strings.TrimPrefix(name, dir+"/"))
	return planned || archived || slices.Contains([]string{config.FileName, r.opts.ConfigPath, IssueForm, path.Join(dir, lastBranchFile)}, name)
}

// gatherPapers decides which files are the run's papers, and trusts them as they are.
func (r *Run) gatherPapers(ctx context.Context, found status) (err error) {
	j := &r.journal
	if info, err := os.Lstat(path.Join(r.repo.Root, j.Progress)); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file; make it one, or set `files.progress`", j.Progress)
	}
	j.Aside, j.Ignore = []string{j.Source, j.Progress}, found.pinned()
	dirty := slices.Concat(found.changed, found.untracked)
	for _, name := range dirty {
		if !r.Owns(name) {
			j.Aside, j.Extra = append(j.Aside, name), append(j.Extra, name)
		}
	}
	// Snapshots pass over the source's whole directory, so whatever else is tracked there is kept as it is.
	_ = fs.WalkDir(r.Git.Tree(r.tip), j.Source, func(name string, d fs.DirEntry, err error) error { // an uncommitted source has nothing
		if err == nil && d.Type().IsRegular() && (r.isBeads() || !r.source.Owns(name)) {
			j.Extra = append(j.Extra, name)
		}
		return nil
	})
	slices.Sort(j.Extra)
	for _, name := range dirty {
		if r.isPaper(name) {
			r.pending[name] = true
		}
	}
	// It exits with 1 when nothing is ignored.
	out, _ := r.worktree(ctx, git.Call{Args: []string{"check-ignore", "-z", "--stdin", "--no-index"}, Stdin: strings.NewReader(j.Source + "\x00" + j.Progress + "\x00")})
	r.ignored = out.Fields()
	if r.seen, err = r.list(); err != nil {
		return err
	}
	r.papers, err = r.scan(ctx, r.seen)
	return err
}

func (r *Run) openRecord(ctx context.Context) error {
	p, _, err := r.source.Read(r.Git.Tree(r.papers))
	if err != nil {
		return fmt.Errorf("on the branch %s: %w", r.journal.Branch, err)
	}
	if r.rec, err = r.repo.Record(r.journal.Branch); err != nil {
		return err
	}
	if r.rec == nil {
		branch := record.Branch{Name: r.journal.Branch, Start: r.tip, Head: r.tip}
		if r.opts.Target.From != branch.Name {
			branch.Base = r.opts.Target.From
		}
		r.rec = &record.Record{State: record.State{Started: time.Now().UTC(), Branch: branch}}
	}
	if state := &r.rec.State; state.Branch.Head != r.tip {
		// Someone else has moved the branch, perhaps away from where the run began.
		start, _ := r.Git.MergeBase(ctx, state.Branch.Start, r.tip) // that commit may be gone
		state.Branch.Start, state.Baseline = cmp.Or(start, r.tip), record.Baseline{}
		r.reopenLost(ctx)
	}
	if err := r.untick(ctx, &p); err != nil {
		return err
	}
	r.rec.Adopt(p, record.SourceWins)
	progress, err := r.Git.ReadBlob(r.papers+":"+r.journal.Progress, maxPaper)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	r.rec.Progress = string(progress)
	return err
}

// reopenLost reopens the stories that wait for a verdict on a commit that the branch no longer has.
func (r *Run) reopenLost(ctx context.Context) {
	for id, state := range r.rec.State.Stories {
		if state.Unconfirmed+state.Waiting == "" || state.Result == nil || state.Result.Commit == "" {
			continue
		}
		// An error means that the commit is gone altogether.
		if kept, _ := r.Git.IsAncestor(ctx, state.Result.Commit, r.tip); !kept {
			r.rec.Reopen(r.rec.Original(id))
		}
	}
}

// Author returns who makes the run's commits.
func (r *Run) Author() git.Identity { return r.author }

// ProgressPath returns where the progress log is, from the root. Other tools keep it beside the stories.
func ProgressPath(root string, cfg config.Config, stories source.Source) string {
	name, dir := cfg.Memory.ProgressFile, path.Dir(stories.Path())
	if name != config.Default().Memory.ProgressFile {
		return name
	}
	if _, err := os.Lstat(path.Join(root, dir, name)); err == nil || dir == "scripts/ralph" {
		return path.Join(dir, name)
	}
	return name
}

// Close commits the papers that are left, sets unfinished work aside, and leaves the work tree clean.
// It returns the record as it then stands. After an error, the next Recover tries again.
func (r *Run) Close(ctx context.Context) (*record.Record, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.Git.Close()
	defer r.submodules.close()
	defer r.stopBeat()
	r.seen, r.due = nil, r.worked
	if err := r.windUp(context.WithoutCancel(ctx), r.worked); err != nil {
		return r.rec, fmt.Errorf("leaving the checkout clean: %w", err)
	}
	return r.rec, nil
}

func (r *Run) windUp(ctx context.Context, commit bool) (err error) {
	if err := r.reconcile(ctx); err != nil {
		return err
	}
	from, tip := r.tip, r.tip
	if commit {
		if tip, err = r.chore(ctx, "update the stories", nil); err != nil {
			return err
		}
	}
	if err := r.publish(ctx, r.rec, tip, r.papers); err != nil {
		return err
	}
	if err := r.tidy(ctx, from); err != nil {
		return err
	}
	if err := errors.Join(r.restoreConfigs(), r.hideDependencies(ctx)); err != nil {
		return err
	}
	return r.release()
}

// release marks the run as over.
func (r *Run) release() error {
	if strings.HasPrefix(path.Base(r.journal.Temp), tempPrefix) {
		_ = checkout.Remove(r.journal.Temp) // the system clears its temporary directory in the end
	}
	return r.repo.writeJournal(journal{Branch: r.journal.Branch, Source: r.journal.Source, Progress: r.journal.Progress})
}

// Finished reports whether no story is left to do or blocked.
func Finished(p prd.PRD) bool {
	return !slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return s.Status == prd.Todo || s.Status == prd.Blocked })
}
