package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"ralph/internal/proc"
	"ralph/internal/proc/egress"
	"ralph/internal/server/datadir"
	"ralph/internal/server/doctor"
	"ralph/internal/server/settings"
)

// probeNetwork returns why a worker with these settings could not close its commands' network, or nil.
func probeNetwork(ctx context.Context, cfg settings.Server, data datadir.Dir) error {
	scratch, remove, err := data.Scratch()
	if err != nil {
		return err
	}
	defer remove()
	return proc.ProbeNetwork(ctx, sandboxProfile(cfg, data), cfg.Allowlist().WithMirrors(cfg.Environ), scratch)
}

// allowlist returns the worker's policy once it is known to hold, or nil if the network is to stay open.
func (s *server) allowlist(ctx context.Context, data datadir.Dir) (*egress.Policy, error) {
	if !s.cfg.Sandbox.Network.Closed {
		if len(s.cfg.Sandbox.Network.Allow) > 0 {
			s.log.Warn("the network is open: RALPH_NETWORK_ALLOW has no effect without RALPH_NETWORK=allowlist")
		}
		return nil, nil
	}
	if err := probeNetwork(ctx, s.cfg, data); err != nil {
		return nil, fmt.Errorf("closing the network for RALPH_NETWORK=allowlist: %w; %s; or set RALPH_NETWORK=open", err, doctor.AllowNamespaces)
	}
	s.log.Info("the network is closed: commands reach only the allowlist")
	return new(s.cfg.Allowlist()), nil
}

// chooseNetwork returns the mode to save with a new App. An installation that has an App already keeps its mode.
func (s *setupRun) chooseNetwork(ctx context.Context, cfg settings.Server) string {
	if _, err := os.Lstat(s.savedPath()); err == nil {
		return cfg.SavedNetwork
	}
	if strings.EqualFold(strings.TrimSpace(os.Getenv("RALPH_NETWORK")), settings.NetworkOpen) {
		return ""
	}
	scratch, err := os.MkdirTemp("", "ralph-setup")
	if err != nil {
		return ""
	}
	defer os.RemoveAll(scratch)
	if proc.ProbeNetwork(ctx, sandboxProfile(cfg, datadir.Dir(scratch)), egress.Policy{}, scratch) != nil {
		return ""
	}
	return settings.NetworkAllowlist
}

func (s *setupRun) sayNetwork() {
	if s.network == settings.NetworkAllowlist {
		fmt.Fprintln(s.say, "RALPH_NETWORK=allowlist is saved with them, so on this machine agents and gates reach only package registries\n"+
			"and the hosts that you allow. RALPH_NETWORK=open overrides that.")
	}
}
