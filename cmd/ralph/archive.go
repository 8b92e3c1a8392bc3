package main

import (
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/ui/terminal"
)

func newArchiveCommand() *cobra.Command {
	var flags local.Paths
	cmd := &cobra.Command{
		Use:   "archive [BRANCH]",
		Short: "Copy the stories and the progress log to archive/DATE-BRANCH",
		Long: "It copies BRANCH's stories, if that is another branch that has some, and otherwise those on disk. Nothing is reset.\n" +
			"`ralph run` archives the old PRD by itself when `branchName` changes.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p, err := local.OpenRepository(ctx, flags)
			if err != nil {
				return err
			}
			defer p.Close()
			unlock, err := p.Repo.Lock()
			if err != nil {
				return err
			}
			defer unlock()
			say := terminal.Notifier(cmd.OutOrStdout())
			if _, err := p.Repo.Recover(ctx, say); err != nil {
				return err
			}
			stories, err := p.CurrentSource(ctx)
			if err != nil {
				return err
			}
			dir, err := p.Repo.Archive(ctx, stories, local.ProgressPath(p.Root, p.Config, stories), strings.Join(args, ""))
			if err == nil {
				say("Archived in " + dir + ".")
			}
			return err
		},
	}
	addPathFlags(cmd, &flags)
	return cmd
}
