package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/prd"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/ui/terminal"
)

func newConvertCommand() *cobra.Command {
	var output string
	var force bool
	cmd := &cobra.Command{
		Use:   "convert [PRD.md]",
		Short: "Turn a markdown PRD into prd.json, with no model",
		Long:  "Turn a markdown PRD into prd.json, with no model. The default is the project's only tasks/prd-*.md.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, err := authoringRoot(cmd.Context())
			if err != nil {
				return err
			}
			input, err := convertInput(root, args)
			if err != nil {
				return err
			}
			stories, err := convertFile(input, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if output == "-" {
				_, err := cmd.OutOrStdout().Write(prd.Marshal(stories))
				return err
			}
			output = cmp.Or(output, authoringPath(filepath.Join(root, "prd.json")))
			if sameFile(input, output) {
				return fmt.Errorf("%s is the PRD that is being converted; give --output another name", output)
			}
			if err := convertSave(output, prd.Marshal(stories), force); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), escape.OneLine(fmt.Sprintf("Wrote %s from %s, for the branch %s.", output, input, stories.BranchName)))
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "where to write, or - for standard output (default: prd.json at the project's root)")
	cmd.Flags().BoolVar(&force, "force", false, "replace the output if it exists")
	return cmd
}

func convertInput(root string, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	found, err := fs.Glob(os.DirFS(root), "tasks/[Pp][Rr][Dd]-*.[Mm][Dd]")
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", errors.New("there is no tasks/prd-*.md; name a markdown PRD, or write one with `ralph plan`")
	case len(found) > 1:
		return "", fmt.Errorf("there are several PRDs; name one of %s", cut.Truncate(strings.Join(found, ", "), 1000))
	}
	return authoringPath(filepath.Join(root, found[0])), nil
}

func convertFile(name string, progress io.Writer) (prd.PRD, error) {
	f, err := os.Open(name)
	if err != nil {
		return prd.PRD{}, fmt.Errorf("reading the PRD: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, prd.MaxBytes+1))
	if err != nil {
		return prd.PRD{}, fmt.Errorf("reading the PRD: %w", err)
	}
	stories, warnings, err := prd.Convert(name, data)
	terminal.PrintLabelled(progress, "warning", warnings)
	if err != nil {
		return prd.PRD{}, unfinished(fmt.Errorf("%s: %w", name, err))
	}
	return stories, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func convertSave(path string, data []byte, force bool) error {
	if force {
		return os.WriteFile(path, data, 0o644)
	}
	err := writeNewFile(path, data)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may hold a run's progress; keep a copy with `ralph archive` and then pass --force, or pass --output", path)
	}
	return err
}
