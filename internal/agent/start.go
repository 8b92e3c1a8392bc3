package agent

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"ralph/internal/proc"
	"ralph/internal/text/cut"
)

const (
	// startTime is how soon a plain command must fail for its complaint to be about its own start.
	startTime = 20 * time.Second
	// The shell's exit codes for a program that cannot be executed, and for one that is missing.
	exitCannotExecute, exitNotFound = 126, 127
	installRemedy                   = "install it, make it executable, or correct agent_command"
)

var (
	// usageText matches the line in which the common parsers of arguments reject one.
	usageText = regexp.MustCompile(`(?im)^.*\b((unknown|unrecogni[sz]ed|unexpected|invalid|illegal|no such) (option|flag|shorthand flag|argument|subcommand|command)s?\b|flag provided but not defined|invalid choice:).*$`)
	// execText matches the reasons why a program cannot be executed, which reach Ralph only as text.
	execText = regexp.MustCompile(`^starting [^:]+: (exec format error|permission denied|no such file or directory)$|executable file not found`)
)

// unknownModel is the error for a modelFault before any model has answered.
func (p problem) unknownModel(who identity) error {
	return &StartError{fmt.Sprintf("%s cannot use its model (%s): correct `model` in ralph.json or in the story, "+
		"and check the base URL and that the account may use that model", who.name, oneLine(p.text, maxErrorText))}
}

// launchError tells a program that cannot be executed from Ralph's own faults.
func (p process) launchError(err error) error {
	if execText.MatchString(err.Error()) {
		return &StartError{fmt.Sprintf("%s cannot be run (%v): %s", p.name, err, installRemedy)}
	}
	return fmt.Errorf("starting %s: %w", p.name, err)
}

// rejectedCommand returns a *StartError for a process that the shell could not run, or that refused its arguments.
// It is for one that failed by itself, with no sign that a model answered.
func (s *supervisor) rejectedCommand(exit proc.Result) error {
	said := s.launch.host.Redactor.String(s.stderrStart.String())
	// A plain command may have worked unseen, and failed only in a later step.
	early, silent := exit.Duration < startTime, strings.TrimSpace(s.stdout.String()) == ""
	switch complaint := usageText.FindString(said); {
	case (exit.ExitCode == exitCannotExecute || exit.ExitCode == exitNotFound) && (early || silent):
		return &StartError{fmt.Sprintf("%s could not start, since a program is missing or cannot be executed (%s): %s",
			s.name, s.stderrEnd(), installRemedy)}
	case complaint != "" && (s.reader != nil || early && silent):
		return &StartError{fmt.Sprintf("%s refused its arguments (%s): correct agent_command, or install a version that has them",
			s.name, oneLine(complaint, maxErrorText))}
	case s.reader == nil && s.knownCLI && early:
		if text := s.launch.host.Redactor.String(s.stdout.String()) + s.stderrEnd(); modelText.MatchString(text) {
			return problem{text: text}.unknownModel(s.identity)
		}
	}
	return nil
}

// crashed is the error for a CLI that failed before its stream showed either an answer or an error.
func (s *supervisor) crashed(exit proc.Result) error {
	return &StartError{fmt.Sprintf("%s exited with status %d before any model answered (%s): run it by hand to see why, and reinstall it if need be",
		s.name, exit.ExitCode, s.stderrEnd())}
}

// stderrEnd is the end of standard error, as one line.
func (s *supervisor) stderrEnd() string {
	said := oneLine(cut.End(s.launch.host.Redactor.String(s.stderr.String()), maxErrorText), maxErrorText)
	return cmp.Or(said, "it gave no reason")
}
