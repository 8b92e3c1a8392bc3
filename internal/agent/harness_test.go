package agent

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

// A bench is a host, and a session in an empty checkout.
type bench struct {
	*testing.T
	host    Host
	session Session
	// bin comes first on the session's PATH.
	bin      string
	activity []string
}

func newBench(t *testing.T, worker bool, hostEnv ...string) *bench {
	t.Helper()
	redactor := redact.New(Secrets(hostEnv)...)
	b := &bench{T: t, bin: t.TempDir(), host: Host{Environ: hostEnv, Worker: worker, Redactor: redactor}}
	b.session = Session{
		Role: Implement, StoryID: "US-001", Attempt: 2, Prompt: "Build the greeting.", Timeout: 2 * time.Minute,
		Activity: func(line string) { b.activity = append(b.activity, line) },
		Site: proc.Site{
			Dir: t.TempDir(), Temp: t.TempDir(), Redactor: redactor,
			Env: []string{"PATH=" + b.bin + ":/usr/bin:/bin", "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "LANG=C.UTF-8"},
		},
	}
	return b
}

// confine puts the session in the sandbox, as on a worker.
func (b *bench) confine(read ...string) {
	b.Helper()
	site := &b.session.Site
	profile := sandbox.Profile{Enabled: true, Environ: site.Env, Read: append(read, b.bin), Agents: Programs()}
	var err error
	site.Sandbox, site.Env, err = profile.Prepare(sandbox.Layout{Checkout: site.Dir, Home: b.home(), Temp: site.Temp, Cache: b.TempDir()})
	if err == nil {
		_, err = site.Run(b.Context(), proc.Command{Argv: proc.Shell("true")})
	}
	if err != nil {
		testenv.Skip(b, "there is no sandbox here: "+err.Error())
	}
}

func (b *bench) home() string { return variables(b.session.Site.Env).get("HOME") }

func (b *bench) agent(command string) Agent {
	b.Helper()
	a, err := b.host.New(config.Agent{Command: command})
	if err != nil {
		b.Fatal(err)
	}
	return a
}

func (b *bench) run(command string) (Result, error) {
	b.Helper()
	result, err := b.runIn(b.Context(), command)
	if left, _ := filepath.Glob(filepath.Join(b.session.Site.Temp, "session-*")); len(left) > 0 {
		b.Errorf("the session left %v", left)
	}
	return result, err
}

// runUntil cancels the session when the channel yields.
func (b *bench) runUntil(command string, signal <-chan struct{}) (Result, error) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	go func() {
		select {
		case <-signal:
			cancel()
		case <-ctx.Done():
		}
	}()
	return b.runIn(ctx, command)
}

// runIn also holds every session to the contract of Spent.
func (b *bench) runIn(ctx context.Context, command string) (Result, error) {
	b.Helper()
	var sum float64
	s := b.session
	s.Spent = func(usd float64) {
		if sum += usd; usd <= 0 {
			b.Errorf("Spent was told %v", usd)
		}
		if b.session.Spent != nil {
			b.session.Spent(usd)
		}
	}
	result, err := b.agent(command).Run(ctx, s)
	if sum != result.Spend.USD {
		b.Errorf("Spent was told %v in all, and the result has %v", sum, result.Spend.USD)
	}
	if errors.As(err, new(*StartError)) && result != (Result{}) {
		b.Errorf("a session that did not start gave %+v", result)
	}
	return result, err
}

func (b *bench) succeed(command string) Result {
	b.Helper()
	result, err := b.run(command)
	if err != nil || result.Failure != "" {
		b.Fatalf("failure %q, error %v, after:\n%s", result.Failure, err, strings.Join(b.activity, "\n"))
	}
	return result
}

// put writes an executable file; a relative name is in the checkout.
func (b *bench) put(name, content string) {
	b.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(b.session.Site.Dir, name)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o700)); err != nil {
		b.Fatal(err)
	}
}

// file returns a file of the checkout, or "" when there is none.
func (b *bench) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(b.session.Site.Dir, name))
	return string(data)
}

// standIn installs a script under a CLI's name. The file is written by a child, because one that this process
// holds open while another test forks cannot be executed.
func (b *bench) standIn(program, script string) {
	b.Helper()
	res, err := proc.Site{Dir: b.bin, Env: b.session.Site.Env}.Run(b.Context(), proc.Command{
		Argv: proc.Shell("cat >" + program + " && chmod +x " + program), Stdin: strings.NewReader("#!/bin/sh\n" + script),
	})
	if err != nil || res.ExitCode != 0 {
		b.Fatalf("installing %s: %+v, %v", program, res, err)
	}
}

func (b *bench) wantActivity(part string) {
	b.Helper()
	if !slices.ContainsFunc(b.activity, func(line string) bool { return strings.Contains(line, part) }) {
		b.Errorf("no activity holds %q: %q", part, b.activity)
	}
}

// prints is a script that prints events.
func prints(events string) string { return "cat <<'EVENTS'\n" + events + "\nEVENTS\n" }

// outcome names how a session ended.
func outcome(result Result, err error) string {
	var limit *LimitError
	var account *AccountError
	switch {
	case errors.As(err, new(*StartError)):
		return "start"
	case errors.As(err, &account):
		return "account"
	case errors.As(err, &limit) && limit.Outage:
		return "outage"
	case limit != nil:
		return "limit"
	case err != nil:
		return err.Error()
	case result.OutOfBudget && result.Failure != "":
		return "budget"
	case result.Failure != "":
		return "failure"
	}
	return "success"
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

func wantAll(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
		}
	}
}

func wantNone(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q:\n%.3000s", what, part, text)
		}
	}
}
