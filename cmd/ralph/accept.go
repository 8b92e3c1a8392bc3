package main

import (
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/local"
)

func newAcceptCommand() *cobra.Command {
	var flags local.Paths
	cmd := &cobra.Command{
		Use:   "accept [ID]",
		Short: "Pass an unconfirmed story on your word, or all of them",
		Long:  "A story is unconfirmed when its work is committed but Ralph could check nothing about it itself.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := local.OpenRepository(cmd.Context(), flags)
			if err != nil {
				return err
			}
			defer p.Close()
			return withExitStatus(p.Accept(cmd.Context(), strings.Join(args, ""), cmd.OutOrStdout()))
		},
	}
	addPathFlags(cmd, &flags)
	return cmd
}
