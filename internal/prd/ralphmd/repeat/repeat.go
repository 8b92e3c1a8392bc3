// Package repeat runs a RALPH.md package in a user's directory, round after round. It gates and commits nothing.
package repeat

import (
	"context"
	"fmt"

	"ralph/internal/agent"
	"ralph/internal/git/userdir"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/record"
)

// maxIdleRounds is how many rounds in a row may change nothing.
const maxIdleRounds = 2

// Loop is a package, and what it runs with.
type Loop struct {
	Package *ralphmd.Package
	// Dir is the package's absolute path.
	Dir   string
	Args  map[string]string
	Agent agent.Agent
	// Session has everything but the role, the round and the prompt. Its budget is for all rounds together.
	Session   agent.Session
	Tree      userdir.Tree
	MaxRounds int
	// Started and Ended are told of each round.
	Started func(round int)
	Ended   func(Round)
}

// Round is what one session did.
type Round struct {
	Number  int
	Message string
	// Failure is empty unless the session failed or gave up.
	Failure string
	Changed bool
}

// Outcome is how far a loop got.
type Outcome struct {
	Rounds int
	Spend  record.Spend
	// Reason says which of its limits ended the loop; it is empty after an error.
	Reason string
}

// Run repeats the package until it is complete, idle or at a limit. It is an error if the agent is blocked, or if
// the last round failed. The outcome is valid with an error too.
func (l Loop) Run(ctx context.Context) (Outcome, error) {
	var o Outcome
	watcher := &userdir.Watcher{Tree: l.Tree}
	for idle := 0; ; {
		round, err := l.round(ctx, watcher, &o)
		if err != nil {
			return o, err
		}
		promise := agent.ReadPromise(round.Message)
		if promise.Failed && round.Failure == "" {
			round.Failure = "the agent gave up: " + promise.Text
		}
		l.Ended(round)
		if idle++; round.Changed {
			idle = 0
		}
		switch {
		case promise.Blocked:
			return o, fmt.Errorf("the agent is blocked: %s", promise.Text)
		case promise.Complete && round.Failure == "":
			o.Reason = "the agent says that the work is complete"
		case o.Spend.USD >= l.Session.BudgetUSD:
			o.Reason = fmt.Sprintf("the budget of $%.2f is spent", l.Session.BudgetUSD)
		case idle >= maxIdleRounds:
			o.Reason = "two rounds in a row changed nothing"
		case o.Rounds >= l.MaxRounds:
			o.Reason = "the limit on rounds is reached"
		default:
			continue
		}
		if round.Failure != "" {
			return o, fmt.Errorf("the last round failed: %s", round.Failure)
		}
		return o, nil
	}
}

func (l Loop) round(ctx context.Context, watcher *userdir.Watcher, o *Outcome) (round Round, err error) {
	round.Number = o.Rounds + 1
	l.Started(round.Number)
	s := l.Session
	s.Role, s.StoryID, s.Attempt = agent.Loop, fmt.Sprintf("ROUND-%03d", round.Number), 1
	s.BudgetUSD -= o.Spend.USD
	if s.Prompt, err = l.Package.Render(ctx, s.Site, l.Dir, l.Args); err != nil {
		return round, err
	}
	// What the package's commands leave behind is not the round's work.
	before, err := watcher.Fingerprint(ctx)
	if err != nil {
		return round, err
	}
	result, err := l.Agent.Run(ctx, s)
	o.Rounds++
	o.Spend.Add(result.Spend)
	if err != nil {
		return round, err
	}
	after, err := watcher.Fingerprint(ctx)
	round.Message, round.Failure, round.Changed = result.Message, result.Failure, after != before
	return round, err
}
