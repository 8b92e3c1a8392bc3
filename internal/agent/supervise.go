package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"ralph/internal/proc"
)

const (
	// resultGrace is how long an agent may take to exit after its result.
	resultGrace = 3 * time.Second
	// retryPatience is how long an agent may report nothing but errors. Codex would reconnect for ever.
	retryPatience = 5 * time.Minute
	watchInterval = 100 * time.Millisecond
	// maxStderr is how much of the end of standard error goes into a failure.
	maxStderr = 2 << 10
)

// A reader takes one agent's events, a line at a time, into a transcript.
type reader interface {
	event(t *transcript, line []byte)
}

// A finisher is a reader that has more to add once the process is gone.
type finisher interface {
	finish(t *transcript, exitCode int)
}

// A process is a session's program, and how to read it.
type process struct {
	identity
	argv  []string
	stdin string
	// reader is nil for a command whose output is plain text.
	reader reader
	// knownCLI is set for a shell command that is just one of the known CLIs.
	knownCLI bool
}

// ending is why Ralph stopped a process.
type ending int

const (
	notStopped ending = iota
	lingered
	idled
	gaveUp
	overBudget
)

// A supervisor follows one process's output, and stops it when waiting has no point.
type supervisor struct {
	process
	launch *launch
	// stdout and stderr keep the end of the output, and stderrStart the start of standard error.
	stdout, stderr, stderrStart *proc.Capture

	mu         sync.Mutex
	transcript *transcript
	lastOutput time.Time
	doneAt     time.Time
}

// run runs the session's process to its end.
func (l *launch) run(ctx context.Context, p process) (Result, error) {
	if l.err != nil {
		return Result{}, l.err
	}
	s := &supervisor{
		process: p, launch: l, transcript: l.newTranscript(), lastOutput: time.Now(),
		stdout: proc.NewCapture(0, maxMessage), stderr: proc.NewCapture(0, maxStderr), stderrStart: proc.NewCapture(maxStderr, 0),
	}
	outLines := &lineWriter{limit: maxEvent, each: s.takeEvent}
	errLines := &lineWriter{limit: maxStderr, each: s.takeText}
	stdout := io.Writer(outLines)
	if p.reader == nil {
		outLines = &lineWriter{limit: maxStderr, each: s.takeText}
		stdout = io.MultiWriter(s.stdout, outLines)
	}
	running, err := l.siteWithServices().Start(ctx, proc.Command{
		Argv: p.argv, Env: l.env, Timeout: l.Timeout,
		Stdin: strings.NewReader(p.stdin), Stdout: stdout, Stderr: io.MultiWriter(s.stderr, s.stderrStart, errLines),
	})
	if err != nil {
		return Result{}, p.launchError(err)
	}
	why := s.watch(running)
	exit, err := running.Wait()
	outLines.flush()
	errLines.flush()
	if f, ok := p.reader.(finisher); ok {
		f.finish(s.transcript, exit.ExitCode)
	}
	l.closeProxies()
	result := s.result()
	if err != nil {
		return result, fmt.Errorf("running %s: %w", p.name, err)
	}
	return s.judge(result, exit, why)
}

func (s *supervisor) takeEvent(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastOutput = time.Now()
	if line[0] != '{' {
		s.transcript.show(string(line[:min(len(line), maxStderr)]))
		return
	}
	wasDone := s.transcript.done
	s.reader.event(s.transcript, line)
	if !wasDone {
		s.doneAt = s.lastOutput
	}
	// A reply that goes over the reservation may be the last, so only one that calls a tool ends the session.
	if s.transcript.calling {
		if m := s.launch.meter.read(); m.usedUp && m.unguarded {
			s.transcript.outOfBudget = true
		}
	}
}

func (s *supervisor) takeText(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transcript.show(string(line))
}

func (s *supervisor) watch(running *proc.Process) ending {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-running.Done():
			return notStopped
		case <-ticker.C:
			if why := s.reasonToStop(); why != notStopped {
				running.Stop()
				return why
			}
		}
	}
}

