package review

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const (
	codeRabbitProgram = config.CodeRabbit
	codeRabbitKey     = "CODERABBIT_API_KEY"
	// codeRabbitWait is how long a rate limit is taken to last when CodeRabbit does not say.
	codeRabbitWait = 15 * time.Minute
	maxEvent       = 1 << 20
	maxEvents      = 1000
)

var errNoCodeRabbit = &agent.StartError{Message: "coderabbit is not on the PATH: install the CodeRabbit CLI, or change review.agent_command"}

// codeRabbit reviews with CodeRabbit's CLI, which reports findings and judges no criteria.
type codeRabbit struct {
	key    string
	worker bool
}

func newCodeRabbit(host agent.Host) codeRabbit {
	c := codeRabbit{worker: host.Worker}
	for _, entry := range host.Environ {
		if value, ok := strings.CutPrefix(entry, codeRabbitKey+"="); ok {
			c.key = strings.TrimSpace(value)
		}
	}
	host.Redactor.Add(c.key)
	return c
}

func (codeRabbit) Name() string         { return "CodeRabbit" }
func (codeRabbit) judgesCriteria() bool { return false }

func (c codeRabbit) Check(_ context.Context, site proc.Site) error {
	if _, ok := site.LookPath(codeRabbitProgram); !ok {
		return errNoCodeRabbit
	}
	if c.worker && c.key == "" {
		return errors.New("there is no key for CodeRabbit: set " + codeRabbitKey + " on the worker to an Agentic API key")
	}
	return nil
}

func (c codeRabbit) review(ctx context.Context, q question) (opinion, record.Spend, error) {
	if _, ok := q.Session.Site.LookPath(codeRabbitProgram); !ok {
		return opinion{}, record.Spend{}, errNoCodeRabbit
	}
	stream, stderr := &codeRabbitStream{}, proc.NewCapture(maxTitle, maxTitle)
	command := proc.Command{
		Argv:   []string{codeRabbitProgram, "review", "--agent", "--uncommitted", "--include-untracked"},
		Stdout: stream, Stderr: stderr, Timeout: q.Session.Timeout,
	}
	if c.key != "" {
		// Any process on the machine can read another's arguments.
		command.Env = []string{codeRabbitKey + "=" + c.key}
	}
	spend := record.Spend{Sessions: 1}
	result, err := q.Session.Site.Allow("*.coderabbit.ai").Run(ctx, command)
	if ctx.Err() != nil {
		return opinion{}, spend, context.Cause(ctx)
	}
	if err != nil {
		return opinion{}, spend, &UnreadableError{Reason: err.Error()}
	}
	stream.endLine()
	if err := stream.accountError(time.Now()); err != nil {
		return opinion{}, spend, err
	}
	if why := stream.shortfall(result); why != "" {
		return opinion{}, spend, &UnreadableError{Reason: strings.TrimSuffix(why+": "+escape.OneLine(stderr.String()), ": ")}
	}
	return opinion{findings: stream.findings}, spend, nil
}

// codeRabbitEvent is one line of the CLI's output.
type codeRabbitEvent struct {
	Type string `json:"type"`

	Severity     string `json:"severity"`
	FileName     string `json:"fileName"`
	StartLine    number `json:"startLine"`
	Title        string `json:"title"`
	Instructions string `json:"codegenInstructions"`
	Comment      string `json:"comment"`

	Status          string            `json:"status"`
	Outcome         string            `json:"outcome"`
	Findings        number            `json:"findings"`
	UnreviewedCount number            `json:"unreviewedFileCount"`
	Unreviewed      []json.RawMessage `json:"unreviewedFiles"`
	Reused          bool              `json:"reused"`

	ErrorType string `json:"errorType"`
	Message   string `json:"message"`
	Metadata  struct {
		WaitTime string `json:"waitTime"`
	} `json:"metadata"`
}

// codeRabbitStream reads events as they are written, in bounded memory.
type codeRabbitStream struct {
	line     []byte
	findings []record.Finding
	seen     int
	blocks   bool
	// garbled is set when an event was lost, which may have been a finding.
	garbled           bool
	complete, failure *codeRabbitEvent
}

