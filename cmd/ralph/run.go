package main

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/local"
	"ralph/internal/prd"
)

const maxLanes = 64

// runFlags are the command line of `ralph run`.
type runFlags struct {
	paths                local.Paths
	iterations, parallel int
	agent, hint          string
	allow                []string

	allowRed, fresh, watch, sandbox, isolate, dryRun, verbose, pull, gemini bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [N]",
		Short: "Work through the stories in this checkout",
		Long: "Each story gets a fresh session, the guards, the gates and a review, and then one commit on the PRD's branch.\n" +
			"N is the same as --max-iterations. Running again goes on from where the last run stopped, with a fresh budget,\n" +
			"and gives the stories that Ralph blocked fresh attempts.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, args); err != nil {
				return err
			}
			if _, err := git.Check(cmd.Context()); err != nil {
				return err
			}
			p, err := local.OpenRepository(cmd.Context(), f.paths)
			if err != nil {
				return err
			}
			defer p.Close()
			r := local.NewRunner(p, local.RunnerOptions{
				Override: f.override, Hint: f.hint, Allow: f.allow, AllowRed: f.allowRed, Watch: f.watch, Sandbox: f.sandbox,
				Fresh: f.fresh, Isolate: f.isolate, Verbose: f.verbose, Pull: f.pull, Out: cmd.OutOrStdout(), Diagnostics: cmd.ErrOrStderr(),
			})
			if f.dryRun {
				return r.DryRun(cmd.Context())
			}
			return withExitStatus(r.Run(cmd.Context()))
		},
	}
	addPathFlags(cmd, &f.paths)
	addViewFlags(cmd, &f.paths)
	flags := cmd.Flags()
	flags.IntVar(&f.iterations, "max-iterations", 0, "start at most `N` implementing sessions")
	flags.IntVar(&f.parallel, "parallel", 0, "work on up to `N` stories at once, if they declare dependsOn")
	flags.StringVar(&f.agent, "agent", "", "the `NAME` of an agent, or a shell command, in place of agent_command")
	flags.StringVar(&f.hint, "hint", "", "`TEXT` for the blocked stories, or else for all that are left")
	flags.StringArrayVar(&f.allow, "allow", nil, "let those stories change a protected `PATH`, given from the root; may be repeated")
	flags.BoolVar(&f.allowRed, "allow-red", false, "go on although the gates are red before any change")
	flags.BoolVar(&f.fresh, "fresh", false, "discard the saved work of unfinished stories, and start them again")
	flags.BoolVar(&f.watch, "watch", false, "wait for new stories when none is left")
	flags.BoolVar(&f.sandbox, "sandbox", false, "confine agents and gates with Landlock, in checkouts of their own")
	flags.BoolVar(&f.isolate, "isolate", false, "work in a private checkout, so that you can go on editing and switching branches in yours")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would be done, and change nothing")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "print all that the agents do")
	flags.BoolVar(&f.pull, "pr", false, "push the branch and open a pull request, with your own GitHub token")
	flags.StringVar(&f.agent, "tool", "", "the same as --agent `NAME`")
	flags.BoolVarP(&f.gemini, "gemini", "G", false, "the same as --agent gemini")
	// Another tool's -ui parses as these two. The live view that it asks for is the default.
	flags.BoolP("ui", "u", false, "")
	flags.BoolP("interactive", "i", false, "")
	flags.Lookup("ui").Hidden, flags.Lookup("interactive").Hidden = true, true
	cmd.MarkFlagsMutuallyExclusive("agent", "tool", "gemini")
	for _, name := range []string{"agent", "tool"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(agent.Names(), cobra.ShellCompDirectiveNoFileComp)))
	}
	return cmd
}

func (f *runFlags) check(cmd *cobra.Command, args []string) (err error) {
	counted := cmd.Flags().Changed("max-iterations")
	if len(args) > 0 {
		if counted {
			return errors.New("give N or --max-iterations, not both")
		}
		if f.iterations, err = strconv.Atoi(args[0]); err != nil {
			return fmt.Errorf("%q is not a number of sessions; to name the stories, use --prd PATH", args[0])
		}
	}
	if (counted || len(args) > 0) && f.iterations < 1 {
		return fmt.Errorf("the number of sessions is %d; make it 1 or more", f.iterations)
	}
	if cmd.Flags().Changed("parallel") && (f.parallel < 1 || f.parallel > maxLanes) {
		return fmt.Errorf("--parallel is %d; make it a number from 1 to %d", f.parallel, maxLanes)
	}
	for i, name := range f.allow {
		if f.allow[i] = path.Clean(name); f.allow[i] == "." || !prd.InsideRepository(f.allow[i]) {
			return fmt.Errorf("--allow %q is not a path inside the repository; give one from its root", name)
		}
	}
	if f.gemini {
		f.agent = "gemini"
	}
	return nil
}

// override applies the flags to the configuration.
func (f *runFlags) override(cfg *config.Config) {
	cfg.Limits.MaxIterations = cmp.Or(f.iterations, cfg.Limits.MaxIterations)
	cfg.Parallel = cmp.Or(f.parallel, cfg.Parallel)
	if f.agent == "" {
		return
	}
	old := cfg.Agent
	replace := func(who config.Agent) config.Agent {
		// A model that was chosen for another agent would mean nothing to this one.
		if old.Command != config.Default().Agent.Command && !strings.EqualFold(old.Command, f.agent) {
			who.Model = ""
		}
		return config.Agent{Command: f.agent, Mode: "cli", Model: who.Model}
	}
	cfg.Agent, cfg.Review.Reviewers = replace(old), slices.Clone(cfg.Review.Reviewers)
	for i, reviewer := range cfg.Review.Reviewers {
		if reviewer.Command == old.Command {
			cfg.Review.Reviewers[i] = replace(reviewer)
		}
	}
	if cfg.Acceptance.Agent.Command == old.Command {
		cfg.Acceptance.Agent = replace(cfg.Acceptance.Agent)
	}
}
