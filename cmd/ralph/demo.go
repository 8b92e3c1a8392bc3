package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/agent"
	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/server/datadir"
	"ralph/internal/server/settings"
	"ralph/internal/server/setup"
	"ralph/internal/ui/demo"
)

func newDemoCommand() *cobra.Command {
	var agentName string
	var ui bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch an issue become a pull request, with no account and no key",
		Long: "Run Ralph on a sample project, against a stand-in for GitHub on this machine. It needs only git and sh.\n" +
			"The agent is scripted unless --agent names a real one. Your RALPH_* settings and saved credentials are not used.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runDemo(cmd.Context(), strings.TrimSpace(agentName), ui, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&agentName, "agent", "", "use a real agent, with the key in your environment: api, "+strings.Join(agent.Names(), ", "))
	cmd.Flags().BoolVar(&ui, "ui", false, "keep the dashboard open on the run, until Ctrl-C")
	return cmd
}

func runDemo(ctx context.Context, agentName string, ui bool, out io.Writer) (err error) {
	if _, err := git.Check(ctx); err != nil {
		return err
	}
	if err := errors.Join(proc.Protect(), bypassProxy()); err != nil {
		return fmt.Errorf("preparing this process: %w", err)
	}
	stage, err := demo.Stage(demo.Options{Agent: agentName, Environ: os.Environ(), Out: out})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.Close()) }()
	cfg, err := settings.Load(stage.Environ())
	if err != nil {
		return err
	}
	data, err := datadir.Open(cfg.DataDir)
	if err != nil {
		return err
	}
	unconfined := probeSandbox(ctx, sandboxProfile(cfg, data), data)
	cfg.Sandbox.Enabled = unconfined == nil
	if agentName != "" {
		if _, err := checkAgent(ctx, cfg, data, agentName); err != nil {
			return err
		}
	}
	log, err := os.Create(stage.LogPath())
	if err != nil {
		return err
	}
	defer log.Close()
	if ui {
		cfg.Web.AdminToken = rand.Text()
	}
	s := newServer(cfg, log)
	s.observe, s.webURL = stage.Observe, stage.WebURL()
	if unconfined != nil {
		s.log.WithError(unconfined).Warn("probing the sandbox")
	}
	stage.Introduce(unconfined)
	if ui {
		return playWithDashboard(ctx, s, stage, out)
	}
	return serveDuring(ctx, s, func(ctx context.Context, url string) error { return play(ctx, stage, url) })
}

func play(ctx context.Context, stage *demo.Demo, url string) error {
	if err := stage.Play(ctx, url+"/webhook"); err != nil {
		return unfinished(err)
	}
	return nil
}

// playWithDashboard opens the dashboard for the run, and keeps it up afterwards until ctx ends.
func playWithDashboard(ctx context.Context, s *server, stage *demo.Demo, out io.Writer) error {
	links := make(chan func(page string) string, 1)
	s.onDashboard = func(link func(page string) string) { links <- link }
	return serveDuring(ctx, s, func(ctx context.Context, url string) error {
		var link func(page string) string
		select {
		case link = <-links:
		case <-ctx.Done():
			return ctx.Err()
		}
		fmt.Fprintf(out, "Watch the run:    %s\nThat link works once, within two minutes; after that, sign in at %s with %s.\n\n",
			link("/"), url, s.cfg.Web.AdminToken)
		if browse := setup.Browser(ctx); browse != nil {
			_ = browse(link("/")) // the address is on the screen
		}
		err := play(ctx, stage, url)
		if ctx.Err() == nil {
			fmt.Fprintf(out, "The dashboard:    %s\nPress Ctrl-C to stop.\n", link("/runs/"+stage.Target().Key()))
			<-ctx.Done()
		}
		return err
	})
}

// serveDuring keeps a server on a free loopback port for as long as use runs.
func serveDuring(ctx context.Context, s *server, use func(ctx context.Context, url string) error) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		served <- s.serve(ctx, listener)
		stop()
	}()
	err = use(ctx, "http://"+listener.Addr().String())
	stop()
	if failure := <-served; failure != nil {
		return failure
	}
	return err
}

// bypassProxy keeps git from asking the user's HTTP proxy for the stand-in, which is on loopback.
func bypassProxy() error {
	direct := strings.Trim(os.Getenv("no_proxy")+","+os.Getenv("NO_PROXY"), ",")
	if strings.HasPrefix(direct, "*") {
		return nil
	}
	direct = strings.TrimPrefix(direct+",127.0.0.1", ",")
	return errors.Join(os.Setenv("no_proxy", direct), os.Setenv("NO_PROXY", direct))
}
