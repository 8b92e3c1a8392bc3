package run

import (
	"context"
	"slices"
	"sync"

	"ralph/internal/loop"
	"ralph/internal/proc"
	"ralph/internal/proc/egress"
	"ralph/internal/record"
)

// refusals gathers the hosts that a run's commands are refused on this worker. It is safe for concurrent use.
type refusals struct {
	mu    sync.Mutex
	hosts record.RefusedHosts
}

func (r *refusals) add(h record.RefusedHost) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hosts = r.hosts.With(h)
}

func (r *refusals) all() record.RefusedHosts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hosts
}

// allowlist returns the worker's policy, which it must have, with the base's own hosts.
func (b *baseBranch) allowlist() egress.Policy {
	policy := *b.worker.Allowlist
	policy.Repository = b.config.NetworkAllow
	policy.OnRefusal = func(r egress.Refusal) {
		b.refused.add(record.RefusedHost{Host: b.worker.Redactor.String(r.Host), Private: r.Private})
	}
	return policy
}

// network returns the way out for commands that the operator gives env, or nil where the network is open.
func (b *baseBranch) network(env []string) proc.Network {
	if b.worker.Allowlist == nil {
		return nil
	}
	return b.allowlist().WithMirrors(env)
}

// noteRefusals adds the hosts that this worker has refused to a record, and drops those that it would now allow.
func (b *baseBranch) noteRefusals(rec *record.Record) {
	if b.worker.Allowlist == nil {
		rec.State.RefusedHosts = nil
		return
	}
	policy := b.allowlist()
	lifted := func(h record.RefusedHost) bool { return policy.Lifts(egress.Refusal(h)) }
	rec.State.RefusedHosts = slices.DeleteFunc(slices.Clone(rec.State.RefusedHosts), lifted).With(b.refused.all()...)
}

// refusalStore lets each of the loop's saves carry the refusals so far, so that they cost no push of their own.
type refusalStore struct {
	loop.Store
	base *baseBranch
}

func (s refusalStore) Save(ctx context.Context, rec *record.Record, tip string) error {
	s.base.noteRefusals(rec)
	return s.Store.Save(ctx, rec, tip)
}
