package run

import (
	"context"
	"errors"
	"sync"
	"time"

	"ralph/internal/record"
	"ralph/internal/server/hold"
)

// providerHolds is one driver's view of the installation's holds. While Redis is away, nothing is held.
type providerHolds struct {
	holds hold.Holds
	run   *issueRun

	mu sync.Mutex
	// insist is set when a person has told a waiting run to go on.
	insist bool
	// trying has the held providers that this run is to try.
	trying map[string]bool
}

// admit reports whether the run may be taken up. One that still has to wait is woken again later, and nothing is written.
func (p *providerHolds) admit(ctx context.Context, h *record.Halt) (bool, error) {
	if h == nil || h.Provider == "" || h.Until.IsZero() {
		var err error
		p.insist, err = p.holds.StopWaiting(ctx, p.run.target)
		p.warn(err)
		return true, nil
	}
	if wait := p.Check(ctx, []string{h.Provider}); wait != nil {
		return false, p.run.queue.Wake(ctx, p.run.target, wait.Until)
	}
	_, err := p.holds.StopWaiting(ctx, p.run.target)
	p.warn(err)
	return true, nil
}

// Check implements loop.Holds.
func (p *providerHolds) Check(ctx context.Context, providers []string) *record.Halt {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, provider := range providers {
		if p.trying[provider] {
			continue
		}
		wait, trying, err := p.holds.Ask(ctx, provider, p.insist)
		p.warn(err)
		if p.trying[provider] = trying; wait != nil {
			p.warn(p.holds.Wait(ctx, provider, p.run.target))
			wait.Follows = true
			wait.Message += " Every run that needs this provider waits, while one at a time tries again."
			return &wait.Halt
		}
	}
	return nil
}

// Hold implements loop.Holds.
func (p *providerHolds) Hold(ctx context.Context, h *record.Halt) *record.Halt {
	p.mu.Lock()
	defer p.mu.Unlock()
	refused := *h
	refused.Output = p.run.publisher.Redactor.String(refused.Output)
	held, isNew, err := p.holds.Put(ctx, refused)
	p.trying[h.Provider], p.insist = false, false
	p.warn(err)
	p.warn(p.holds.Wait(ctx, h.Provider, p.run.target))
	if held.Follows = !isNew; isNew {
		p.run.log.WithField("provider", h.Provider).WithField("until", held.Until).WithField("cause", held.Output).Warn("the provider's runs are held")
	}
	return &held
}

// Answered implements loop.Holds. A session that began before the hold says nothing about it.
func (p *providerHolds) Answered(ctx context.Context, providers []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, provider := range providers {
		if !p.trying[provider] {
			continue
		}
		p.trying[provider] = false
		runs, err := p.holds.Lift(ctx, provider)
		p.warn(err)
		p.run.log.WithField("provider", provider).WithField("runs", len(runs)).Info("the provider answers again, so its runs resume")
		for _, t := range runs {
			p.warn(p.run.queue.Wake(ctx, t, time.Time{}))
		}
	}
	p.insist = false
}

func (p *providerHolds) warn(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		p.run.log.WithError(err).Warn("the providers' holds could not be read or written")
	}
}