func (s *codeRabbitStream) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		s.line = append(s.line, part[:min(len(part), maxEvent-len(s.line))]...)
		if part[len(part)-1] == '\n' {
			s.endLine()
		}
	}
	return len(p), nil
}

func (s *codeRabbitStream) endLine() {
	line := bytes.TrimSpace(s.line)
	s.line = s.line[:0]
	if !bytes.HasPrefix(line, []byte("{")) {
		return
	}
	var e codeRabbitEvent
	err := json.Unmarshal(line, &e)
	switch {
	case e.Type == "error":
		s.failure = &e
	case err != nil && (e.Type == "" || e.Type == "finding" || e.Type == "complete"):
		s.garbled = true
	case e.Type == "complete":
		s.complete = &e
	case e.Type == "finding":
		s.add(e)
	}
}

var codeRabbitSeverities = map[string]record.Severity{
	"critical": record.Blocker, "major": record.Major,
	"minor": record.Minor, "trivial": record.Minor, "info": record.Minor, "none": record.Minor,
}

func (s *codeRabbitStream) add(e codeRabbitEvent) {
	f := record.Finding{
		Severity: cmp.Or(codeRabbitSeverities[strings.ToLower(e.Severity)], record.Major),
		File:     cut.Truncate(e.FileName, maxPath), Line: int(e.StartLine),
		Title: cut.Truncate(e.Title, maxTitle), Detail: cut.Truncate(cmp.Or(e.Instructions, e.Comment), maxDetail),
	}
	if s.seen++; s.seen <= maxEvents || f.Blocks() && !s.blocks {
		s.findings = append(s.findings, f)
	}
	s.blocks = s.blocks || f.Blocks()
}

// shortfall says why the review cannot be used, if it cannot. A finished review with a blocking finding fails the
// story whatever else it lacks; a pass has to be whole and fresh.
func (s *codeRabbitStream) shortfall(result proc.Result) string {
	switch done := s.complete; {
	case result.TimedOut:
		return "the review ran past session_timeout"
	case s.failure != nil:
		return "the review ended in an error (" + escape.OneLine(cmp.Or(s.failure.Message, s.failure.ErrorType)) + ")"
	case done == nil:
		return fmt.Sprintf("the CLI exited with code %d before it completed a review", result.ExitCode)
	case done.Status != "review_completed":
		return fmt.Sprintf("nothing was reviewed (its status is %q)", done.Status)
	case s.blocks:
		return ""
	case result.ExitCode != 0:
		return fmt.Sprintf("the CLI exited with code %d", result.ExitCode)
	case done.Outcome != "completed":
		return fmt.Sprintf("the review is incomplete (its outcome is %q)", done.Outcome)
	case done.UnreviewedCount > 0 || len(done.Unreviewed) > 0:
		return "some files were not reviewed"
	case done.Reused:
		return "an earlier review was reused"
	case s.garbled || int(done.Findings) > s.seen:
		return "some of its findings could not be read"
	}
	return ""
}

var waitPart = regexp.MustCompile(`(\d{1,4}) ?([hms])`)

// accountError returns the errors that asking again at once cannot help.
func (s *codeRabbitStream) accountError(now time.Time) error {
	if s.failure == nil {
		return nil
	}
	message := "CodeRabbit: " + cut.Truncate(escape.OneLine(cmp.Or(s.failure.Message, s.failure.ErrorType)), maxTitle)
	switch {
	case s.failure.ErrorType == "rate_limit":
		units := map[string]time.Duration{"h": time.Hour, "m": time.Minute, "s": time.Second}
		var wait time.Duration
		for _, part := range waitPart.FindAllStringSubmatch(s.failure.Metadata.WaitTime, len(units)) {
			n, _ := strconv.Atoi(part[1])
			wait += time.Duration(n) * units[part[2]]
		}
		return &agent.LimitError{Provider: codeRabbitProgram, Until: now.Add(min(cmp.Or(wait, codeRabbitWait), 24*time.Hour)), Message: message}
	case strings.Contains(s.failure.ErrorType, "auth"):
		return &agent.AccountError{Provider: codeRabbitProgram, Message: message + " (run `coderabbit auth login`, or check " + codeRabbitKey + ")"}
	}
	return nil
}
