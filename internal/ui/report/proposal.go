package report

import (
	"fmt"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
)

func hasQuestions(r *record.Record) bool {
	return r.State.Request != nil && r.State.Request.Proposal != nil && r.State.Request.Proposal.PRD == ""
}

// proposal shows what a planner asks or proposes, with every word that a session would get.
func proposal(r *record.Record, links Links) string {
	if !r.State.HaltedFor(record.HaltProposal) || r.State.Request == nil || r.State.Request.Proposal == nil {
		return ""
	}
	p := r.State.Request.Proposal
	if p.PRD == "" {
		return paragraphs(numbered(p.Questions), "Answer in a comment, or with `/ralph plan` followed by your answers.")
	}
	stories, _ := prd.Unmarshal([]byte(p.PRD)) // Ralph wrote it
	items := []string{text(stories.Description, MaxProposal)}
	for i, s := range stories.Stories {
		items = append(items, proposedStory(i+1, s))
	}
	var assumed []string
	for _, a := range p.Assumptions {
		assumed = append(assumed, "- "+text(a, 600))
	}
	return paragraphs(fit(items, "\n\n", 40000), section("#### What the planner assumed", fit(assumed, "\n", 5000)),
		links.command("approve")+" builds exactly these stories. "+links.command("plan")+" followed by what to change gets a new proposal.")
}

func proposedStory(n int, s prd.Story) string {
	head := fmt.Sprintf("%d. %s %s", n, storyID(s.ID), text(s.Title, MaxProposal))
	var facts, criteria []string
	if s.Type != "" {
		facts = append(facts, string(s.Type))
	}
	if len(s.DependsOn) > 0 {
		facts = append(facts, "after "+text(strings.Join(s.DependsOn, ", "), MaxProposal))
	}
	if len(facts) > 0 {
		head += " (" + strings.Join(facts, "; ") + ")"
	}
	for _, c := range s.Criteria {
		criteria = append(criteria, "- "+text(c, MaxProposal))
	}
	labelled := func(label, words string) string {
		if words == "" {
			return ""
		}
		return label + ": " + text(words, MaxProposal)
	}
	item := paragraphs(head, text(s.Description, MaxProposal), strings.Join(criteria, "\n"),
		labelled("Notes", s.Notes), labelled("Files", strings.Join(s.Files, ", ")), labelled("Commit", s.CommitMessage))
	return strings.ReplaceAll(item, "\n", "\n"+strings.Repeat(" ", len(fmt.Sprint(n))+2))
}
