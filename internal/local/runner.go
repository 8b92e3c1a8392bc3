package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"ralph/internal/agent"
	"ralph/internal/agent/cloud"
	"ralph/internal/check/project/convention"
	"ralph/internal/config"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/escape"
	"ralph/internal/ui/terminal"
)

// RunnerOptions are the choices of one `ralph run`. Most are the flags of the same names.
type RunnerOptions struct {
	// Override changes the configuration once it has been read.
	Override func(*config.Config)
	Hint     string
	Allow    []string

	AllowRed, Fresh, Watch, Sandbox, Isolate, Verbose, Pull bool

	Out, Diagnostics io.Writer
}

// Runner is one `ralph run`. With Watch it has several rounds, and the checkout is the user's again between them.
type Runner struct {
	dir  *Workdir
	opts RunnerOptions

	stories source.Source
	host    agent.Host
	sites   Sites
	// pull is nil without --pr.
	pull *pullTarget
	// crashed is set when the last run was killed, and retried once this one has renewed the allowance.
	crashed, retried bool
}

// NewRunner returns a runner for a directory that is in a repository.
func NewRunner(dir *Workdir, opts RunnerOptions) *Runner { return &Runner{dir: dir, opts: opts} }

// UnfinishedError means that a command began its work and did not finish it.
type UnfinishedError struct {
	// Cause is nil when the output has already said why.
	Cause error
}

func (e UnfinishedError) Error() string { return fmt.Sprint(e.Cause) }
func (e UnfinishedError) Unwrap() error { return e.Cause }

func unfinished(cause error) error { return UnfinishedError{cause} }

// Run works through the stories. It returns an UnfinishedError if any is left.
func (r *Runner) Run(ctx context.Context) error {
	unlock, err := r.dir.Repo.Lock()
	if err != nil {
		return err
	}
	var rec *record.Record
	if err = r.prepare(ctx); err == nil {
		rec, err = r.round(ctx)
	}
	unlock()
	if r.opts.Watch && err == nil {
		rec, err = r.watch(ctx, rec)
	}
	switch {
	case err != nil:
		return err
	case rec.State.Halt != nil && rec.State.Halt.Reason == record.HaltPreflight:
		return errors.New("the run could not start")
	case rec.State.Halt != nil || !Finished(rec.PRD):
		return unfinished(nil)
	}
	return nil
}

// prepare reads all that stays the same for the whole command.
func (r *Runner) prepare(ctx context.Context) (err error) {
	if r.crashed, err = r.dir.Repo.Recover(ctx, terminal.Notifier(r.opts.Out)); err != nil {
		return err
	}
	if _, err := r.read(ctx); err != nil {
		return err
	}
	if r.opts.Pull {
		if r.pull, err = findPullTarget(ctx, r.dir.Repo); err != nil {
			return err
		}
		r.host.Redactor.Add(r.pull.token)
	}
	if !r.opts.Sandbox {
		return nil
	}
	if err := sandbox.Available(); err != nil {
		return fmt.Errorf("--sandbox cannot be used here: %w", err)
	}
	r.sites.Sandbox = &sandbox.Profile{Enabled: true, Read: filepath.SplitList(os.Getenv("RALPH_SANDBOX_READ")), Environ: r.sites.Env,
		Agents: agent.Programs(), Deny: slices.Collect(maps.Values(cloud.CredentialFiles(r.host.Environ)))}
	// The user's logins are out of reach in there, so agents run as they do on a worker.
	r.host.Worker = true
	return proc.Protect()
}

// read loads the configuration and finds the stories.
func (r *Runner) read(ctx context.Context) (p prd.PRD, err error) {
	if r.host, err = AgentHost(); err != nil {
		return p, err
	}
	r.sites = Sites{Env: CommandEnviron(), Redactor: r.host.Redactor}
	warnings, err := r.dir.ReadConfig()
	if terminal.PrintLabelled(r.opts.Diagnostics, "warning", warnings); err != nil {
		return p, err
	}
	r.dir.Config.Git.Style = convention.Find(os.DirFS(r.dir.Repo.Root)).Style
	r.opts.Override(&r.dir.Config)
	if r.stories, err = r.dir.FindSource(ctx); err != nil {
		return p, err
	}
	// Which ticks a killed run's session made is known only by the ids of that run's stories.
	if last, _ := r.dir.Repo.journal.read(); last.Source == r.stories.Path() && last.View.Group != r.dir.Paths.View.Group && r.dir.Repo.wasKilled(last.Branch) {
		return p, fmt.Errorf("the last run was killed, and read %s another way; go on with `%s` first", r.sourceName(), commandFor(last.View))
	}
	p, warnings, err = r.stories.Read(os.DirFS(r.dir.Root))
	terminal.PrintLabelled(r.opts.Diagnostics, "warning", append(warnings, r.dir.ProtectedWarnings(ctx, p, false)...))
	return p, err
}

