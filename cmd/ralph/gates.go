package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/record"
	"ralph/internal/text/escape"
	"ralph/internal/ui/terminal"
)

// gatesReport is what `ralph gates --json` prints. No list in it is ever null.
type gatesReport struct {
	Tools    []toolRow  `json:"tools"`
	Setup    []setupRow `json:"setup"`
	Gates    []gateRow  `json:"gates"`
	Warnings []string   `json:"warnings"`
	// Error is why the gates could not be tried.
	Error string `json:"error,omitempty"`
}

type toolRow struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Source  string `json:"source"`
}

type setupRow struct {
	Cmd    string `json:"cmd"`
	Source string `json:"source"`
	// Skipped is set when the command failed, and the gates ran without it.
	Skipped bool `json:"skipped,omitempty"`
}

type gateRow struct {
	Name       string            `json:"name"`
	Cmd        string            `json:"cmd"`
	WorkingDir string            `json:"working_dir"`
	Env        map[string]string `json:"env,omitempty"`
	Paths      []string          `json:"paths,omitempty"`
	Blocking   bool              `json:"blocking"`
	Source     string            `json:"source"`
	// Result is there once the gate has been tried, and for one that never is. Reason says why it cannot run.
	Result  gateResult `json:"result,omitempty"`
	Reason  string     `json:"reason,omitempty"`
	Seconds float64    `json:"seconds,omitempty"`
	Output  string     `json:"output,omitempty"`
}

type gateResult string

const (
	gatePassed   gateResult = "passed"
	gateFailed   gateResult = "failed"
	gateLeftToCI gateResult = "left_to_ci"
)

func newGatesCommand() *cobra.Command {
	var flags local.Paths
	var run, asJSON bool
	cmd := &cobra.Command{
		Use:   "gates",
		Short: "Show the tools, setup and gates that Ralph would use here, and where each came from",
		Long:  "It needs no model, and installs no tools. With --run it exits with 1 if a blocking gate fails.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := local.OpenWorkdir(cmd.Context(), flags)
			if err != nil {
				return err
			}
			defer p.Close()
			warnings, err := p.ReadConfig()
			if err != nil {
				return err
			}
			var result local.GateFindings
			if run {
				result, err = p.TryGates(cmd.Context(), terminal.Notifier(cmd.ErrOrStderr()))
			} else {
				result, err = p.ListGates(cmd.Context())
			}
			if err != nil {
				return err
			}
			report := newGatesReport(result)
			if report.Warnings = append(report.Warnings, warnings...); asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				err = report.print(cmd.OutOrStdout())
			}
			return errors.Join(err, report.verdict())
		},
	}
	cmd.Flags().StringVar(&flags.Config, "config", "", "the `PATH` of the configuration (default: ralph.json at the root)")
	cmd.Flags().BoolVar(&run, "run", false, "try them on a clean checkout of HEAD")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func newGatesReport(result local.GateFindings) gatesReport {
	plan, found := result.Plan, result.Found
	report := gatesReport{Tools: []toolRow{}, Setup: []setupRow{}, Gates: []gateRow{}}
	report.Warnings = append(append([]string{}, plan.Warnings...), found.MissingTools...)
	if failed := result.Failed; failed != nil {
		report.Error = "$ " + failed.Cmd + "\n" + failed.Output
	}
	for _, tool := range plan.Tools {
		report.Tools = append(report.Tools, toolRow{tool.Name, tool.Version, tool.Source})
	}
	for _, s := range plan.Setup {
		report.Setup = append(report.Setup, setupRow{s.Script(), s.Source, slices.Contains(found.SkippedSetup, s.Script())})
	}
	for _, g := range plan.Gates {
		row := gateRow{Name: g.Name, Cmd: g.Cmd, WorkingDir: g.WorkingDir, Env: g.Env, Paths: g.Paths, Blocking: g.Blocking, Source: g.Source}
		if i := slices.IndexFunc(found.Gates, func(ran record.Gate) bool { return ran.Name == g.Name }); i >= 0 {
			if row.Result, row.Seconds, row.Output = gateFailed, found.Gates[i].Seconds, found.Gates[i].Output; found.Gates[i].Passed {
				row.Result = gatePassed
			}
		}
		isThis := func(left record.LeftGate) bool { return left.Name == g.Name }
		if i := slices.IndexFunc(found.Stuck, isThis); i >= 0 {
			row.Result, row.Reason = gateFailed, found.Stuck[i].Reason
		} else if i := slices.IndexFunc(found.LeftToCI, isThis); i >= 0 {
			row.Result, row.Reason, row.Output = gateLeftToCI, found.LeftToCI[i].Reason, found.LeftToCI[i].Output
		} else if g.Unusable != "" {
			row.Result, row.Reason = gateLeftToCI, g.Unusable
		}
		report.Gates = append(report.Gates, row)
	}
	return report
}

// verdict returns the error that gives the command its exit code.
func (r gatesReport) verdict() error {
	switch {
	case r.Error != "":
		return errors.New("the gates could not be tried; correct the command that failed, or `setup` or `services` in ralph.json")
	case slices.ContainsFunc(r.Gates, func(g gateRow) bool { return g.Blocking && g.Result == gateFailed }):
		return unfinished(nil)
	}
	return nil
}

func (r gatesReport) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(kind, name, source, text string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", kind, escape.OneLine(name), escape.OneLine(source), escape.OneLine(text))
	}
	for _, tool := range r.Tools {
		row("tool", tool.Name, tool.Source, cmp.Or(tool.Version, "any version"))
	}
	for _, s := range r.Setup {
		row("setup", "", s.Source, s.Cmd)
	}
	for _, g := range r.Gates {
		if g.WorkingDir != "" {
			g.Cmd += " (in " + g.WorkingDir + ")"
		}
		row("gate", g.Name, g.Source, g.Cmd)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(r.Gates) == 0 {
		fmt.Fprintln(out, noGatesFound)
	}
	for _, note := range r.notes() {
		fmt.Fprintln(out, "\n"+strings.TrimSpace(escape.Terminal(note)))
	}
	return nil
}

// notes returns a paragraph for whatever did not simply pass.
func (r gatesReport) notes() (notes []string) {
	for _, warning := range r.Warnings {
		notes = append(notes, "warning: "+warning)
	}
	for _, s := range r.Setup {
		if s.Skipped {
			notes = append(notes, "This setup failed, so the gates ran without it: "+s.Cmd)
		}
	}
	counts := map[gateResult]int{}
	for _, g := range r.Gates {
		switch counts[g.Result]++; {
		case g.Result == gateLeftToCI:
			notes = append(notes, fmt.Sprintf("%s is left to CI, because %s.\n%s", g.Name, g.Reason, g.Output))
		case g.Reason != "":
			notes = append(notes, fmt.Sprintf("%s cannot run, because %s.\n%s", g.Name, g.Reason, g.Output))
		case g.Result == gateFailed:
			notes = append(notes, g.Name+" failed:\n"+g.Output)
		}
	}
	if r.Error != "" {
		return append(notes, r.Error)
	}
	if counts[gatePassed]+counts[gateFailed] > 0 {
		notes = append(notes, fmt.Sprintf("%d passed, %d failed, %d left to CI", counts[gatePassed], counts[gateFailed], counts[gateLeftToCI]))
	}
	return notes
}
