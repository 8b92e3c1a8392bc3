package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/local"
	"ralph/internal/ui/terminal"
)

// issueForm applies no label, since anyone may open an issue and only a writer may start a run.
const issueForm = `name: Work for Ralph
description: Describe a feature, or paste its PRD. A maintainer starts the work with the label "ralph".
body:
  - type: textarea
    id: prd
    attributes:
      label: What should be built?
      description: Prose, which Ralph turns into stories for approval, or stories as markdown or JSON.
      placeholder: |
        ### US-001: Store expiry dates
        **Description:** As a cook, I want each item's expiry date saved.

        **Acceptance Criteria:**
        - [ ] Dates survive a restart
        - [ ] A date in the past is refused
    validations:
      required: true
`

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a ralph.json from the gates that are found, and an issue form",
		Long:  "Files that exist already are left as they are.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := local.OpenWorkdir(cmd.Context(), local.Paths{})
			if err != nil {
				return err
			}
			defer p.Close()
			plan, err := p.GatePlan(cmd.Context())
			if err != nil {
				return err
			}
			say := terminal.Notifier(cmd.OutOrStdout())
			return errors.Join(
				createFile(p.Root, config.FileName, starter(plan, say), say),
				createFile(p.Root, local.IssueForm, []byte(issueForm), say))
		},
	}
}

const noGatesFound = "Found no gates. Name the commands that build and test the project under `quality_gates` in ralph.json."

// starter returns a ralph.json with the gates that can run outside CI, their setup, and the tools that have a version.
func starter(plan project.Plan, say func(string)) []byte {
	var gates []config.Gate
	for _, g := range plan.Gates {
		if g.Unusable != "" {
			say("Left the gate " + g.Name + " to CI, because " + g.Unusable + ".")
			continue
		}
		say("Found the gate " + g.Name + ": " + g.Cmd)
		gates = append(gates, g.Gate)
	}
	if len(gates) == 0 {
		say(noGatesFound)
	}
	return config.Starter(gates, plan.SetupScripts(), slices.DeleteFunc(plan.Versions(), func(t config.Tool) bool { return t.Version == "" }))
}

// createFile writes a file, unless there is one.
func createFile(root, name string, data []byte, say func(string)) error {
	file := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	switch err := writeNewFile(file, data); {
	case errors.Is(err, fs.ErrExist):
		say("Kept " + name + ", which exists already.")
	case err != nil:
		return fmt.Errorf("writing %s: %w", name, err)
	default:
		say("Wrote " + name + ".")
	}
	return nil
}
