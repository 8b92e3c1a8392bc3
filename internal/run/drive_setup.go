package run

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/check/project/convention"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/ui/report"
)

// readSource adopts the stories that the issue points at, as the base branch has them.
func (d *driver) readSource(ctx context.Context) error {
	request := d.run.store.Record().State.Request
	if !request.Unread {
		return nil
	}
	found, p, warnings, err := d.base.readStories(request.Source, request.View)
	if err != nil {
		return err
	}
	if p.BaseBranch != "" && request.Base == "" {
		// The stories may stand elsewhere on the base that they ask for, so they are read again there.
		err := d.run.store.Update(ctx, func(rec *record.Record) error {
			rec.State.Request.Base = p.BaseBranch
			return nil
		})
		if err == nil {
			err = d.base.read(ctx)
		}
		if err != nil {
			return err
		}
		return d.readSource(ctx)
	}
	return d.run.store.Update(ctx, func(rec *record.Record) error {
		if err := freeIDs(rec, p); err != nil {
			return halt.Error{Halt: invalidPRD(err)}
		}
		rec.State.Request.Source, rec.State.Request.Unread, rec.State.Warnings = found, false, warnings
		rec.Adopt(p, record.RecordWins)
		return nil
	})
}

// readListedIssues makes stories of the issue's sub-issues and of the issues that it lists, if it has any.
func (d *driver) readListedIssues(ctx context.Context) error {
	request := d.run.store.Record().State.Request
	if !request.Unlisted || checking(d.run.store.Record()) {
		return nil
	}
	stories, epic, err := d.issue.Listed(ctx, request, d.base.name())
	if err != nil {
		return err
	}
	var stop error
	err = d.run.store.Update(ctx, func(rec *record.Record) error {
		now := rec.State.Request
		if stop = nil; now.Body != request.Body {
			return record.ErrUnchanged
		}
		own, unreadable := prd.FromIssue(now.Title, now.Body)
		wasEpic := now.Epic != nil
		now.Unlisted = false
		switch {
		case epic == nil && unreadable != nil:
			stop = halt.Error{Halt: invalidPRD(unreadable)}
		case epic == nil && wasEpic:
			now.Epic = nil
			adopt(rec, own, true, "")
		case epic == nil, !wasEpic && rec.State.Allowance.Iterations+rec.State.Spend.Sessions > 0 && rec.State.Branch.Name != "":
			// Work on the issue's own text has begun.
		default:
			now.Epic, now.Planning, now.Proposal, rec.State.Warnings = epic, nil, nil, nil
			if own.Kind == prd.KindProse {
				rec.State.Warnings = own.Warnings
			}
			if rec.Adopt(stories, record.RecordWins); rec.Next() == "" && rec.State.Branch.Name == "" {
				stop = halt.CannotStart("None of the issues that this one lists can be built: each is closed, ticked or withheld.", "")
			}
		}
		return nil
	})
	return cmp.Or(err, stop)
}

// options returns what the loop needs, but for its workspace and events.
func (d *driver) options(ctx context.Context) (loop.Options, error) {
	opts := loop.Options{
		Config: d.base.config, Repo: d.run.store.Repo, Store: refusalStore{d.run.store, d.base}, Agents: d.cfg.Agents, Redactor: d.cfg.Redactor,
		DailyBudget: newDailyBudget(d.cfg, d.run), SpendLog: newSpendLog(d.cfg, d.run), Holds: d.holds, Disk: d.disk(),
		Draining: d.draining, CI: ciResults(d.run.hub),
		Owned: func(path string) bool { return path == record.PRDFile },
	}
	files, state := d.run.store.Repo.Tree(d.base.commit), d.run.store.Record().State
	if _, err := d.issue.Read(ctx, state.Request, d.base.name()); err != nil {
		return opts, err
	}
	opts.Issue = d.issue.Current
	if path := state.Request.Source; path != "" {
		stories, err := source.Open(files, path)
		if err != nil {
			return opts, halt.Error{Halt: invalidPRD(err)}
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
			return opts, halt.Error{Halt: invalidPRD(fmt.Errorf("%s: %w", state.Loop.Dir, err))}
		}
		opts.Owned = func(path string) bool {
			return strings.HasPrefix(path, state.Loop.Dir+"/") || path == "RALPH.md" && state.Loop.Dir == "."
		}
	}
	return opts, d.run.store.Update(ctx, func(rec *record.Record) error {
		// A story of Ralph's own gets no allowance from its files, and nobody can edit them.
		written := prd.PRD{Stories: slices.DeleteFunc(slices.Clone(rec.PRD.Stories), func(s prd.Story) bool { return rec.Story(s.ID).Origin != "" })}
		warnings := d.base.renewWarnings(rec.State.Warnings, written, false)
		if slices.Equal(warnings, rec.State.Warnings) {
			return record.ErrUnchanged
		}
		rec.State.Warnings = warnings
		return nil
	})
}

// openPull opens the draft pull request, unless an earlier worker got that far.
func (d *driver) openPull(ctx context.Context) error {
	rec := d.run.store.Record()
	if rec.State.Request.PullRequest != 0 {
		return nil
	}
	pull, err := d.run.hub.FindPull(ctx, rec.State.Branch.Name)
	if err != nil {
		return err
	}
	// One that was closed before the run began is from an earlier branch of that name.
	if pull == nil || !pull.Open && pull.HeadSHA != rec.State.Branch.Head {
		template := report.FromTemplate(convention.Template(d.run.store.Repo.Tree(d.base.commit)), rec)
		created, err := d.run.hub.CreatePull(ctx, app.NewPull{
			Head: rec.State.Branch.Name, Base: rec.State.Branch.Base,
			Title: report.Title(rec, d.base.config.Git), Body: d.cfg.Redactor.String(report.Description(rec, d.run.publisher.Links(), template)),
		})
		if err != nil {
			return err
		}
		pull = &created
	}
	d.run.log.WithField("pull_request", pull.Number).Info("the pull request is open")
	return d.run.store.Update(ctx, func(rec *record.Record) error {
		rec.State.Request.PullRequest = pull.Number
		return nil
	})
}

// prepareBranch opens the pull request and brings the base in, and reports whether the loop has anything to do. A run
// that only has threads to answer is left as it is.
func (d *driver) prepareBranch(ctx context.Context, branch *branchSetup) (ready bool, err error) {
	if rec := d.run.store.Record(); rec.Phase() != record.Running {
		return rec.Answering(), nil
	}
	if err := d.openPull(ctx); err != nil {
		return false, err
	}
	if err := branch.mergeBase(ctx); err != nil {
		return false, err
	}
	branch.fetchRewritten(ctx)
	return true, nil
}
