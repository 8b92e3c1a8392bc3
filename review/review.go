// Package review asks fresh, read-only sessions to judge a story's change, and checks the evidence that they give.
// It changes nothing.
package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"ralph/internal/agent"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// tries is how often a reviewer may crash or be unreadable.
const tries = 3

// Request is one change to judge.
type Request struct {
	Story prd.Story
	// Original is the story that a BUG story counts against.
	Original *prd.Story
	Patch    string
	Changes  []git.Change
	// Tree holds the files after the change.
	Tree  fs.FS
	Gates []record.Gate
	Proof record.Proof
	Notes []record.Note
	// Type, Tests, Unrun and Unmeasured are as in a record.Result. Passing are all the tests that passed.
	Type       prd.Type
	Tests      []record.Test
	Unrun      []record.Hunk
	Unmeasured []string
	Passing    []results.Test
	// TestsSuffice is set when the story needs no evidence outside its tests.
	TestsSuffice bool
	// Project is the PRD's description, and Conventions are the repository's AGENTS.md files.
	Project, Conventions string
	// Images are the absolute paths of the screenshots that gates saved.
	Images []string
	Guards config.Guards
	Hint   string
	// Dispute is set in a request to Decide.
	Dispute *Dispute
	// Session is complete but for its Role and Prompt. The change is uncommitted in its checkout, on top of Base.
	Session agent.Session
}

// Verdict is what the reviewers said, once their evidence has been checked.
type Verdict struct {
	Review record.Review
	// Anchored is set when a verified criterion's evidence lies in a file, other than a test, that the story changed.
	Anchored bool
	// JudgesCriteria is false when only CodeRabbit reviewed.
	JudgesCriteria bool
	// Unseen are the files whose diff was too large for the prompt, less lock files and generated ones.
	Unseen []string
	Spend  record.Spend
}

// UnreadableError means that a reviewer gave no usable verdict in three tries. It is neither a pass nor a fail.
type UnreadableError struct{ Reason string }

func (e *UnreadableError) Error() string { return "the review could not be read: " + e.Reason }

// RestoreError means that the reviewers had finished, but the files could not be restored afterwards, as on a full disk.
// Its Verdict holds for the request's change, and for nothing that the checkout now has.
type RestoreError struct {
	Verdict Verdict
	Err     error
}

func (e *RestoreError) Error() string { return e.Err.Error() }
func (e *RestoreError) Unwrap() error { return e.Err }

// reviewer gives one opinion. When it has none, its error is an *UnreadableError.
type reviewer interface {
	Name() string
	Check(ctx context.Context, site proc.Site) error
	judgesCriteria() bool
	review(ctx context.Context, q question) (opinion, record.Spend, error)
}

// question is a request, and why it is being put again, if it is.
type question struct {
	Request
	// Unreadable is what was wrong with the last answer.
	Unreadable string
	// Unanchored is set when the last answer passed with no evidence in the change.
	Unanchored bool
}

// opinion is one reviewer's answer, before its evidence is checked.
type opinion struct {
	// claims are by the index of their criterion, from 0.
	claims   map[int]claim
	findings []record.Finding
}

// claim is what a reviewer says of one criterion.
type claim struct {
	standing record.Standing
	evidence string
}

// Panel is the reviewers who must all pass a story. It is safe for concurrent use.
type Panel struct{ reviewers []reviewer }

// New returns a panel of those reviewers.
func New(host agent.Host, reviewers []config.Agent) (*Panel, error) {
	if len(reviewers) == 0 {
		return nil, errors.New("there is no reviewer: set review.agent_command, or set review.enabled to false")
	}
	p := &Panel{}
	for _, cfg := range reviewers {
		if strings.EqualFold(strings.TrimSpace(cfg.Command), config.CodeRabbit) {
			p.reviewers = append(p.reviewers, newCodeRabbit(host))
			continue
		}
		a, err := host.New(cfg)
		if err != nil {
			return nil, fmt.Errorf("setting up the reviewer: %w", err)
		}
		p.reviewers = append(p.reviewers, model{a})
	}
	return p, nil
}

// Check confirms that every reviewer can run. It spends nothing.
func (p *Panel) Check(ctx context.Context, site proc.Site) error {
	for _, r := range p.reviewers {
		if err := r.Check(ctx, site); err != nil {
			return fmt.Errorf("checking the reviewer: %w", err)
		}
	}
	return nil
}

// Judge asks every reviewer, and calls restore after each session to throw away what it did to the files.
// It returns an *UnreadableError, an agent's *LimitError, *AccountError or *StartError, the error of ctx or restore,
// or agent.ErrOutOfBudget when the sessions have together used the request's budget.
// Verdict.Spend is valid with an error too.
func (p *Panel) Judge(ctx context.Context, req Request, restore func() error) (Verdict, error) {
	h := &reviewSession{Request: req, restore: restore, tally: newTally(req)}
	for _, r := range p.reviewers {
		o, err := h.ask(ctx, r, question{}, tries)
		if err != nil {
			return Verdict{Spend: h.spend}, err
		}
		h.tally.add(o, r.judgesCriteria())
	}

	judge := slices.IndexFunc(p.reviewers, reviewer.judgesCriteria)
	if v := h.tally.verdict(); judge >= 0 && v.Review.Passed && !v.Anchored && req.Proof != record.Proven && !req.TestsSuffice && h.tally.couldAnchor() {
		o, err := h.ask(ctx, p.reviewers[judge], question{Unanchored: true}, 1)
		if err == nil {
			h.tally.add(o, true)
		} else if _, unreadable := errors.AsType[*UnreadableError](err); !unreadable {
			return Verdict{Spend: h.spend}, err
		}
	}
	v := h.tally.verdict()
	if v.JudgesCriteria, v.Spend = judge >= 0, h.spend; v.JudgesCriteria {
		v.Unseen = unseen(req)
	}
	if h.unrestored != nil {
		return Verdict{Spend: h.spend}, &RestoreError{v, h.unrestored}
	}
	return v, nil
}

// reviewSession is the state of one call to Judge.
type reviewSession struct {
	Request
	restore func() error
	tally   *tally
	spend   record.Spend
	// unrestored is the error of a restore, after which no session may start.
	unrestored error
}

func (h *reviewSession) ask(ctx context.Context, r reviewer, q question, tries int) (opinion, error) {
	for range tries {
		if err := cmp.Or(h.unrestored, ctx.Err()); err != nil {
			return opinion{}, err
		}
		session, err := h.Session.After(h.spend.USD)
		if err != nil {
			return opinion{}, err
		}
		q.Request = h.Request
		q.Session = session
		o, spend, err := r.review(ctx, q)
		h.spend.Add(spend)
		unreadable, again := errors.AsType[*UnreadableError](err)
		if again {
			q.Unreadable, err = cut.Truncate(h.Session.Site.Redactor.String(unreadable.Reason), maxDetail), nil
		}
		if restoreErr := h.restore(); restoreErr != nil {
			h.unrestored = fmt.Errorf("restoring the files after a review: %w", restoreErr)
		}
		if err != nil || again && h.unrestored != nil {
			return o, errors.Join(err, h.unrestored)
		}
		if !again {
			return o, nil
		}
	}
	return opinion{}, &UnreadableError{Reason: r.Name() + ": " + q.Unreadable}
}

// Defects returns the criteria of the BUG story for a failed review: its unmet criteria and blocking findings.
func Defects(r record.Review) []string { return r.Defects() }