func (s *supervisor) reasonToStop() ending {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t, idle := s.transcript, s.launch.IdleTimeout; {
	case t.done && time.Since(s.doneAt) > resultGrace:
		return lingered
	case t.done:
		return notStopped
	case t.outOfBudget, s.launch.meter.read().denied:
		return overBudget
	case s.reader == nil:
		return notStopped
	case t.problem != nil && t.problem.hopeless():
		return gaveUp
	case t.problem != nil && t.problem.classify() != storyFault && time.Since(t.problemSince) > retryPatience:
		return gaveUp
	case idle > 0 && time.Since(s.lastOutput) > idle:
		return idled
	}
	return notStopped
}

func (s *supervisor) result() Result {
	host, t := s.launch.host, s.transcript
	message := t.message
	if s.reader == nil {
		message = s.stdout.String()
	}
	return Result{Message: host.Redactor.String(message), Spend: t.meter.read().spend}
}

// judge decides whether the session succeeded, failed, or met a fault that is not the story's.
func (s *supervisor) judge(result Result, exit proc.Result, why ending) (Result, error) {
	t, m := s.transcript, s.launch.meter.read()
	killed := exit.TimedOut || why != notStopped
	switch {
	case t.done && t.problem == nil && (exit.ExitCode == 0 || killed || t.endedOverBudget):
		return result, nil
	case m.denied, t.outOfBudget:
		// A plain command that was denied a reply has not finished, whatever its exit status.
		return s.launch.meter.outOfBudget(result), nil
	case s.reader == nil && exit.ExitCode == 0 && !killed:
		return result, nil
	}
	answered := t.worked || m.answered
	err := s.fault(exit, killed, answered)
	switch _, unstarted := errors.AsType[*StartError](err); {
	case unstarted:
		return Result{}, err
	case s.reader != nil && !answered && err != nil:
		result.Spend.Unpriced = 0 // No model answered, so nothing was charged.
	case err == nil:
		result.Failure = s.launch.host.Redactor.String(s.failure(exit, why))
	}
	return result, err
}

// fault returns the error of a session that did not succeed, or nil when the failure is the story's.
func (s *supervisor) fault(exit proc.Result, killed, answered bool) error {
	// unexplained is a process that gave up by itself, with nothing in its stream.
	unexplained := !answered && !killed && exit.ExitCode != 0 && s.transcript.problem == nil
	if unexplained {
		if err := s.rejectedCommand(exit); err != nil {
			return err
		}
	}
	cause := s.cause(killed)
	if err := cause.fault(s.identity, answered, time.Now()); err != nil {
		return err
	}
	if _, asked := s.launch.refusal(); unexplained && s.reader != nil && !asked {
		return s.crashed(exit)
	}
	return nil
}

// cause gathers the error data of a session that did not succeed.
func (s *supervisor) cause(killed bool) problem {
	var p problem
	switch t := s.transcript; {
	case t.problem != nil:
		p = *t.problem
	case s.reader != nil && !t.worked && !killed:
		// No model has spoken and no tool has run, so standard error holds only the CLI's own words.
		p.text = s.launch.host.Redactor.String(s.stderr.String())
	}
	if seen, ok := s.launch.refusal(); ok {
		return p.with(seen)
	}
	return p
}

func (s *supervisor) failure(exit proc.Result, why ending) string {
	var what string
	switch {
	case exit.TimedOut:
		what = fmt.Sprintf("%s timed out after %s", s.name, s.launch.Timeout)
	case why == idled:
		what = fmt.Sprintf("%s was idle for %s, and was stopped", s.name, s.launch.IdleTimeout)
	case s.transcript.problem != nil:
		return fmt.Sprintf("%s failed: %s", s.name, oneLine(cmp.Or(s.transcript.problem.text, "it gave no reason"), maxErrorText))
	case exit.ExitCode != 0:
		what = fmt.Sprintf("%s exited with status %d", s.name, exit.ExitCode)
	default:
		what = s.name + " ended without a result"
	}
	if said := strings.TrimSpace(s.stderr.String()); said != "" {
		return what + ":\n" + said
	}
	return what
}
