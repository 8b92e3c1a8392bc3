package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/config"
	"ralph/internal/local"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/prd/ralphmd/repeat"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
	"ralph/internal/ui/terminal"
	"ralph/loops"
)

// loopRequest is the command line of `ralph loop`.
type loopRequest struct {
	dir       string
	maxRounds int
	args      map[string]string
	help      bool
}

func newLoopCommand() *cobra.Command {
	shipped, _ := ralphmd.Find(loops.Packages) // embedded files can always be listed
	cmd := &cobra.Command{
		Use:   "loop DIR [--max-iterations N] [--ARG VALUE]",
		Short: "Repeat a RALPH.md package in the current directory",
		Long: "Each round runs the package's commands, fills in its body, and gives that to a fresh agent. The loop stops at the\n" +
			"cap, at the budget, when the agent says that it is complete, or after two rounds that change nothing.\n\n" +
			"DIR may also name a built-in package: " + strings.Join(shipped, ", ") + ".",
		// The package declares the other flags.
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, words []string) error {
			request, err := parseLoopRequest(words)
			if request.help {
				return cmd.Help()
			}
			if err != nil {
				return fmt.Errorf("%w; see `ralph loop --help`", err)
			}
			return loopPackage(cmd, request)
		},
	}
	cmd.Flags().Int("max-iterations", 0, "the most rounds (default: max_iterations in ralph.json)")
	return cmd
}

func parseLoopRequest(words []string) (r loopRequest, err error) {
	r.args = map[string]string{}
	for ; len(words) > 0; words = words[1:] {
		flag, isFlag := strings.CutPrefix(words[0], "--")
		name, value, hasValue := strings.Cut(flag, "=")
		_, repeated := r.args[name]
		switch {
		// With a value, --help is an argument of the package's.
		case words[0] == "-h" || words[0] == "--help" && (r.dir == "" || len(words) == 1 || strings.HasPrefix(words[1], "--")):
			return loopRequest{help: true}, nil
		case !isFlag && r.dir == "":
			r.dir = words[0]
		case !isFlag:
			return r, fmt.Errorf("%q is a second package; give an argument as --NAME VALUE, with quotes around a value that has spaces", words[0])
		case repeated:
			return r, fmt.Errorf("--%s is given twice", name)
		case hasValue:
			r.args[name] = value
		case len(words) == 1:
			return r, fmt.Errorf("--%s needs a value", name)
		default:
			r.args[name], words = words[1], words[1:]
		}
	}
	if value, ok := r.args["max-iterations"]; ok {
		delete(r.args, "max-iterations")
		if r.maxRounds, err = strconv.Atoi(value); err != nil || r.maxRounds < 1 {
			return r, fmt.Errorf("--max-iterations is %q; give a whole number, 1 or more", value)
		}
	}
	if r.dir == "" {
		return r, errors.New("name the directory of a RALPH.md package")
	}
	return r, nil
}

func loopPackage(cmd *cobra.Command, request loopRequest) error {
	s, err := openStandalone(cmd, local.Paths{})
	if err != nil {
		return err
	}
	defer s.close()
	out := cmd.OutOrStdout()
	l := repeat.Loop{
		Args: request.args, Tree: s.tree, MaxRounds: cmp.Or(request.maxRounds, s.dir.Config.Limits.Iterations(0)),
		Ended: func(round repeat.Round) { loopShowRound(out, round) },
	}
	l.Started = func(round int) { fmt.Fprintf(out, "Round %d of at most %d\n", round, l.MaxRounds) }
	if l.Dir, err = loopLocate(request.dir, s.scratch); err != nil {
		return err
	}
	if l.Package, err = ralphmd.Load(os.DirFS(l.Dir)); err == nil {
		err = l.Package.CheckArgs(l.Args)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", request.dir, err)
	}
	terminal.PrintLabelled(s.progress, "warning", l.Package.Warnings)
	who := s.dir.Config.Agent
	if l.Package.Agent != "" {
		who = config.Agent{}
		if who.Command, err = l.Package.AgentCommand(l.Dir); err != nil {
			return err
		}
	}
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	if l.Agent, l.Session, err = s.newAgent(cmd.Context(), who, here); err != nil {
		return err
	}
	l.Session.ReadDirs = []string{l.Dir}
	outcome, err := l.Run(cmd.Context())
	fmt.Fprintf(out, "Stopped after round %d (%s): %s.\n", outcome.Rounds, report.Cost(outcome.Spend), cmp.Or(outcome.Reason, "the loop is unfinished"))
	if err != nil {
		return unfinished(err)
	}
	return nil
}

// loopLocate returns a package's absolute directory. A built-in package is unpacked into scratch.
func loopLocate(name, scratch string) (string, error) {
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return filepath.Abs(name)
	case err == nil && info.Name() == ralphmd.FileName:
		return filepath.Abs(filepath.Dir(name))
	case err == nil:
		return "", fmt.Errorf("%s is a file; name a directory that holds a %s", name, ralphmd.FileName)
	}
	if _, shippedErr := fs.Stat(loops.Packages, name+"/"+ralphmd.FileName); shippedErr != nil {
		return "", fmt.Errorf("opening the package: %w; `ralph loop --help` lists the built-in ones", err)
	}
	dir := filepath.Join(scratch, "loops")
	return filepath.Join(dir, name), os.CopyFS(dir, loops.Packages)
}

func loopShowRound(out io.Writer, round repeat.Round) {
	if message := strings.TrimSpace(escape.Terminal(round.Message)); message != "" {
		fmt.Fprintln(out, message)
	}
	switch {
	case round.Failure != "":
		fmt.Fprintf(out, "Round %d failed: %s\n", round.Number, escape.OneLine(round.Failure))
	case !round.Changed:
		fmt.Fprintf(out, "Round %d changed nothing.\n", round.Number)
	}
	fmt.Fprintln(out)
}