// round works until nothing more can be done, and returns the record. Call it with the lock held.
func (r *Runner) round(ctx context.Context) (*record.Record, error) {
	rec, err := r.dir.CurrentRecord(ctx, r.stories)
	if err != nil {
		return nil, err
	}
	// A run that was stopped after its last story has yet to gate a clean checkout.
	unchecked := rec.State.Finish == nil && rec.State.Spend.Sessions > 0
	if Finished(rec.PRD) && !unchecked {
		fmt.Fprintf(r.opts.Out, "Nothing is open in %s. For stories elsewhere, pass --prd PATH.\n", r.sourceName())
		rec.State.LiftHalt()
	} else if rec, err = r.drive(ctx); rec == nil {
		return nil, err
	}
	command := r.dir.RunCommand(context.WithoutCancel(ctx), rec.State.Branch.Name)
	if len(rec.PRD.Stories) > 0 {
		fmt.Fprintln(r.opts.Out)
		terminal.Summary{Record: rec, RecordRef: RecordRef(rec.State.Branch.Name), Command: command}.Print(r.opts.Out)
	}
	if ctx.Err() != nil {
		fmt.Fprintf(r.opts.Out, "Interrupted. `%s` goes on from here.\n", command)
	}
	if branch := rec.State.Branch; r.opts.Isolate && branch.Head != branch.Start {
		fmt.Fprintf(r.opts.Out, "The commits are on the branch %s.\n", escape.OneLine(branch.Name))
	}
	if err == nil && r.pull != nil {
		err = r.pull.open(ctx, r.dir.Repo, rec, r.dir.Config.Git, r.opts.Out)
	}
	if err != nil {
		return rec, unfinished(errors.New(r.host.Redactor.String(err.Error())))
	}
	return rec, nil
}

// drive holds the checkout while the loop runs. The record is nil if the run could not start.
func (r *Runner) drive(ctx context.Context) (*record.Record, error) {
	p, _, err := r.stories.Read(os.DirFS(r.dir.Root))
	if err != nil {
		return nil, err
	}
	log, err := openRunLog(r.dir.Repo, r.dir.Config.Memory.LogFile)
	if err != nil {
		return nil, err
	}
	defer log.close()
	screen := terminal.New(r.opts.Out, r.opts.Verbose)
	defer screen.Close()
	note := func(text string) {
		text = r.host.Redactor.String(text)
		log.note(text)
		screen.Note(text)
	}

	cfg := r.dir.Config
	cfg.Parallel = r.lanes(p)
	opts := r.dir.runOptions(r.stories, note)
	opts.Sites, opts.Isolated = r.sites, cfg.Parallel > 1 || r.opts.Sandbox || r.opts.Isolate
	opts.LeaveCheckout = r.opts.Isolate
	if opts.Target, err = r.dir.Repo.Target(ctx, cfg.Git, p, r.stories.Path()); err != nil {
		return nil, err
	}
	if err := r.pull.check(opts.Target.Branch); err != nil {
		return nil, err
	}
	run, err := r.dir.Repo.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	note(fmt.Sprintf("Working on %s, on the branch %s.", r.sourceName(), opts.Target.Branch))
	if r.opts.Isolate {
		note("Your checkout stays yours. Of its uncommitted changes, only the stories and the configuration count.")
	}
	if cfg.Parallel < r.dir.Config.Parallel {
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
			Config: cfg, Repo: run.git, Store: run, Workspace: run, Owned: run.files.owns,
			Agents: r.host, Redactor: r.host.Redactor, Events: events, Tools: mise.OnPath{}, SpendLog: run.spendLog(),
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
func (r *Runner) lanes(p prd.PRD) int {
	if slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return s.DependsOn != nil }) {
		return r.dir.Config.Parallel
	}
	return 1
}

// renew gives the first round a fresh budget, as a retry does. Later rounds share it, and leave blocked stories blocked.
func (r *Runner) renew(ctx context.Context, run *Run, events event.Sink) error {
	rec, err := record.Update(ctx, run, func(rec *record.Tx) error {
		state := &rec.State
		if r.retried {
			state.Resume()
		} else {
			spent := state.Allowance.USD
			if rec.Retry(r.opts.Hint, r.opts.Allow); r.crashed {
				state.Allowance.Use(spent)
			}
			if r.opts.Fresh {
				rec.DiscardSavedWork()
			}
		}
		state.Baseline.AllowRed = r.opts.AllowRed
		return nil
	})
	if err == nil {
		r.retried = true
		events(event.Event{Kind: event.Saved, Record: rec})
	}
	return err
}

func (r *Runner) sourceName() string { return escape.OneLine(r.stories.Path()) }
