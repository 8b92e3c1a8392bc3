// Package demo stages one run for `ralph demo`: a sample project on the GitHub stand-in, an issue and a scripted agent.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"ralph/internal/agent"
	"ralph/internal/fakehub"
	"ralph/internal/git/checkout"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
)

const (
	scriptedTimeLimit = 5 * time.Minute
	realTimeLimit     = 2 * time.Hour
)

// Options say how to stage the demo.
type Options struct {
	// Agent is a real agent's name or command. Empty means the scripted one.
	Agent string
	// Environ is the user's environment.
	Environ []string
	Out     io.Writer
}

// Demo is a stand-in for GitHub that holds the sample project, and the directory around it.
type Demo struct {
	opts Options
	dir  string
	hub  *fakehub.Hub
	repo *fakehub.Repo
	web  *web

	mu sync.Mutex
	// began is when the issue was labelled, and zero before that.
	began  time.Time
	target trigger.Target
	latest *record.Record
}

// Stage starts the stand-in in a new temporary directory. The caller must call Close.
func Stage(opts Options) (_ *Demo, err error) {
	d := &Demo{opts: opts}
	if d.dir, err = os.MkdirTemp("", "ralph-demo-"); err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a directory that you can write", err)
	}
	if err := d.stage(); err != nil {
		return nil, errors.Join(fmt.Errorf("staging the demo: %w", err), os.RemoveAll(d.dir))
	}
	return d, nil
}

func (d *Demo) stage() error {
	dir, err := filepath.Abs(d.dir)
	if err != nil {
		return err
	}
	d.dir = dir
	command := d.opts.Agent
	if command == "" {
		if command, err = installAgent(d.path("agent")); err != nil {
			return err
		}
	}
	files, err := sampleFiles(command)
	if err != nil {
		return err
	}
	if d.hub, err = fakehub.Start(fakehub.Options{Dir: d.path("github")}); err != nil {
		return err
	}
	d.repo = d.hub.CreateRepo("acme/"+sampleName, files)
	if d.web, err = serveWeb(d.hub, d.repo); err != nil {
		return errors.Join(err, d.hub.Close())
	}
	return nil
}

// WebURL is where a browser finds the issue, the pull request and what they link to, until Close.
func (d *Demo) WebURL() string { return d.web.url }

func (d *Demo) path(name string) string { return filepath.Join(d.dir, name) }

// LogPath is where the server's log belongs.
func (d *Demo) LogPath() string { return d.path("ralph.log") }

// Environ returns the server's environment. It holds none of the user's RALPH_ settings, and a whole set of
// credentials, so that saved ones are not read. Only a real agent gets the user's model keys.
func (d *Demo) Environ() []string {
	env := slices.DeleteFunc(slices.Clone(d.opts.Environ), func(entry string) bool { return strings.HasPrefix(entry, "RALPH_") })
	if d.opts.Agent == "" {
		env = append(agent.WithoutKeys(env), "RALPH_SANDBOX_READ="+d.path("agent"))
	}
	app := d.hub.App()
	return append(env,
		"RALPH_APP_ID="+strconv.FormatInt(app.ID, 10),
		"RALPH_PRIVATE_KEY="+string(app.PrivateKey),
		"RALPH_WEBHOOK_SECRET="+app.WebhookSecret,
		"RALPH_GITHUB_API_URL="+d.hub.APIURL(),
		"RALPH_DATA_DIR="+d.path("data"),
		"RALPH_DRAIN_GRACE=0",
	)
}

// Introduce says what is real and what is not. unconfined is why the sandbox is off, or nil.
func (d *Demo) Introduce(unconfined error) {
	who := "The agent and the reviewer are scripted: no model is called, and nothing is spent."
	if d.opts.Agent != "" {
		who = "The agent and the reviewer are " + escape.OneLine(d.opts.Agent) + ", with your key, so this run costs money."
	}
	sandbox := "The sandbox is on."
	if unconfined != nil {
		sandbox = "The sandbox is off, because it does not work on this machine."
	}
	fmt.Fprintf(d.opts.Out, "Ralph's real receiver, queue, worker, git and gates, against a stand-in for GitHub on this machine.\n%s\n%s\n\n", who, sandbox)
}

// Observe prints the run's progress.
func (d *Demo) Observe(target trigger.Target, e event.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.Kind == event.Saved {
		d.target, d.latest = target, e.Record
	}
	// A script's sessions have no cost to report, and its words are in the progress log.
	if d.opts.Agent == "" && (e.Kind == event.SessionEnded || e.Kind == event.Activity) {
		return
	}
	if line := e.String(); line != "" {
		d.progress(line)
	}
}

// Target names the run, once Play has returned.
func (d *Demo) Target() trigger.Target {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.target
}

// progress needs the lock held.
func (d *Demo) progress(line string) {
	fmt.Fprintf(d.opts.Out, "%6.1fs  %s\n", time.Since(d.began).Seconds(), escape.OneLine(line))
}

// Play labels the issue, waits for the server at webhookURL to end the run, and prints the outcome.
// The error says why the pull request is not ready.
func (d *Demo) Play(ctx context.Context, webhookURL string) error {
	d.hub.SetWebhookURL(webhookURL)
	issue := d.repo.OpenIssue("writer", issueTitle, issueBody)
	d.mu.Lock()
	d.began = time.Now()
	d.progress(fmt.Sprintf("a writer puts the label ralph on %s#%d, %q", d.repo.FullName(), issue, issueTitle))
	d.mu.Unlock()
	d.repo.Label("writer", issue, "ralph")

	halt, err := d.wait(ctx, issue)
	if err != nil {
		return err
	}
	for _, pull := range d.repo.Pulls() {
		if err := d.show(ctx, pull); err != nil {
			return err
		}
	}
	if halt != nil {
		return fmt.Errorf("the run did not finish: %s", strings.TrimSpace(halt.Message+"\n"+halt.Output))
	}
	return nil
}

// wait returns once the issue shows how the run ended, with the reason if it did not finish.
func (d *Demo) wait(ctx context.Context, issue int) (*record.Halt, error) {
	timeLimit := realTimeLimit
	if d.opts.Agent == "" {
		timeLimit = scriptedTimeLimit
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("the run has not ended after %s; see %s", timeLimit, d.LogPath()))
	defer cancel()
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-ticker.C:
		}
		is := d.repo.Issue(issue)
		d.mu.Lock()
		rec := d.latest
		d.mu.Unlock()
		switch blocked := is.HasLabel("ralph:blocked"); {
		case is.HasLabel("ralph:done"):
			return nil, nil
		case rec != nil && rec.State.Halt != nil && (blocked || rec.Phase() == record.Parked):
			return rec.State.Halt, nil
		case blocked:
			return &record.Halt{Message: "see " + d.LogPath()}, nil
		}
	}
}

// Close stops the stand-in. Once the issue has been labelled, all but the server's data stays on disk.
func (d *Demo) Close() error {
	err := errors.Join(d.web.server.Close(), d.hub.Close())
	if d.began.IsZero() {
		return errors.Join(err, checkout.Remove(d.dir))
	}
	return errors.Join(err, checkout.Remove(d.path("data")))
}
