package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/prd"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

// deepWarnings is `ralph validate --deep`: what a fresh session would have to ask about each open story.
// The warnings are valid with an error too.
func deepWarnings(cmd *cobra.Command, stories prd.PRD) ([]string, error) {
	if !slices.ContainsFunc(stories.Stories, func(s prd.Story) bool { return s.Status == prd.Todo }) {
		return nil, nil
	}
	s, err := openStandalone(cmd, local.Paths{Config: cmd.Flag("config").Value.String()})
	if err != nil {
		return nil, err
	}
	defer s.close()
	planner, err := s.planner(cmd.Context())
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(s.progress, "Reading each open story with %s.\n", escape.OneLine(planner.Agent.Name()))
	doubts, err := planner.Check(cmd.Context(), stories)
	var warnings []string
	for _, doubt := range doubts {
		for _, question := range doubt.Questions {
			warnings = append(warnings, doubt.Story+" leaves open: "+question)
		}
	}
	if err != nil {
		return warnings, unfinished(err)
	}
	fmt.Fprintf(s.progress, "The stories were read (%s).\n", report.Cost(planner.Spend))
	return warnings, nil
}
