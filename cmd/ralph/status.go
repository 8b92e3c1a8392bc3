package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/record"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
	"ralph/internal/ui/terminal"
)

// statusReport is what `ralph status --json` prints.
type statusReport struct {
	Source  string        `json:"source"`
	Project string        `json:"project"`
	Branch  string        `json:"branch"`
	Passed  int           `json:"passed"`
	Total   int           `json:"total"`
	Next    string        `json:"next"`
	Stories []storyStatus `json:"stories"`
	Spend   record.Spend  `json:"spend"`
	Seconds float64       `json:"seconds"`
	Halt    *record.Halt  `json:"halt,omitempty"`
}

type storyStatus struct {
	validatedStory
	Standing string `json:"standing"`
	// Reason is why the story is blocked or unconfirmed.
	Reason   string `json:"reason,omitempty"`
	Attempts int    `json:"attempts"`
	Commit   string `json:"commit,omitempty"`
}

func newStatusCommand() *cobra.Command {
	var flags local.Paths
	var verbose, asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show where the stories stand",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			p, err := local.OpenWorkdir(ctx, flags)
			if err != nil {
				return err
			}
			defer p.Close()
			stories, err := p.CurrentSource(ctx)
			if err != nil {
				return err
			}
			rec, err := p.CurrentRecord(ctx, stories)
			if err != nil {
				return err
			}
			status := newStatusReport(stories.Path(), rec)
			if asJSON {
				return printJSON(out, status)
			}
			heading := status.Source
			if status.Project != "" {
				heading = status.Project + " (" + heading + ")"
			}
			if status.Branch != "" {
				heading += " on " + status.Branch
			}
			fmt.Fprintf(out, "%s\n\n", escape.OneLine(heading))
			terminal.Summary{Record: rec, RecordRef: local.RecordRef(status.Branch), Command: p.RunCommand(ctx, status.Branch), Verbose: verbose}.Print(out)
			if status.Next != "" {
				fmt.Fprintln(out, "Next:", escape.OneLine(status.Next))
			}
			return nil
		},
	}
	addPathFlags(cmd, &flags)
	addViewFlags(cmd, &flags)
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "add each story's criteria, attempts, cost and commit")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func newStatusReport(sourcePath string, rec *record.Record) statusReport {
	status := statusReport{
		Source: sourcePath, Project: rec.PRD.Project, Branch: rec.State.Branch.Name, Next: rec.Next(),
		Stories: []storyStatus{}, Spend: rec.State.Spend, Seconds: rec.State.Seconds, Halt: rec.State.Halt,
	}
	status.Passed, status.Total = report.Progress(rec)
	for _, s := range rec.PRD.Stories {
		state := rec.Story(s.ID)
		story := storyStatus{
			validatedStory: describeStory(s), Standing: report.Standing(rec, s),
			Reason: cmp.Or(state.Unconfirmed, s.BlockedReason), Attempts: state.Attempts,
		}
		if state.Result != nil {
			story.Commit = state.Result.Commit
		}
		status.Stories = append(status.Stories, story)
	}
	return status
}
