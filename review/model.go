package review

import (
	"context"
	"path/filepath"
	"slices"

	"ralph/internal/agent"
	"ralph/internal/record"
)

// model is a reviewer that reads the prompt and answers with a verdict.
type model struct{ agent.Agent }

func (model) judgesCriteria() bool { return true }

func (m model) review(ctx context.Context, q question) (opinion, record.Spend, error) {
	prompt, err := q.prompt()
	if err != nil {
		return opinion{}, record.Spend{}, err
	}
	session := q.Session
	session.Role, session.Prompt, session.ReadDirs = agent.Review, prompt, slices.Clone(session.ReadDirs)
	for _, image := range q.Images {
		if dir := filepath.Dir(image); !slices.Contains(session.ReadDirs, dir) {
			session.ReadDirs = append(session.ReadDirs, dir)
		}
	}
	result, err := m.Run(ctx, session)
	if err != nil {
		return opinion{}, result.Spend, err
	}
	if result.OutOfBudget {
		return opinion{}, result.Spend, agent.ErrOutOfBudget
	}
	if result.Failure != "" {
		return opinion{}, result.Spend, &UnreadableError{Reason: "the session failed: " + result.Failure}
	}
	o, err := readVerdict(result.Message, prompt, len(q.Story.Criteria))
	if err != nil {
		return opinion{}, result.Spend, &UnreadableError{Reason: err.Error()}
	}
	return o, result.Spend, nil
}
