package proc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// startLimit is how long a reaper may take to start its command, on a machine under any load.
	startLimit = time.Minute
	// stopLimit is how long a reaper may take to end everything before it is killed itself.
	stopLimit = 2*grace + killLimit

	exitTimedOut = 124 // as timeout(1) has it
	exitSignal   = 128
)

// Process is a running command.
type Process struct {
	reaper *reaper
	// lifeline carries the order. When it closes, for whatever reason, the reaper ends everything.
	lifeline *os.File
	// reports carries the reaper's answers.
	reports *os.File
	decoder *gob.Decoder
	streams *streams
	group   int
	// proxy is nil where the network is open.
	proxy Proxy

	stopping sync.Once
	// gone is closed when no process is left, and done when the output has been delivered too.
	gone, done chan struct{}
	result     Result
	err        error
}

// Start starts a command, which runs until it exits, times out or is stopped, or ctx ends.
func (s Site) Start(ctx context.Context, c Command) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	o, err := s.order(c)
	if err != nil {
		return nil, fmt.Errorf("starting a command: %w", err)
	}
	began := time.Now()
	p := &Process{gone: make(chan struct{}), done: make(chan struct{})}
	if p.streams, err = openStreams(c, s.Redactor); err != nil {
		return nil, fmt.Errorf("starting %s: %w", c.Argv[0], err)
	}
	if p.proxy, err = s.openProxy(ctx, &o); err == nil {
		err = p.launch(ctx, o)
	}
	if err != nil {
		closeAll(p.streams.child[:]...)
		p.closeProxy()
		p.streams.finish()
		return nil, fmt.Errorf("starting %s: %w", c.Argv[0], err)
	}
	go p.supervise(ctx, c.Timeout, began)
	return p, nil
}

// Wait returns once the command and all its descendants are gone and their output has been delivered.
// The error is the context's, if that ended the command.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Done is closed when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop ends the command and all its descendants, and returns when they are gone.
// It may be called at any time and more than once, also by the command's own output writer.
func (p *Process) Stop() {
	p.stopping.Do(func() {
		_ = p.lifeline.Close()
		// Once the command is gone, its reaper may be another's.
		select {
		case <-p.gone:
		case <-time.After(stopLimit):
			_ = p.reaper.Process.Kill()
		}
	})
	<-p.gone
}

// launch starts the reaper, and waits until that has started the command.
func (p *Process) launch(ctx context.Context, o order) error {
	if err := p.hireReaper(ctx, o.namespace); err != nil {
		return err
	}
	deadline := time.Now().Add(startLimit)
	var started report
	err := errors.Join(p.lifeline.SetDeadline(deadline), p.reports.SetDeadline(deadline), gob.NewEncoder(p.lifeline).Encode(o))
	if err == nil {
		err = p.decoder.Decode(&started)
	}
	if err == nil && started.Failure == "" {
		p.group = started.Group
		return p.reports.SetDeadline(time.Time{})
	}
	if err == nil {
		err = errors.New(started.Failure)
	} else {
		err = fmt.Errorf("talking to its reaper: %w", err)
	}
	_ = p.reaper.Process.Kill()
	p.endOrphans()
	p.reaper.dismiss()
	closeAll(p.lifeline, p.reports)
	return err
}

func (p *Process) hireReaper(ctx context.Context, in *namespace) error {
	defer closeAll(p.streams.child[:]...)
	orders, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer orders.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		closeAll(lifeline)
		return err
	}
	defer reporter.Close()
	child := p.streams.child
	if p.reaper, err = acquireReaper(ctx, in, [commandFiles]*os.File{orders, reporter, child[0], child[1], child[2]}); err != nil {
		closeAll(lifeline, reports)
		return err
	}
	p.lifeline, p.reports, p.decoder = lifeline, reports, gob.NewDecoder(reports)
	return nil
}

func (p *Process) supervise(ctx context.Context, timeout time.Duration, began time.Time) {
	defer close(p.done)
	limit, cancel := ctx, func() {}
	if timeout > 0 {
		limit, cancel = context.WithTimeout(ctx, timeout)
	}
	defer cancel()
	release := context.AfterFunc(limit, p.Stop)

	var last report
	if err := p.decoder.Decode(&last); err != nil {
		// The reaper was killed, so the command's own result is unknown.
		last = report{ExitCode: exitSignal + int(syscall.SIGKILL), Stopped: true}
		p.endOrphans()
	}
	expired := !release()
	if last.Ready {
		p.reaper.rest()
	} else {
		p.reaper.dismiss()
	}
	close(p.gone)
	closeAll(p.lifeline, p.reports)

	p.result = Result{ExitCode: last.ExitCode, Duration: time.Since(began)}
	if p.err = ctx.Err(); p.err == nil && expired && last.Stopped {
		p.result.TimedOut, p.result.ExitCode = true, exitTimedOut
	}
	p.streams.finish()
	if refusals := p.closeProxy(); p.result.ExitCode != 0 {
		p.streams.explain(refusals...)
	}
	if last.PassedLimit != "" {
		p.streams.explain(last.PassedLimit)
	}
}

func (p *Process) closeProxy() (refusals []string) {
	if p.proxy == nil {
		return nil
	}
	return p.proxy.Close()
}

// endOrphans kills what can still be traced to the command after its reaper has died.
func (p *Process) endOrphans() {
	if p.group > 0 {
		_ = syscall.Kill(-p.group, syscall.SIGKILL)
	}
	for deadline := time.Now().Add(killLimit); time.Now().Before(deadline); time.Sleep(killInterval) {
		left := orphans(p.reaper.Process.Pid, p.streams.outputs)
		if len(left) == 0 {
			return
		}
		kill(left)
	}
}

// closeAll closes pipes, some of which may be nil or closed already.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
