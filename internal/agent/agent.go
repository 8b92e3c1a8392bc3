// Package agent runs one session of a coding agent: a known CLI, a shell command, or the built-in API agent.
package agent

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

// Role is what a session is for.
type Role string

// The roles.
const (
	Implement Role = "implement"
	Review    Role = "review"
	// Acceptance is the independent tester.
	Acceptance Role = "acceptance"
	Plan       Role = "plan"
	Loop       Role = "loop"
)

func (r Role) readOnly() bool { return r == Review || r == Plan }

// Session is one fresh run of an agent.
type Session struct {
	Role    Role
	StoryID string
	Attempt int
	Prompt  string
	// Model overrides the configured one.
	Model string
	// Timeout bounds the session, and IdleTimeout the silence of an agent that streams events. Zero is no bound.
	Timeout, IdleTimeout time.Duration
	// BudgetUSD is the session's reservation; zero is no limit.
	BudgetUSD float64
	// Spent is told of each further amount as it is spent: one call at a time, and never after Run returns.
	// The amounts are positive, and add up to Result.Spend.USD. It may be nil.
	Spent func(usd float64)
	Site  proc.Site
	// Instructions is the repository's CLAUDE.md, for sessions that do not load it themselves.
	Instructions string
	// ReadDirs are directories outside the checkout that the session needs to read.
	ReadDirs []string
	// MCP holds the base branch's MCP servers, by name. A read-only session gets none of them.
	MCP map[string]config.MCPServer
	// Base is the commit before the change under review.
	Base string
	// Activity gets short, redacted lines, one at a time. It may be nil, and must not block.
	Activity func(line string)
}

// After returns the session that may follow others which share its reservation and have spent usd.
// Its error matches ErrOutOfBudget when nothing is left.
func (s Session) After(usd float64) (Session, error) {
	if s.BudgetUSD == 0 {
		return s, nil
	}
	if s.BudgetUSD -= usd; s.BudgetUSD <= leastAmount {
		return Session{}, ErrOutOfBudget
	}
	return s, nil
}

// Result is how a session ended.
type Result struct {
	// Message is the agent's final message.
	Message string
	// Failure says why the session failed; it is empty when it did not.
	Failure string
	// OutOfBudget is set, with a Failure, when the session was ended because its reservation was used up.
	OutOfBudget bool
	Spend       record.Spend
}

// Agent runs sessions, and may run several at once.
type Agent interface {
	Name() string
	// Provider names whose limits and account the agent depends on, as its errors do. It runs nothing.
	Provider() string
	// Check confirms that the agent is installed and logged in. It spends nothing, and its error gives the remedy.
	Check(ctx context.Context, site proc.Site) error
	// Run returns an error when ctx ended, for a *LimitError, *AccountError or *StartError, and for Ralph's own faults.
	// Result.Spend is valid with an error too.
	Run(ctx context.Context, s Session) (Result, error)
}

// Host is the machine on which agents run.
type Host struct {
	// Environ is Ralph's own environment, which holds the model keys and base URLs.
	Environ []string
	// Worker gives each session a fresh home and placeholder keys, and ignores the repository's agent settings.
	// Without it, sessions use the user's own login and settings.
	Worker   bool
	Prices   Prices
	Redactor *redact.Redactor
	// timer replaces time.After between the tries of a request. It may be nil.
	timer func(time.Duration) <-chan time.Time
}

func (h Host) after(d time.Duration) <-chan time.Time {
	if h.timer != nil {
		return h.timer(d)
	}
	return time.After(d)
}

// New returns the agent that cfg names.
func (h Host) New(cfg config.Agent) (Agent, error) {
	if err := checkModel(cfg.Model); err != nil {
		return nil, err
	}
	switch strings.ToLower(cfg.Mode) {
	case "api":
		return apiAgent{host: h, model: cfg.Model}, nil
	case "", "cli":
	default:
		return nil, fmt.Errorf(`agent_mode is %q: use "cli" or "api"`, cfg.Mode)
	}
	command := strings.TrimSpace(cfg.Command)
	if command == "" || strings.EqualFold(command, "auto") {
		return autoAgent{host: h, model: cfg.Model, logins: &sync.Map{}}, nil
	}
	if command == apiName {
		return apiAgent{host: h, model: cfg.Model}, nil
	}
	if a, ok := adapterNamed(command); ok {
		return cliAgent{host: h, adapter: a, model: cfg.Model}, nil
	}
	return newShellAgent(h, command, cfg.Model), nil
}

// modelName matches nothing that a CLI could take for a flag or for several arguments.
var modelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@+=,\[\]-]{0,199}$`)

func checkModel(model string) error {
	if model == "" || modelName.MatchString(model) {
		return nil
	}
	return &StartError{fmt.Sprintf("%.80q is not a model name: give the name alone, such as claude-sonnet-5-5", model)}
}
