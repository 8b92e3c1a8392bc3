package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

const maxBranchTries = 10

func (d *drive) baseName() string { return cmp.Or(d.store.rec.State.Branch.Base, d.info.DefaultBranch) }

// readBase fetches the base branch and reads ralph.json from it, never from a file that an agent could have changed.
func (d *drive) readBase(ctx context.Context) (err error) {
	repo, name := d.store.repo, d.baseName()
	fetched := originFetch{remote: &d.store.remote, defaultBranch: d.info.DefaultBranch, recordPrefix: d.RecordPrefix}
	if d.base, err = d.Data.Seed(ctx, repo, d.target.Repo.ID, branchRef(name), fetched.fetch); err != nil {
		return fmt.Errorf("fetching %s: %w", name, err)
	}
	if d.base == "" {
		return cannotStart(fmt.Sprintf("The repository is empty, or has no branch `%s`. Push a first commit to it.", name), "")
	}
	if d.cfg, d.warnings, err = config.Load(repo.Tree(d.base)); err != nil {
		return cannotStart(fmt.Sprintf("`ralph.json` cannot be used. Correct it on `%s`.", name), err.Error())
	}
	if d.contents, err = openContents(ctx, d.visit, d.base, fetched.origin); err != nil {
		return err
	}
	d.store.lfs = d.contents.lfs
	// Stories that add notes at the same place are not in conflict.
	return repo.MergeByUnion(d.cfg.Memory.PatternsFile)
}

// readSource adopts the stories that the issue points at, as the base branch has them.
func (d *drive) readSource(ctx context.Context) error {
	request := d.store.rec.State.Request
	if !request.Unread {
		return nil
	}
	p, warnings, err := d.readStories(request.Source)
	if err != nil {
		return err
	}
	return d.store.update(ctx, func(rec *record.Record) error {
		if err := freeIDs(rec, p); err != nil {
			return halted{invalidPRD(err)}
		}
		rec.State.Request.Unread, rec.State.Warnings = false, warnings
		rec.Adopt(p, record.RecordWins)
		return nil
	})
}

func (d *drive) readStories(path string) (p prd.PRD, warnings []string, err error) {
	files := d.store.repo.Tree(d.base)
	stories, err := source.Open(files, path)
	if err == nil {
		p, warnings, err = stories.Read(files)
	}
	if err != nil {
		return p, nil, halted{invalidPRD(err)}
	}
	return p, warnings, nil
}

// options returns what the loop needs, but for its workspace and events.
func (d *drive) options(ctx context.Context) (loop.Options, error) {
	opts := loop.Options{
		Config: d.cfg, Repo: d.store.repo, Store: d.store, Agents: d.Agents, Redactor: d.Redactor,
		DailyBudget: purse{d.visit}, Draining: d.draining, CI: ciResults(d.hub),
		Owned: func(path string) bool { return path == record.PRDFile },
	}
	files, state := d.store.repo.Tree(d.base), d.store.rec.State
	if path := state.Request.Source; path != "" {
		stories, err := source.Open(files, path)
		if err != nil {
			return opts, halted{invalidPRD(err)}
		}
		opts.Owned = stories.Owns
	}
	if state.Loop != nil {
		dir, err := fs.Sub(files, state.Loop.Dir)
		if err == nil {
			opts.Package, err = ralphmd.Load(dir)
		}
		if err == nil {
			err = opts.Package.CheckArgs(state.Loop.Args)
		}
		if err != nil {
			return opts, halted{invalidPRD(fmt.Errorf("%s: %w", state.Loop.Dir, err))}
		}
		opts.Owned = func(path string) bool {
			return strings.HasPrefix(path, state.Loop.Dir+"/") || path == "RALPH.md" && state.Loop.Dir == "."
		}
	}
	return opts, d.store.update(ctx, func(rec *record.Record) error {
		warnings := slices.DeleteFunc(slices.Clone(rec.State.Warnings), func(w string) bool { return strings.HasPrefix(w, config.FileName) })
		for _, w := range d.warnings {
			warnings = append(warnings, config.FileName+strings.TrimPrefix(": "+w, ": "+config.FileName))
		}
		if slices.Equal(warnings, rec.State.Warnings) {
			return record.ErrUnchanged
		}
		rec.State.Warnings = warnings
		return nil
	})
}

// openBranch fetches the run's branch, or creates it with one empty commit.
func (d *drive) openBranch(ctx context.Context) error {
	d.store.branch = &branch{fence: d.fence}
	for range record.MaxRaces {
		if name := d.store.rec.State.Branch.Name; name != "" {
			if err := d.store.fetch(ctx); err != nil {
				return err
			}
			rec, _, err := d.store.Load(ctx)
			if err != nil {
				return err
			}
			if rec.State.Halt != nil {
				return halted{rec.State.Halt}
			}
			if err := d.checkRules(ctx, name); err != nil {
				return err
			}
			if err := d.followBase(ctx); err != nil {
				return err
			}
			if err := d.startAfresh(ctx); !errors.Is(err, record.ErrStale) {
				return err
			}
		} else if err := d.createBranch(ctx); !errors.Is(err, record.ErrStale) {
			return err
		}
	}
	return record.ErrStale
}

