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
	"ralph/internal/text/redact"
)

// authoringCommands are the commands for writing stories and running loop packages.
func authoringCommands() []*cobra.Command {
	return []*cobra.Command{newPlanCommand(), newConvertCommand(), newLoopCommand(), newSkillsCommand()}
}

// desk is the project around the current directory, for sessions that are no part of a run.
type desk struct {
	*project
	scratch string
	tree    userdir.Tree
	host    agent.Host
	// progress gets warnings and what the agent is doing.
	progress io.Writer
}

func openDesk(cmd *cobra.Command, flags projectFlags) (d *desk, err error) {
	d = &desk{progress: cmd.ErrOrStderr(), host: agent.Host{Environ: agentEnviron(), Redactor: redact.New(localSecrets()...)}}
	if d.host.Prices, err = agent.ParsePrices(os.Getenv("RALPH_PRICES")); err != nil {
		return nil, fmt.Errorf("RALPH_PRICES: %w", err)
	}
	if d.project, err = openProject(cmd.Context(), flags); err != nil {
		return nil, err
	}
	warnings, err := d.readConfig()
	if printLabelled(d.progress, "warning", warnings); err == nil {
		d.scratch, err = os.MkdirTemp("", "ralph-")
	}
	if err != nil {
		d.project.close()
		return nil, err
	}
	d.tree = userdir.New(d.root, d.scratch, commandEnviron())
	return d, nil
}

func (d *desk) close() {
	d.project.close()
	_ = checkout.Remove(d.scratch) // the system clears what is left
}

// hire returns an agent that is ready to work in dir, and what its sessions share.
func (d *desk) hire(ctx context.Context, who config.Agent, dir string) (agent.Agent, agent.Session, error) {
	site, err := local.Sites{Env: commandEnviron(), Redactor: d.host.Redactor}.Plain(dir, filepath.Join(d.scratch, "tmp"))
	if err != nil {
		return nil, agent.Session{}, err
	}
	limits := d.cfg.Limits
	session := agent.Session{
		Site: site, Timeout: limits.SessionTimeout, IdleTimeout: limits.IdleTimeout, BudgetUSD: limits.Budget(0),
		Instructions: d.host.Redactor.String(loop.Instructions(os.DirFS(d.root))),
		Activity:     func(line string) { fmt.Fprintln(d.progress, " ", escape.OneLine(line)) },
	}
	hired, err := d.host.New(who)
	if err != nil {
		return nil, session, err
	}
	return hired, session, hired.Check(ctx, site)
}

// planner returns a planner that works in a throwaway copy of the project.
func (d *desk) planner(ctx context.Context) (*plan.Planner, error) {
	dir := filepath.Join(d.scratch, "project")
	if err := d.tree.Copy(ctx, dir); err != nil {
		return nil, err
	}
	hired, session, err := d.hire(ctx, d.cfg.Agent, dir)
	return &plan.Planner{Agent: hired, Session: session}, err
}

// authoringRoot returns the top of the repository around the current directory, or else that directory.
func authoringRoot(ctx context.Context) (string, error) {
	p, err := openProject(ctx, projectFlags{})
	if err != nil {
		return "", err
	}
	defer p.close()
	return p.root, nil
}

// authoringPath returns a path as a person would type it in the current directory.
func authoringPath(path string) string {
	dir, err := realPath(".")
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
