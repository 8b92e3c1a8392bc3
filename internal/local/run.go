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
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
	"ralph/internal/text/redact"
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
	// Sites says where commands run. With Isolated, no session works in the user's checkout.
	Sites    Sites
	Isolated bool
	// LeaveCheckout, which needs Isolated, also keeps the user's checkout from following the branch.
	LeaveCheckout bool
	// Notify gets what the user should know, as plain text.
	Notify func(text string)
}

// Run holds the work tree from Start to Close. It is the loop's store and workspace, and is safe for concurrent use.
type Run struct {
	workTree
	opts          Options
	journal       *journal
	author        git.Identity
	sign          bool
	stopHeartbeat func()
	isolated      isolatedCheckouts

	// mu guards the rest. The parts have no locks of their own.
	mu         sync.Mutex
	branch     *runBranch
	files      *storyFiles
	reconciler *reconciler
	user       *userCheckout
	configs    *configFiles
	// checkedOut is set while the loop has the user's checkout; worked once the run has started a session or a commit.
	checkedOut, worked bool
}

// newRun connects the parts of the run that a journal describes.
func newRun(w workTree, j *journal, opts Options) *Run {
	branch := &runBranch{name: j.Branch}
	kept := &backups{workTree: w, branch: branch, redactor: cmp.Or(opts.Sites.Redactor, redact.New(secretValues()...)), notify: opts.Notify}
	files := &storyFiles{backups: kept, source: opts.Source, journal: j, pending: map[string]bool{}, noAttributes: map[string]bool{}}
	return &Run{
		workTree: w, opts: opts, journal: j, branch: branch, files: files,
		reconciler: &reconciler{backups: kept, files: files, warned: map[string]bool{}},
		user: &userCheckout{
			backups: kept, journal: j, nested: map[string]bool{},
			changes: &uncommitted{backups: kept, files: files, guards: opts.Config.Guards, unseen: map[string]string{}},
			gitUse:  &gitUse{backups: kept, files: files, stashes: &stashes{repo: w.repo, journal: j, notify: opts.Notify}},
		},
		configs: &configFiles{backups: kept, files: files, chosen: j.Config},
	}
}

// Start checks the target out and opens its record. Call it with the lock held, after Recover.
// It returns a *DirtyError, having changed nothing, if the user has uncommitted changes in the run's way.
func (r *Repo) Start(ctx context.Context, opts Options) (*Run, error) {
	ctx = context.WithoutCancel(ctx)
	private, err := r.openPrivate(ctx)
	if err != nil {
		return nil, err
	}
	run := newRun(workTree{r, private}, &journal{
		Running: true, Branch: opts.Target.Branch, Source: opts.Source.Path(), Progress: ProgressPath(r.Root, opts.Config, opts.Source),
		Config: opts.ConfigPath, Isolate: opts.LeaveCheckout, View: source.ViewOf(opts.Source),
	}, opts)
	if err := run.start(ctx); err != nil {
		private.Close()
		run.isolated.close()
		return nil, err
	}
	if base := cmp.Or(run.branch.rec.PRD.BaseBranch, opts.Config.Git.BaseBranch); opts.Target.New && base != "" && base != opts.Target.From {
		opts.Notify(fmt.Sprintf("The base branch is to be %s, but a local run starts from what is checked out, which is %s.", base, cmp.Or(opts.Target.From, "no branch")))
	}
	run.author, run.sign = r.author(ctx)
	run.sign = run.sign || opts.Config.Git.Sign
	run.stopHeartbeat = r.journal.startHeartbeat()
	return run, nil
}

