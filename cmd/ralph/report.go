package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

func newReportCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report [BRANCH]",
		Short: "Print a local run's evidence, as its pull request would show it",
		Long:  "It prints markdown for the run on BRANCH, or on the present branch, or else for this checkout's last run.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, branches []string) error {
			p, err := local.OpenRepository(cmd.Context(), local.Paths{})
			if err != nil {
				return err
			}
			defer p.Close()
			if len(branches) == 0 {
				current, err := p.Repo.Branch(cmd.Context())
				last, _, lastErr := p.Repo.Last()
				if err := errors.Join(err, lastErr); err != nil {
					return err
				}
				branches = []string{current, last}
			}
			for _, branch := range branches {
				rec, err := p.Repo.CheckedRecord(cmd.Context(), branch)
				if err != nil {
					return err
				}
				if rec != nil && asJSON {
					return printJSON(cmd.OutOrStdout(), report.NewData(rec))
				}
				if rec != nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSpace(escape.Terminal(report.Text(rec))))
					return err
				}
			}
			return unfinished(fmt.Errorf("the branch %q has had no run to report; start one with `ralph run`", branches[0]))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the evidence as JSON")
	return cmd
}
