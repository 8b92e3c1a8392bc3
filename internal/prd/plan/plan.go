// Package plan has a read-only session turn an idea into stories, or find what stories leave open.
package plan

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"ralph/internal/agent"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

const (
	tries        = 3
	maxQuestions = 10
	maxQuestion  = 1000
	// maxStarts bounds how many opening braces of a message are tried as the start of its answer.
	maxStarts = 200
)

//go:embed prompts/*.md
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{"fenced": escape.Fence}).ParseFS(promptFiles, "prompts/*.md"))

// UnreadableError means that no session gave an answer that could be used.
type UnreadableError struct{ Reason string }

func (e *UnreadableError) Error() string {
	return "the planning session gave no usable answer: " + e.Reason
}

// Planner runs planning sessions.
type Planner struct {
	Agent agent.Agent
	// Session has everything but the role, the attempt and the prompt. Its budget is for all sessions together.
	Session agent.Session
	// Spend is what its sessions have cost so far.
	Spend record.Spend
	// Before, if set, can keep a session from starting. After, if set, is told what each has cost.
	Before func(context.Context) error
	After  func(context.Context, record.Spend) error
}

// Brief is what a person wants.
type Brief struct {
	Idea string
	// Earlier is the last round's questions or proposal, and Answers all that the person has added.
	Earlier string
	Answers []string
	// NoQuestions asks for stories, whatever is unclear.
	NoQuestions bool
	// Unattended says that the stories will be built with no person having seen them.
	Unattended bool
	// Discussion is what writers have said on the issue, and what is attached to it.
	Discussion string
}

// Proposal is either questions or a PRD.
type Proposal struct {
	Questions []string
	PRD       prd.PRD
	// Assumptions are what the planner took for granted in the PRD.
	Assumptions []string
}

// Propose returns the questions that an idea raises or, when none matters, its stories.
func (p *Planner) Propose(ctx context.Context, brief Brief) (proposal Proposal, err error) {
	err = p.ask(ctx, "propose.md", brief, func(message string) error {
		if proposal, err = readProposal(message, brief.NoQuestions); len(proposal.PRD.Stories) > 0 {
			proposal.Assumptions = readAssumptions(message)
		}
		return err
	})
	return proposal, err
}

func readProposal(message string, noQuestions bool) (Proposal, error) {
	var answer struct {
		Questions []string          `json:"questions"`
		Stories   []json.RawMessage `json:"userStories"`
	}
	object := lastObject(message)
	_ = json.Unmarshal(object, &answer) // any other shape is read, or refused, below
	switch questions := tidy(answer.Questions); {
	case len(questions) > 0 && !noQuestions:
		return Proposal{Questions: questions}, nil
	case len(answer.Stories) > 0:
		stories, _, err := prd.Parse(object)
		if err != nil {
			return Proposal{}, err
		}
		return checkProposal(stories)
	case len(questions) > 0:
		return Proposal{}, errors.New("the answer is more questions, and none can be answered: propose stories")
	}
	// The last object may be one story of a PRD that is broken, so only the whole message will do.
	issue, err := prd.FromIssue("", message)
	if err != nil || issue.Kind != prd.KindStories {
		return Proposal{}, errors.Join(errors.New("the message does not end with a JSON object of stories or questions"), err)
	}
	return checkProposal(issue.PRD)
}

func readAssumptions(message string) []string {
	var answer struct {
		Assumptions []string `json:"assumptions"`
	}
	_ = json.Unmarshal(lastObject(message), &answer) // any other shape has none
	return tidy(answer.Assumptions)
}

// tidy returns the first few questions, each as one line.
func tidy(questions []string) []string {
	var kept []string
	for _, q := range questions {
		if q = escape.OneLine(cut.Truncate(q, maxQuestion)); q != "" && len(kept) < maxQuestions {
			kept = append(kept, q)
		}
	}
	return kept
}