func (r *Run) start(ctx context.Context) (err error) {
	if err := r.copySettings(ctx, r.opts.Config.Memory.PatternsFile); err != nil {
		return fmt.Errorf("copying git's settings: %w", err)
	}
	// A run that was killed as it started may have left its claim on a branch.
	r.repo.releaseBranch(ctx)
	if r.journal.Isolate {
		if err = r.startApart(ctx); err != nil {
			r.repo.releaseBranch(ctx)
		}
		return err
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
	if r.isolated, err = r.openIsolated(ctx, r.opts.Sites, r.branch.name, r.branch.tip); err != nil {
		return err
	}
	if err := r.files.gather(ctx, r.branch.tip, found); err != nil {
		return err
	}
	if err := r.openRecord(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.repo.settings.save(), r.configs.saveAll(), r.storeRefs(ctx, r.branch.rec, r.branch.tip, r.files.tree)); err != nil {
		return err
	}
	if r.repo.wasKilled(r.branch.name) {
		if err := r.repo.updateRefs(ctx, "delete "+killedRef(r.branch.name)); err != nil {
			return err
		}
	}
	use := r.user.gitUse
	if use.branches, use.stashes.watching = r.isolated.origin.Refs, !r.opts.Isolated; use.stashes.watching {
		if r.journal.Stashes, err = use.stashes.list(ctx); err != nil {
			return err
		}
	}
	return r.makeTemp()
}

// makeTemp names the directory in the journal before creating it, so that Recover can always find and remove it.
func (r *Run) makeTemp() (err error) {
	if r.journal.Temp, err = filepath.Abs(filepath.Join(os.TempDir(), tempPrefix+rand.Text()[:10])); err != nil {
		return err
	}
	if err := r.repo.journal.write(*r.journal); err != nil {
		return err
	}
	if err := os.Mkdir(r.journal.Temp, 0o700); err != nil {
		r.journal.Temp = ""
		return errors.Join(err, r.repo.journal.end(*r.journal))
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
	if r.branch.tip, err = r.repo.user.Resolve("HEAD"); err != nil {
		return found, err
	}
	if r.branch.tip == "" {
		return found, errNoCommit
	}
	if err := r.repo.checkIdle(); err != nil {
		return found, err
	}
	if found, err = r.status(ctx, r.branch.tip); err != nil {
		return found, err
	}
	theirs := slices.DeleteFunc(slices.Concat(found.changed, found.untracked), func(name string) bool { return r.files.owns(name) || r.isPreparation(name) })
	if len(theirs) > 0 {
		return found, &DirtyError{theirs}
	}
	return found, nil
}

// isPreparation reports whether a file is one that preparing for a run leaves uncommitted, such as a new ralph.json.
func (r *Run) isPreparation(name string) bool {
	if info, err := os.Lstat(path.Join(r.repo.Root, name)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	dir := path.Dir(r.journal.Source)
	planned, _ := path.Match("tasks/prd-*.md", name)
	archived, _ := path.Match("archive/????-??-??-*/*", strings.TrimPrefix(name, dir+"/"))
	return planned || archived || slices.Contains([]string{config.FileName, r.opts.ConfigPath, IssueForm, path.Join(dir, lastBranchFile)}, name)
}

func (r *Run) openRecord(ctx context.Context) error {
	p, _, err := r.files.source.Read(r.git.Tree(r.files.tree))
	if err != nil {
		return fmt.Errorf("on the branch %s: %w", r.branch.name, err)
	}
	if r.branch.rec, err = r.repo.Record(r.branch.name); err != nil {
		return err
	}
	if r.branch.rec == nil {
		branch := record.Branch{Name: r.branch.name, Start: r.branch.tip, Head: r.branch.tip}
		if r.opts.Target.From != branch.Name {
			branch.Base = r.opts.Target.From
		}
		r.branch.rec = &record.Record{State: record.State{Started: time.Now().UTC(), Branch: branch}}
	}
	if state := &r.branch.rec.State; state.Branch.Head != r.branch.tip {
		// Someone else has moved the branch, perhaps away from where the run began.
		start, _ := r.git.MergeBase(ctx, state.Branch.Start, r.branch.tip) // that commit may be gone
		if r.opts.Target.New && state.Branch.Start == state.Branch.Head {
			start = r.branch.tip
		}
		state.Branch.Start, state.Baseline = cmp.Or(start, r.branch.tip), record.Baseline{}
		r.reopenLost(ctx)
	}
	if err := r.reopenUnverified(&p); err != nil {
		return err
	}
	r.branch.rec.Adopt(p, record.SourceWins)
	if err := r.unconfirmLost(ctx); err != nil {
		return err
	}
	progress, err := r.git.ReadBlob(r.files.tree+":"+r.journal.Progress, maxStoryFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	r.branch.rec.Progress = string(progress)
	return err
}

// reopenLost reopens the stories that wait for a verdict on a commit that the branch no longer has.
func (r *Run) reopenLost(ctx context.Context) {
	for id, state := range r.branch.rec.State.Stories {
		if state.Unconfirmed+state.Waiting == "" || state.Result == nil || state.Result.Commit == "" {
			continue
		}
		// An error means that the commit is gone altogether.
		if kept, _ := r.git.IsAncestor(ctx, state.Result.Commit, r.branch.tip); !kept {
			r.branch.rec.Reopen(r.branch.rec.Original(id))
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

// Close commits the story files that have changed, sets unfinished work aside, and leaves the work tree clean.
// It returns the record as it then stands. After an error, the next Recover tries again.
func (r *Run) Close(ctx context.Context) (*record.Record, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.git.Close()
	defer r.isolated.close()
	defer r.stopHeartbeat()
	r.files.seen, r.reconciler.beadsDue = nil, r.worked
	if err := r.finish(context.WithoutCancel(ctx), r.worked); err != nil {
		return r.branch.rec, fmt.Errorf("leaving the checkout clean: %w", err)
	}
	return r.branch.rec, nil
}

// finish stores the run's last state and leaves the checkout clean. With commit, changed story files get a commit.
func (r *Run) finish(ctx context.Context, commit bool) (err error) {
	if err := r.reconciler.reconcile(ctx); err != nil {
		return err
	}
	from, tip := r.branch.tip, r.branch.tip
	if commit && r.checkUnmoved() == nil {
		if tip, err = r.chore(ctx, "update the stories", nil); err != nil {
			return err
		}
	}
	if err := r.storeRefs(ctx, r.branch.rec, tip, r.files.tree); err != nil {
		return err
	}
	if r.journal.Isolate {
		return r.endApart(ctx)
	}
	if err := r.user.tidy(ctx, from); err != nil {
		return err
	}
	r.user.changes.nameRepeats()
	if err := errors.Join(r.configs.restore(), r.user.hideDependencies(ctx)); err != nil {
		return err
	}
	return r.repo.journal.end(*r.journal)
}

// Finished reports whether no story is left to do or blocked.
func Finished(p prd.PRD) bool {
	return !slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return s.Status == prd.Todo || s.Status == prd.Blocked })
}
