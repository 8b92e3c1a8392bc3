package loop

import (
	"context"
	"sync"

	"ralph/internal/check/runner"
	"ralph/internal/git/checkout"
	"ralph/internal/record/event"
)

// lane is a checkout in which one story at a time is worked on.
type lane struct {
	*runner.Runner
	// quiet is set on an idle lane in which no command has run since the last snapshot or restore.
	quiet bool
}

// checkoutPool keeps lanes between stories, so that their dependencies stay installed. It is safe for concurrent use.
type checkoutPool struct {
	*Options
	// apart is set on a pool whose lanes work beside the stories' own, and whose setup is no step of the run.
	apart bool
	mu    sync.Mutex
	idle  []*lane
}

func (p *checkoutPool) newRunner(co *checkout.Checkout) *runner.Runner {
	return runner.New(co, runner.Options{Config: p.Config, Repo: p.Repo, Tools: p.Tools, OnSetup: func() {
		if !p.apart {
			p.emit(event.Event{Kind: event.StepStarted, Step: event.Setup})
		}
	}})
}

// openClean returns a checkout that holds nothing but the commit. Close it after use.
func (p *checkoutPool) openClean(ctx context.Context, commit string) (*runner.Runner, error) {
	co, err := p.Workspace.OpenClean(ctx, commit)
	if err != nil {
		return nil, err
	}
	return p.newRunner(co), nil
}

// take returns a lane with the files of commit. Give it back with put.
func (p *checkoutPool) take(ctx context.Context, commit string) (*lane, error) {
	p.mu.Lock()
	var ln *lane
	if n := len(p.idle); n > 0 {
		ln, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	p.mu.Unlock()
	if ln == nil {
		open := p.Workspace.Open
		if p.apart {
			open = p.Workspace.OpenApart
		}
		co, err := open(ctx, commit)
		if err != nil {
			return nil, err
		}
		return &lane{Runner: p.newRunner(co)}, nil
	}
	reset := ln.Reset
	if ln.quiet && !ln.HasServices() {
		reset = ln.Advance
	}
	ln.quiet = false
	if err := reset(ctx, commit); err != nil {
		ln.Close()
		return nil, err
	}
	return ln, nil
}

func (p *checkoutPool) put(ln *lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, ln)
}

// closeIdle closes the lanes that are not in use.
func (p *checkoutPool) closeIdle() {
	p.mu.Lock()
	lanes := p.idle
	p.idle = nil
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, ln := range lanes {
		closing.Go(ln.Close)
	}
	closing.Wait()
}