func checkProposal(p prd.PRD) (Proposal, error) {
	// A model proposes work; it does not decide where that goes, what has passed, or who does it.
	p.BaseBranch = ""
	for i := range p.Stories {
		s := &p.Stories[i]
		s.Status, s.BlockedReason, s.Model = prd.Todo, "", ""
		if len(s.Criteria) == 0 {
			return Proposal{}, fmt.Errorf("%s has no acceptance criteria", s.ID)
		}
	}
	if size := len(prd.Marshal(p)); size > report.MaxProposal {
		return Proposal{}, fmt.Errorf("the PRD takes %d bytes, and a person can be shown %d: propose the first part only", size, report.MaxProposal)
	}
	return Proposal{PRD: p}, nil
}

// Check has a fresh session read each story that is still to do, and returns what it would have to ask.
func (p *Planner) Check(ctx context.Context, stories prd.PRD) ([]report.Doubt, error) {
	var doubts []report.Doubt
	for _, story := range stories.Stories {
		if story.Status != prd.Todo {
			continue
		}
		var answer struct {
			Questions *[]string `json:"questions"`
		}
		p.Session.StoryID = story.ID
		err := p.ask(ctx, "check.md", struct {
			PRD   prd.PRD
			Story prd.Story
		}{stories, story}, func(message string) error {
			if json.Unmarshal(lastObject(message), &answer) != nil || answer.Questions == nil {
				return errors.New(`the message does not end with a JSON object that has a list of "questions"`)
			}
			return nil
		})
		if errors.Is(err, agent.ErrOutOfBudget) {
			// What the earlier sessions found is paid for, and is kept.
			return append(doubts, report.Doubt{Story: story.ID, Questions: []string{"The budget ran out, so this and later stories were not read."}}), nil
		}
		if err != nil {
			return doubts, err
		}
		if questions := tidy(*answer.Questions); len(questions) > 0 {
			doubts = append(doubts, report.Doubt{Story: story.ID, Questions: questions})
		}
	}
	return doubts, nil
}

func (p *Planner) outOfBudget() error {
	return fmt.Errorf("%w: planning had $%.2f (budget.usd)", agent.ErrOutOfBudget, p.Session.BudgetUSD)
}

// ask runs sessions until read accepts one's final message.
func (p *Planner) ask(ctx context.Context, name string, data any, read func(message string) error) error {
	var prompt strings.Builder
	if err := prompts.ExecuteTemplate(&prompt, name, data); err != nil {
		return fmt.Errorf("writing the prompt: %w", err)
	}
	var problem string
	for try := 1; try <= tries; try++ {
		s, err := p.Session.After(p.Spend.USD)
		if err != nil {
			return p.outOfBudget()
		}
		s.Role, s.Attempt, s.Prompt = agent.Plan, try, prompt.String()
		if problem != "" {
			s.Prompt += "\nAn earlier answer could not be used:\n\n" + escape.Fence(problem) + "\n"
		}
		s.Prompt = s.Site.Redactor.String(s.Prompt)
		result, err := p.run(ctx, s)
		if err != nil {
			return err
		}
		if result.OutOfBudget {
			return p.outOfBudget()
		}
		if problem = result.Failure; problem == "" {
			if err = read(result.Message); err == nil {
				return nil
			}
			problem = err.Error()
		}
	}
	return &UnreadableError{Reason: problem}
}

func (p *Planner) run(ctx context.Context, s agent.Session) (agent.Result, error) {
	if p.Before != nil {
		if err := p.Before(ctx); err != nil {
			return agent.Result{}, err
		}
	}
	result, err := p.Agent.Run(ctx, s)
	p.Spend.Add(result.Spend)
	if p.After != nil {
		err = errors.Join(err, p.After(ctx, result.Spend))
	}
	return result, err
}

var objectStart = regexp.MustCompile(`\{\s*"`)

// lastObject returns the JSON object that reaches furthest into a message, or nil.
func lastObject(message string) (object json.RawMessage) {
	end := 0
	for _, start := range objectStart.FindAllStringIndex(message, maxStarts) {
		var candidate json.RawMessage
		if start[0] >= end && json.NewDecoder(strings.NewReader(message[start[0]:])).Decode(&candidate) == nil {
			object, end = candidate, start[0]+len(candidate)
		}
	}
	return object
}
