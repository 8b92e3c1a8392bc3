package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ralph/internal/agent"
	"ralph/internal/agent/skills"
	"ralph/internal/text/escape"
)

func newSkillsCommand() *cobra.Command {
	var global bool
	install := &cobra.Command{
		Use:   "install",
		Short: "Put the skills where the installed agents look, keeping any that you have edited",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return skillsInstall(cmd, global) },
	}
	install.Flags().BoolVar(&global, "global", false, "install under your home directory, for every project")
	cmd := &cobra.Command{
		Use:   "skills",
		Short: "Teach your agents to write PRDs and tickets, and to run Ralph",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(install)
	return cmd
}

func skillsInstall(cmd *cobra.Command, global bool) (err error) {
	var base, claudeDir string
	if global {
		base, err = os.UserHomeDir()
		claudeDir = os.Getenv("CLAUDE_CONFIG_DIR")
	} else {
		base, err = authoringRoot(cmd.Context())
		base = authoringPath(base)
	}
	if err != nil {
		return fmt.Errorf("finding where the skills go: %w", err)
	}
	agents := agent.Installed(os.Environ())
	if len(agents) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No known agent is on the PATH, so the skills go where any of them would look.")
	}
	for _, dir := range skills.Dirs(agents, base, claudeDir) {
		results, err := skills.Install(dir)
		for _, r := range results {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", escape.Terminal(r.Path), r.Action)
		}
		if err != nil {
			return unfinished(err)
		}
	}
	if !global {
		fmt.Fprintln(cmd.OutOrStdout(), "Commit them before `ralph run`, which starts only on a clean work tree.")
	}
	return nil
}
