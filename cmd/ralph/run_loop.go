package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"ralph/internal/agent"
	"ralph/internal/local"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/escape"
	"ralph/internal/text/redact"
	"ralph/internal/ui/terminal"
)

// runner is one `ralph run`. With --watch it has several rounds, and the checkout is the user's again between them.
type runner struct {
	*project
	flags            runFlags
	out, diagnostics io.Writer

	stories source.Source
	host    agent.Host
	sites   local.Sites
	// pull is nil without --pr.
	pull *pullTarget
	// crashed is set when the last run was killed, and retried once this one has renewed the allowance.
	crashed, retried bool
}

func (r *runner) run(ctx context.Context) error {
	unlock, err := r.repo.Lock()
	if err != nil {
		return err
	}
	var rec *record.Record
	if err = r.prepare(ctx); err == nil {
		rec, err = r.round(ctx)
	}
	unlock()
	if r.flags.watch && err == nil {
		rec, err = r.watch(ctx, rec)
	}
	switch {
	case err != nil:
		return err
	case rec.State.Halt != nil && rec.State.Halt.Reason == record.HaltPreflight:
		return errors.New("the run could not start")
	case rec.State.Halt != nil || !local.Finished(rec.PRD):
		return unfinished(nil)
	}
	return nil
}

// prepare reads all that stays the same for the whole command.
func (r *runner) prepare(ctx context.Context) (err error) {
	if r.crashed, err = r.repo.Recover(ctx, notifier(r.out)); err != nil {
		return err
	}
	if _, err := r.read(ctx); err != nil {
		return err
	}
	if r.flags.pull {
		if r.pull, err = findPullTarget(ctx, r.repo); err != nil {
			return err
		}
		r.host.Redactor.Add(r.pull.token)
	}
	if !r.flags.sandbox {
		return nil
	}
	if err := sandbox.Available(); err != nil {
		return fmt.Errorf("--sandbox cannot be used here: %w", err)
	}
	r.sites.Sandbox = &sandbox.Profile{Enabled: true, Read: filepath.SplitList(os.Getenv("RALPH_SANDBOX_READ")), Environ: r.sites.Env}
	// The user's logins are out of reach in there, so agents run as they do on a worker.
	r.host.Worker = true
	return proc.Protect()
}

// read loads the configuration and finds the stories.
func (r *runner) read(ctx context.Context) (p prd.PRD, err error) {
	r.host = agent.Host{Environ: agentEnviron(), Redactor: redact.New(localSecrets()...)}
	r.sites = local.Sites{Env: commandEnviron(), Redactor: r.host.Redactor}
	if r.host.Prices, err = agent.ParsePrices(os.Getenv("RALPH_PRICES")); err != nil {
		return p, fmt.Errorf("RALPH_PRICES: %w", err)
	}
	warnings, err := r.readConfig()
	if printLabelled(r.diagnostics, "warning", warnings); err != nil {
		return p, err
	}
	r.flags.override(&r.cfg)
	if r.stories, err = r.findSource(ctx); err != nil {
		return p, err
	}
	p, warnings, err = r.stories.Read(os.DirFS(r.root))
	printLabelled(r.diagnostics, "warning", warnings)
	return p, err
}

// round works until nothing more can be done, and returns the record. Call it with the lock held.
func (r *runner) round(ctx context.Context) (*record.Record, error) {
	rec, err := r.standing(ctx, r.stories)
	if err != nil {
		return nil, err
	}
	// A run that was stopped after its last story has yet to gate a clean checkout.
	unchecked := rec.State.Finish == nil && rec.State.Spend.Sessions > 0
	if local.Finished(rec.PRD) && !unchecked {
		fmt.Fprintf(r.out, "Nothing is open in %s. For stories elsewhere, pass --prd PATH.\n", r.sourceName())
		rec.State.LiftHalt()
	} else if rec, err = r.drive(ctx, rec.PRD); rec == nil {
		return nil, err
	}
	if len(rec.PRD.Stories) > 0 {
		fmt.Fprintln(r.out)
		terminal.Summary{Record: rec, RecordRef: local.RecordRef(rec.State.Branch.Name)}.Print(r.out)
	}
	if ctx.Err() != nil {
		fmt.Fprintln(r.out, "Interrupted. `ralph run` goes on from here.")
	}
	if err == nil && r.pull != nil {
		err = r.pull.open(ctx, r.repo, rec, r.out)
	}
	if err != nil {
		return rec, unfinished(errors.New(r.host.Redactor.String(err.Error())))
	}
	return rec, nil
}

// drive holds the checkout while the loop runs. The record is nil if the run could not start.
func (r *runner) drive(ctx context.Context, p prd.PRD) (*record.Record, error) {
	log, err := openRunLog(r.repo, r.cfg.Memory.LogFile)
	if err != nil {
		return nil, err
	}
	defer log.close()
	screen := terminal.New(r.out, r.flags.verbose)
	defer screen.Close()
	note := func(text string) {
		text = r.host.Redactor.String(text)
		log.note(text)
		screen.Note(text)
	}

	cfg := r.cfg
	cfg.Parallel = r.lanes(p)
	opts := r.options(r.stories, note)
	opts.Sites, opts.Apart = r.sites, cfg.Parallel > 1 || r.flags.sandbox
	if opts.Target, err = r.repo.Target(ctx, cfg.Git, p, r.stories.Path()); err != nil {
		return nil, err
	}
	if err := r.pull.check(opts.Target.Branch); err != nil {
		return nil, err
	}
	run, err := r.repo.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	note(fmt.Sprintf("Working on %s, on the branch %s.", r.sourceName(), opts.Target.Branch))
	if cfg.Parallel < r.cfg.Parallel {
		note("No story declares dependsOn, so they run one at a time, in order.")
	}
	events := func(e event.Event) {
		log.event(e)
		screen.Event(e)
		if e.Kind == event.StepStarted && e.Step == event.Session {
			if err := run.Claim(ctx, e.Story); err != nil {
				note(fmt.Sprintf("%s could not be marked as being worked on: %v", e.Story, err))
			}
		}
	}
	if err = r.renew(ctx, run, events); err == nil {
		_, err = loop.Run(ctx, loop.Options{
			Config: cfg, Repo: run.Git, Store: run, Workspace: run, Owned: run.Owns,
			Agents: r.host, Redactor: r.host.Redactor, Events: events, Tools: mise.OnPath{},
		})
	}
	rec, closeErr := run.Close(ctx)
	log.ended(rec, err)
	if closeErr != nil && ctx.Err() != nil {
		note(closeErr.Error())
	}
	return rec, errors.Join(err, closeErr)
}

// lanes returns how many stories may run at once.
func (r *runner) lanes(p prd.PRD) int {
	if slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return s.DependsOn != nil }) {
		return r.cfg.Parallel
	}
	return 1
}

// renew makes the first round a retry. Later ones share its budget, and leave blocked stories blocked.
func (r *runner) renew(ctx context.Context, run *local.Run, events event.Sink) error {
	rec, err := record.Update(ctx, run, func(rec *record.Tx) error {
		state := &rec.State
		if r.retried {
			state.Resume()
		} else {
			spent := state.Allowance.USD
			if rec.Retry(r.flags.hint, r.flags.allow); r.crashed {
				state.Allowance.Use(spent)
			}
		}
		state.Baseline.AllowRed = r.flags.allowRed
		return nil
	})
	if err == nil {
		r.retried = true
		events(event.Event{Kind: event.Saved, Record: rec})
	}
	return err
}

func (r *runner) sourceName() string { return escape.OneLine(r.stories.Path()) }
