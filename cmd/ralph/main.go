// Command ralph turns stories into reviewed commits, as a GitHub App or in a local checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"ralph/internal/local"
	"ralph/internal/text/escape"
)

// The exit codes, besides 0.
const (
	exitUnfinished  = 1
	exitCannotStart = 2
	exitInterrupted = 130
)

func main() {
	os.Exit(execute(os.Args[1:]))
}

// unfinishedError marks work that began but did not finish, or input that is invalid.
type unfinishedError struct{ cause error }

func (e unfinishedError) Error() string { return fmt.Sprint(e.cause) }
func (e unfinishedError) Unwrap() error { return e.cause }

// unfinished makes a command exit with 1. With a nil cause nothing more is printed.
func unfinished(cause error) error { return unfinishedError{cause} }

func execute(args []string) int {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Listening for a hangup would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:           "ralph",
		Short:         "Turn stories into reviewed commits, on GitHub or in a local checkout",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("ralph {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newDemoCommand(), newSetupCommand(), newDoctorCommand(), newServeCommand(), newVersionCommand())
	root.AddCommand(localCommands()...)
	root.AddCommand(authoringCommands()...)
	root.SetArgs(args)

	err := root.ExecuteContext(ctx)
	var partial unfinishedError
	isPartial := errors.As(err, &partial)
	if err != nil && !errors.Is(err, context.Canceled) && (!isPartial || partial.cause != nil) {
		fmt.Fprintln(os.Stderr, "ralph:", escape.Terminal(err.Error()))
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	case isPartial:
		return exitUnfinished
	default:
		return exitCannotStart
	}
}

// localCommands are the commands that need neither GitHub nor Redis.
func localCommands() []*cobra.Command {
	return []*cobra.Command{
		newRunCommand(), newValidateCommand(), newStatusCommand(), newAcceptCommand(), newReportCommand(),
		newArchiveCommand(), newInitCommand(), newGatesCommand(), newVerifyCommand(), newSchemaCommand(),
	}
}

// addPathFlags gives a command --prd and --config.
func addPathFlags(cmd *cobra.Command, paths *local.Paths) {
	cmd.Flags().StringVar(&paths.PRD, "prd", "", "the `PATH` of the stories, a file or a directory (default: found)")
	cmd.Flags().StringVar(&paths.Config, "config", "", "the `PATH` of the configuration (default: ralph.json at the root)")
}

// addViewFlags gives a command --group and --tag.
func addViewFlags(cmd *cobra.Command, paths *local.Paths) {
	cmd.Flags().BoolVar(&paths.View.Group, "group", false, "make one story of each heading of a checklist, not of each task")
	cmd.Flags().StringVar(&paths.View.Tag, "tag", "", "the `NAME` of the tag to read in a Task Master file")
}

// withExitStatus makes a command exit with 1 when local reports unfinished work.
func withExitStatus(err error) error {
	if partial, ok := errors.AsType[local.UnfinishedError](err); ok {
		return unfinished(partial.Cause)
	}
	return err
}
