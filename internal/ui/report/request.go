package report

import (
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
)

// What became of the words on an issue.

// accountsLead opens the sessions' own accounts.
const accountsLead = "**In the agent's words**, which Ralph has not checked:"

// accounts quotes what the sessions said of the first stories' changes. The commits have the rest.
func accounts(r *record.Record) string {
	const most = 5
	var told []prd.Story
	for _, s := range r.PRD.Stories {
		if result := r.Story(s.ID).Result; result != nil && result.Account != "" && result.Commit != "" && s.Status != prd.Skipped {
			told = append(told, s)
		}
	}
	var quotes []string
	for _, s := range told[:min(len(told), most)] {
		words := text(r.Story(s.ID).Result.Account, max(400, 1000/len(told)))
		if len(told) > 1 {
			words = storyID(s.ID) + " " + words
		}
		quotes = append(quotes, "> "+words)
	}
	if len(told) == 0 {
		return ""
	}
	var rest string
	if len(told) > most {
		rest = fmt.Sprintf("The messages of the other %s have theirs.", count(len(told)-most, "commit", "commits"))
	}
	return paragraphs(accountsLead, strings.Join(quotes, "\n>\n"), rest)
}

// closes returns the lines that close the run's issue, and those that its stories come from. An issue of which a part was
// given up stays open.
func closes(r *record.Record) string {
	request := r.State.Request
	if request == nil {
		return ""
	}
	whole, numbers := map[int]bool{request.Issue: request.Epic == nil || len(request.Epic.Withheld) == 0}, []int{request.Issue}
	for _, s := range r.PRD.Stories {
		if r.Story(s.ID).SkippedBy != "" && r.Story(s.ID).Origin == "" {
			whole[request.Issue] = false
		}
		if request.Epic == nil || request.Epic.Issues[s.ID] == 0 {
			continue
		}
		n := request.Epic.Issues[s.ID]
		if !slices.Contains(numbers, n) {
			whole[n], numbers = true, append(numbers, n)
		}
		whole[n] = whole[n] && s.Status == prd.Done
	}
	var lines []string
	for _, n := range numbers {
		if whole[n] {
			lines = append(lines, fmt.Sprintf("Closes #%d", n))
		} else if n == request.Issue {
			lines = append(lines, fmt.Sprintf("Part of #%d", n))
		}
	}
	return strings.Join(lines, "\n")
}

// notBuilt returns a list item for each thing on the issue that the run does not build or pass on.
func notBuilt(r *record.Record) (items []string) {
	request := r.State.Request
	if request == nil {
		return nil
	}
	switch edit := request.Edit; {
	case edit == nil:
	case edit.ByWriter:
		items = append(items, "- The issue was edited after the run began, and **the edit is not built**. `/ralph retry` adopts it.")
	default:
		items = append(items, "- Someone without write access edited the issue after the run began, and **the edit is not built**. "+
			"To adopt it, check it, then take the `ralph` label off and put it on again.")
	}
	withheld := request.Withheld
	if request.Epic != nil {
		withheld = slices.Concat(request.Epic.Withheld, request.Epic.Notes, withheld)
	}
	for _, sentence := range withheld {
		items = append(items, "- "+text(sentence, 400))
	}
	return items
}

// givenUp returns the list item for a story that a person skipped, if it is one.
func givenUp(r *record.Record, links Links, s prd.Story) []string {
	state := r.Story(s.ID)
	if state.SkippedBy == "" {
		return nil
	}
	left := "Nothing of it is in the branch."
	if state.Result != nil && state.Result.Commit != "" {
		left = "Its work in " + links.commit(state.Result.Commit) + " did not pass, and **is still in the branch**."
	}
	return []string{fmt.Sprintf("- %s was **skipped** by %s. %s", storyName(s), code(state.SkippedBy, 100), left)}
}

// assumptions lists what the planner took for granted in stories that are being built.
func assumptions(r *record.Record) (items []string) {
	if r.State.Request == nil || r.State.Request.Proposal == nil || r.State.Request.Proposal.ApprovedBy == "" {
		return nil
	}
	p := r.State.Request.Proposal
	if p.ApprovedBy == record.AutoApproved {
		items = append(items, "- Ralph planned these stories, and no person approved them (`plan.auto_approve`).")
	}
	for _, a := range p.Assumptions {
		items = append(items, "- The planner assumed: "+text(a, 600))
	}
	return items
}

// earlierRuns returns a link to the last run that a restart gave up, or "".
func earlierRuns(r *record.Record, links Links) string {
	if r.State.Request == nil || len(r.State.Request.Earlier) == 0 {
		return ""
	}
	last := r.State.Request.Earlier[len(r.State.Request.Earlier)-1]
	link := links.link("Earlier run", "tree/"+last.Record)
	if last.PullRequest != 0 {
		link += fmt.Sprintf(" (#%d)", last.PullRequest)
	}
	return link
}
