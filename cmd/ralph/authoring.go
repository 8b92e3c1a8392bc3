package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/git/checkout"
	"ralph/internal/git/userdir"
	"ralph/internal/local"
	"ralph/internal/loop"
	"ralph/internal/prd/plan"
	"ralph/internal/text/escape"
	"ralph/internal/ui/terminal"
)

// authoringCommands are the commands for writing stories and running loop packages.
func authoringCommands() []*cobra.Command {
	return []*cobra.Command{newPlanCommand(), newConvertCommand(), newLoopCommand(), newSkillsCommand()}
}

// standaloneSession starts agent sessions that are no part of a run, in the project around the current directory.
type standaloneSession struct {
	dir     *local.Workdir
	scratch string
	tree    userdir.Tree
	host    agent.Host
	// progress gets warnings and what the agent is doing.
	progress io.Writer
}

func openStandalone(cmd *cobra.Command, flags local.Paths) (s *standaloneSession, err error) {
	s = &standaloneSession{progress: cmd.ErrOrStderr()}
	if s.host, err = local.AgentHost(); err != nil {
		return nil, err
	}
	if s.dir, err = local.OpenWorkdir(cmd.Context(), flags); err != nil {
		return nil, err
	}
	warnings, err := s.dir.ReadConfig()
	if terminal.PrintLabelled(s.progress, "warning", warnings); err == nil {
		s.scratch, err = os.MkdirTemp("", "ralph-")
	}
	if err != nil {
		s.dir.Close()
		return nil, err
	}
	s.tree = userdir.New(s.dir.Root, s.scratch, local.CommandEnviron())
	return s, nil
}

func (s *standaloneSession) close() {
	s.dir.Close()
	_ = checkout.Remove(s.scratch) // the system clears what is left
}

// newAgent returns an agent that is ready to work in dir, and what its sessions share.
func (s *standaloneSession) newAgent(ctx context.Context, who config.Agent, dir string) (agent.Agent, agent.Session, error) {
	site, err := local.Sites{Env: local.CommandEnviron(), Redactor: s.host.Redactor}.Plain(dir, filepath.Join(s.scratch, "tmp"))
	if err != nil {
		return nil, agent.Session{}, err
	}
	limits := s.dir.Config.Limits
	session := agent.Session{
		Site: site, Timeout: limits.SessionTimeout, IdleTimeout: limits.IdleTimeout, BudgetUSD: limits.Budget(0),
		Instructions: s.host.Redactor.String(loop.Instructions(os.DirFS(s.dir.Root))),
		Activity:     func(line string) { fmt.Fprintln(s.progress, " ", escape.OneLine(line)) },
	}
	chosen, err := s.host.New(who)
	if err != nil {
		return nil, session, err
	}
	return chosen, session, chosen.Check(ctx, site)
}

// planner returns a planner that works in a throwaway copy of the project.
func (s *standaloneSession) planner(ctx context.Context) (*plan.Planner, error) {
	dir := filepath.Join(s.scratch, "project")
	if err := s.tree.Copy(ctx, dir); err != nil {
		return nil, err
	}
	chosen, session, err := s.newAgent(ctx, s.dir.Config.Agent, dir)
	return &plan.Planner{Agent: chosen, Session: session}, err
}

// authoringRoot returns the top of the repository around the current directory, or else that directory.
func authoringRoot(ctx context.Context) (string, error) {
	p, err := local.OpenWorkdir(ctx, local.Paths{})
	if err != nil {
		return "", err
	}
	defer p.Close()
	return p.Root, nil
}

// authoringPath returns a path as a person would type it in the current directory.
func authoringPath(path string) string {
	dir, err := local.RealPath(".")
	if relative, relErr := filepath.Rel(dir, path); err == nil && relErr == nil {
		return relative
	}
	return path
}

// writeNewFile fails with fs.ErrExist rather than replace anything, and leaves no partial file.
func writeNewFile(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
