package main

import (
	"fmt"
	"io"
	"net"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"ralph/internal/proc"
	"ralph/internal/server/settings"
	"ralph/internal/text/redact"
)

func newServeCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the GitHub App: receive webhooks and work on labelled issues",
		Long:  "Run the GitHub App. Its settings are RALPH_* environment variables, and what `ralph setup` saved.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := settings.Load(os.Environ())
			if err != nil {
				return err
			}
			s := newServer(cfg, cmd.ErrOrStderr())
			if err := s.setRole(role); err != nil {
				return err
			}
			if err := proc.Protect(); err != nil {
				return fmt.Errorf("hiding this process's memory from its children: %w", err)
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", cfg.Web.Listen)
			if err != nil {
				return fmt.Errorf("%w; set RALPH_LISTEN to a free address", err)
			}
			defer listener.Close()
			return s.serve(cmd.Context(), listener)
		},
	}
	cmd.Flags().StringVar(&role, "role", "all", "what this process does: all, web (receives webhooks) or worker (drives runs)")
	return cmd
}

func newLogger(cfg settings.Server, redactor *redact.Redactor, out io.Writer) *logrus.Logger {
	var format logrus.Formatter = &logrus.TextFormatter{FullTimestamp: true}
	if cfg.LogJSON {
		format = &logrus.JSONFormatter{}
	}
	log := logrus.New()
	log.SetOutput(out)
	log.SetLevel(cfg.LogLevel)
	log.SetFormatter(redactor.Formatter(format))
	return log
}
