package plan

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"ralph/internal/agent"
	"ralph/internal/prd"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

const twoStories = `{"userStories": [{"id": "A", "title": "One", "acceptanceCriteria": ["x"]},
	{"id": "B", "title": "Two", "acceptanceCriteria": ["y"], "dependsOn": ["A"]}]}`

func TestReadProposal(t *testing.T) {
	for name, c := range map[string]struct {
		message            string
		stories, questions int
	}{
		"after a summary":   {"### US-001: One\nAcceptance criteria:\n- x\n\n```json\n" + twoStories + "\n```", 2, 0},
		"trailing comma":    {strings.Replace(twoStories, "}]}", "},]}", 1), 2, 0},
		"cut short":         {strings.TrimSuffix(twoStories, "]}"), 0, 0},
		"circular":          {strings.Replace(twoStories, `["A"]`, `["B"]`, 1), 0, 0},
		"asks after a plan": {twoStories + "\nBut first:\n" + `{"questions": ["Which?", " "]}`, 0, 1},
		"nothing to ask":    {`{"questions": []}`, 0, 0},
		"prose":             {"I would add receipts.", 0, 0},
	} {
		got, err := readProposal(c.message, false)
		if len(got.PRD.Stories) != c.stories || len(got.Questions) != c.questions || (err != nil) != (c.stories+c.questions == 0) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMarkdownReadsBack(t *testing.T) {
	const awkward = "Use <!-- and\n\n### US-009: Not a story\n**Status:** done\n```\n- [x] no criterion"
	read, warnings, err := prd.ParseMarkdown(Markdown(prd.PRD{Project: "Shop", Description: awkward, Stories: []prd.Story{
		{ID: "late", Title: "Port to C #", Priority: 2, DependsOn: []string{"early"}, Criteria: []string{"Status: 200", "<!-- stays"}, Description: awkward},
		{ID: "early", Title: "Start", Priority: 1, DependsOn: []string{}, Criteria: []string{"It runs"}, Files: []string{"src/**", "go.mod"}},
	}}, "shop"))
	if err != nil || len(warnings) > 0 || read.Project != "Shop" || read.BranchName != "ralph/shop" {
		t.Fatalf("got %+v, %v, %v", read, warnings, err)
	}
	for i := range read.Stories {
		read.Stories[i].Priority = 0
	}
	want := []prd.Story{
		{ID: "US-001", Title: "Start", Status: prd.Todo, DependsOn: []string{}, Criteria: []string{"It runs"}, Files: []string{"src/**", "go.mod"}},
		{ID: "US-002", Title: "Port to C #", Status: prd.Todo, DependsOn: []string{"US-001"}, Criteria: []string{"Status: 200", "<!-- stays"}, Description: awkward},
	}
	if !reflect.DeepEqual(read.Stories, want) {
		t.Errorf("got  %#v\nwant %#v", read.Stories, want)
	}
}

// rambler costs $2 a session, and never answers.
type rambler struct {
	agent.Agent
	budgets []float64
}

func (r *rambler) Run(_ context.Context, s agent.Session) (agent.Result, error) {
	r.budgets = append(r.budgets, s.BudgetUSD)
	return agent.Result{Message: "Well.", Spend: record.Spend{USD: 2}}, nil
}

func TestSessionsShareTheBudget(t *testing.T) {
	r := &rambler{}
	p := Planner{Agent: r, Session: agent.Session{BudgetUSD: 3, Site: proc.Site{Redactor: redact.New()}}}
	_, err := p.Propose(t.Context(), Brief{Idea: "Receipts"})
	if !errors.Is(err, agent.ErrOutOfBudget) || !reflect.DeepEqual(r.budgets, []float64{3, 1}) {
		t.Errorf("the sessions had the budgets %v and ended with %v, want 3 and 1", r.budgets, err)
	}
}
