package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
	"ralph/internal/ui/terminal"
)

// maxJobSummary is under the 1 MiB that GitHub Actions takes of a step's summary.
const maxJobSummary = 900 << 10

func newVerifyCommand() *cobra.Command {
	var opts local.VerifyOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Print the evidence for the commits on this branch, whoever made them",
		Long: "It runs a story's checks on a clean checkout of HEAD, by the base's rules, and needs no model without --review.\n" +
			"It exits with 1 for a red gate, a test of the base that fails on the new code, or a defect that --review finds.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := local.OpenRepository(cmd.Context(), local.Paths{})
			if err != nil {
				return err
			}
			defer p.Close()
			inActions := os.Getenv("GITHUB_ACTIONS") == "true"
			if inActions {
				opts.Base = cmp.Or(opts.Base, os.Getenv("GITHUB_BASE_REF"))
				readPullInEvent(os.Getenv("GITHUB_EVENT_PATH"), &opts)
			}
			say := terminal.Notifier(cmd.ErrOrStderr())
			opts.Events = func(e event.Event) { say(e.String()) }
			found, err := p.Repo.Verify(cmd.Context(), opts)
			if err != nil {
				return err
			}
			if err := printVerification(cmd, found, asJSON, inActions); err != nil || found.Passed() {
				return err
			}
			return unfinished(nil)
		},
	}
	cmd.Flags().StringVar(&opts.Base, "base", "", "the `REF` that the change is to be merged into (default: the default branch)")
	cmd.Flags().BoolVar(&opts.Review, "review", false, "add the reviewer and the independent tester, which cost money")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printVerification(cmd *cobra.Command, found *record.Verification, asJSON, inActions bool) error {
	out, markdown := cmd.OutOrStdout(), escape.Terminal(report.Verification(found, report.Links{}, maxJobSummary))
	var err error
	switch {
	case asJSON:
		err, out = printJSON(out, report.NewVerificationData(found)), cmd.ErrOrStderr()
	case inActions:
		// What a test printed must not be taken for a workflow command.
		_, err = fmt.Fprintf(out, "::stop-commands::%[1]s\n%[2]s\n::%[1]s::\n", rand.Text(), markdown)
	default:
		_, err = fmt.Fprintln(out, markdown)
	}
	if err != nil || !inActions {
		return err
	}
	return tellActions(out, found)
}

// tellActions prints the annotations, and writes the job's summary.
func tellActions(out io.Writer, found *record.Verification) error {
	var links report.Links
	if server, repo := os.Getenv("GITHUB_SERVER_URL"), os.Getenv("GITHUB_REPOSITORY"); server != "" && repo != "" {
		links.Repo = server + "/" + repo
	}
	for _, a := range report.VerificationCheck(found, links).Annotations {
		fmt.Fprintln(out, a.WorkflowCommand())
	}
	name := os.Getenv("GITHUB_STEP_SUMMARY")
	if name == "" {
		return nil
	}
	summary, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("writing the job's summary: %w", err)
	}
	_, err = fmt.Fprintln(summary, report.Verification(found, links, maxJobSummary))
	return errors.Join(err, summary.Close())
}

// readPullInEvent takes the title and description of the pull request that started a workflow, if one did.
func readPullInEvent(path string, opts *local.VerifyOptions) {
	var payload struct {
		Pull *struct {
			Title       string `json:"title"`
			Body        string `json:"body"`
			Association string `json:"author_association"`
		} `json:"pull_request"`
	}
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &payload) != nil || payload.Pull == nil {
		return
	}
	opts.Title, opts.Description = payload.Pull.Title, payload.Pull.Body
	opts.ByOutsider = !slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, payload.Pull.Association)
}
