package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/config"
	"ralph/internal/local"
	"ralph/internal/prd"
	"ralph/internal/prd/plan"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
	"ralph/internal/ui/terminal"
)

const (
	// planRounds is how many times a planner may ask before it must propose.
	planRounds = 3
	// planNames is how many numbered names are tried for a PRD.
	planNames = 1000
)

func newPlanCommand() *cobra.Command {
	var name, command string
	cmd := &cobra.Command{
		Use:   `plan "IDEA"`,
		Short: "Turn an idea into stories, in tasks/prd-NAME.md",
		Long: "A read-only session studies a copy of the project, asks what it needs to know, and proposes stories.\n" +
			"Answers are read from standard input, one a line. An empty line, or no input, leaves the choice to the agent.",
		RunE: func(cmd *cobra.Command, args []string) error {
			idea := strings.TrimSpace(strings.Join(args, " "))
			if idea == "" {
				return errors.New(`say what to plan, as in: ralph plan "let customers save a cart"`)
			}
			if name != "" && prd.Slug(name) == "" {
				return fmt.Errorf("--name is %q; use Latin letters, digits and hyphens", name)
			}
			s, err := openStandalone(cmd, local.Paths{})
			if err != nil {
				return err
			}
			defer s.close()
			if command != "" {
				s.dir.Config.Agent = config.Agent{Command: command}
			}
			return planIdea(cmd, s, idea, name)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the NAME in tasks/prd-NAME.md (default: the agent's name for the branch)")
	cmd.Flags().StringVar(&command, "agent", "", "an agent's name or a shell command, in place of the one in ralph.json")
	return cmd
}

func planIdea(cmd *cobra.Command, s *standaloneSession, idea, name string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	dir := filepath.Join(s.dir.Root, "tasks")
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and the PRD needs a directory of that name; move it", authoringPath(dir))
	}
	planner, err := s.planner(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.progress, "Planning with %s.\n", escape.OneLine(planner.Agent.Name()))
	stories, err := planInterview(ctx, planner, idea, bufio.NewScanner(cmd.InOrStdin()), out)
	if err != nil {
		return unfinished(err)
	}
	name = cmp.Or(prd.Slug(name), prd.Slug(strings.TrimPrefix(stories.BranchName, "ralph/")), prd.Slug(idea), "stories")
	path, err := planSave(dir, name, stories)
	if err != nil {
		// The stories are paid for, so they are not lost with the file.
		fmt.Fprintf(out, "%s", plan.Markdown(stories, name))
		return unfinished(fmt.Errorf("saving the PRD above: %w", err))
	}
	fmt.Fprintln(out)
	for _, s := range stories.Stories {
		fmt.Fprintln(out, "-", escape.OneLine(s.Title))
	}
	// The file numbers the stories afresh, and the warnings use its ids.
	if saved, _, err := prd.ParseMarkdown(plan.Markdown(stories, name)); err == nil {
		terminal.PrintLabelled(out, "warning", s.dir.ProtectedWarnings(ctx, saved, true))
	}
	fmt.Fprintf(out, "\nWrote %[1]s (%[2]s). Read it, and then:\n  ralph run --prd %[1]s\n", authoringPath(path), report.Cost(planner.Spend))
	return nil
}

// planInterview puts the planner's questions to the user until it proposes stories.
func planInterview(ctx context.Context, planner *plan.Planner, idea string, in *bufio.Scanner, out io.Writer) (prd.PRD, error) {
	brief := plan.Brief{Idea: idea}
	for round := 1; ; round++ {
		proposal, err := planner.Propose(ctx, brief)
		if err != nil || len(proposal.Questions) == 0 {
			return proposal.PRD, err
		}
		answered := len(brief.Answers)
		for i, question := range proposal.Questions {
			fmt.Fprintf(out, "\n%d. %s\n> ", i+1, question)
			answer, err := planAnswer(ctx, in)
			if err != nil {
				return prd.PRD{}, fmt.Errorf("reading the answer: %w", err)
			}
			if answer != "" {
				brief.Answers = append(brief.Answers, "Question: "+question+"\nAnswer: "+answer)
			}
		}
		fmt.Fprintln(out)
		brief.Earlier = strings.Join(proposal.Questions, "\n")
		brief.NoQuestions = round == planRounds || len(brief.Answers) == answered
	}
}

// planAnswer returns the next line, or "" when there is none. Ctrl-C does not wait for one.
func planAnswer(ctx context.Context, in *bufio.Scanner) (string, error) {
	scanned := make(chan bool, 1)
	go func() { scanned <- in.Scan() }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-scanned:
		return strings.TrimSpace(in.Text()), in.Err()
	}
}

// planSave writes the PRD under the first of NAME, NAME-2 and so on that is free.
func planSave(dir, name string, stories prd.PRD) (path string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for n, free := 1, name; n <= planNames; n, free = n+1, fmt.Sprintf("%s-%d", name, n+1) {
		path = filepath.Join(dir, "prd-"+free+".md")
		if err = writeNewFile(path, plan.Markdown(stories, free)); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return path, err
}