// followBase notices that a person has merged the base in or rebased, so that the base's work is not shown as the run's.
func (d *drive) followBase(ctx context.Context) error {
	shared, err := d.store.repo.MergeBase(ctx, d.store.branch.tip, d.base)
	if err != nil || shared == "" || shared == d.store.rec.State.Branch.Start {
		return err
	}
	return d.store.update(ctx, func(rec *record.Record) error {
		rec.State.Branch.Start = shared
		return nil
	})
}

// fetchRewritten fetches the stories' commits that a force push has replaced, so that the loop can look for their
// changes. It stops at the first that the server no longer has.
func (d *drive) fetchRewritten(ctx context.Context) {
	rec, repo := d.store.rec, d.store.repo
	for _, s := range slices.Backward(rec.PRD.Stories) {
		result := rec.Story(s.ID).Result
		if result == nil || result.Commit == "" {
			continue
		}
		if _, err := repo.TreeOf(result.Commit); err == nil {
			continue
		}
		if d.store.remote.once(ctx, func(remote git.Remote) error { return repo.FetchCommit(ctx, remote, result.Commit) }) != nil {
			return
		}
	}
}

func (d *drive) createBranch(ctx context.Context) error {
	rec, _, err := d.store.Load(ctx)
	if err != nil || rec.Phase() != record.Running {
		return err
	}
	if rec.Next() == "" && rec.State.Loop == nil {
		return cannotStart("No story can be worked on: each has passed, is skipped or is blocked. Add one to the PRD.", "")
	}
	name, err := d.freeBranchName(ctx, rec)
	if err != nil {
		return err
	}
	if err := d.checkRules(ctx, name); err != nil {
		return err
	}
	tree, err := d.store.repo.TreeOf(d.base)
	if err != nil {
		return err
	}
	message := report.Chore(d.cfg.Git, fmt.Sprintf("start work on #%d", d.target.Issue), d.target.Issue)
	tip, err := d.store.makeCommit(ctx, git.Commit{Tree: tree, Parents: []string{d.base}, Message: message}, nil)
	if err != nil {
		return err
	}
	rec.State.Branch = record.Branch{Name: name, Base: d.baseName(), Start: d.base, Head: tip}
	return d.store.Save(ctx, rec, tip)
}

// freeBranchName returns a name that no branch has, since Ralph pushes only to branches of its own making.
func (d *drive) freeBranchName(ctx context.Context, rec *record.Record) (string, error) {
	prefix := d.cfg.Git.BranchPrefix
	wish := strings.TrimPrefix(strings.TrimPrefix(rec.PRD.BranchName, prefix), "ralph/")
	first := fmt.Sprintf("%s%d-%s", prefix, d.target.Issue, cmp.Or(prd.Slug(wish), prd.Slug(rec.State.Request.Title), "stories"))
	if !git.ValidRef(ctx, branchRef(first)) {
		return "", cannotStart(fmt.Sprintf("`%s` is not a valid branch name. Correct `git.branch_prefix` in `ralph.json`.", first), "")
	}
	name := first
	for try := 2; try <= maxBranchTries; try++ {
		tip, err := d.store.remote.fetchOne(ctx, d.store.repo, branchRef(name))
		if err != nil || tip == "" {
			return name, err
		}
		name = fmt.Sprintf("%s-%d", first, try)
	}
	return "", cannotStart(fmt.Sprintf("The branch `%s` exists already, and so do its numbered variants. Delete them, or change `branchName`.", first), "")
}

func (d *drive) checkRules(ctx context.Context, name string) error {
	rules, err := d.hub.BranchRules(ctx, name)
	if err != nil {
		return err
	}
	if len(rules.Refusals) > 0 {
		return cannotStart(fmt.Sprintf("The repository's rules would refuse Ralph's pushes to `%s`. "+
			"Exclude Ralph's branches from them, or change `git.branch_prefix`.", name), strings.Join(rules.Refusals, "\n"))
	}
	d.store.branch.signed = rules.Signed
	return nil
}

// openPull opens the draft pull request, unless an earlier worker got that far.
func (d *drive) openPull(ctx context.Context) error {
	rec := d.store.rec
	if rec.State.Request.PullRequest != 0 {
		return nil
	}
	pull, err := d.hub.FindPull(ctx, rec.State.Branch.Name)
	if err != nil {
		return err
	}
	// One that was closed before the run began is from an earlier branch of that name.
	if pull == nil || !pull.Open && pull.HeadSHA != rec.State.Branch.Head {
		created, err := d.hub.CreatePull(ctx, app.NewPull{
			Head: rec.State.Branch.Name, Base: rec.State.Branch.Base,
			Title: report.Title(rec), Body: report.Description(rec, d.links(), ""),
		})
		if err != nil {
			return err
		}
		pull = &created
	}
	d.log.WithField("pull_request", pull.Number).Info("the pull request is open")
	return d.store.update(ctx, func(rec *record.Record) error {
		rec.State.Request.PullRequest = pull.Number
		return nil
	})
}
