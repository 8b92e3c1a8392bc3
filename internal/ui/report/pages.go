package report

import (
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
)

// Need is one thing that a person has to decide, in plain text.
type Need struct {
	// Story and Check are both empty for the run as a whole.
	Story    string `json:"story,omitempty"`
	Check    string `json:"check,omitempty"`
	Cause    string `json:"cause"`
	Question string `json:"question,omitempty"`
	// Output is what a command or a guard said of a story.
	Output string `json:"output,omitempty"`
	// Remedy is what to do apart from the actions, or before them.
	Remedy  string   `json:"remedy,omitempty"`
	Actions []Action `json:"actions,omitempty"`
}

// Action is a command that would meet a need.
type Action struct {
	Verb string `json:"verb"`
	// Text follows the verb, unless the person is to write that: then Asks names it, as in "Your answer".
	Text string `json:"text,omitempty"`
	Asks string `json:"asks,omitempty"`
}

// AsksAnswer is what an action asks for when the agent has a question.
const AsksAnswer = "Your answer"

// asks has the placeholders in a notice's commands.
var asks = map[string]string{
	"YOUR ANSWER": AsksAnswer, "YOUR ANSWERS": "Your answers", "YOUR HINT": "Your hint", "WHAT TO CHANGE": "What to change",
}

// Needs returns what the run's notice tells a person, in full.
func Needs(r *record.Record) (needs []Need) {
	if !needsNotice(r) {
		return nil
	}
	for _, one := range needsOf(r) {
		n := Need{Story: one.subject, Cause: one.cause, Question: one.question, Remedy: one.remedy}
		switch b := r.Story(one.subject).Block; {
		case r.State.HaltedFor(record.HaltChecks):
			// The output is the log of them all.
			if n.Story, n.Check = "", one.subject; len(needs) == 0 {
				n.Output = r.State.Halt.Output
			}
		case b != nil:
			n.Output = b.Output
		case one.subject == "" && !r.State.HaltedFor(record.HaltProposal):
			n.Question, n.Output = "", r.State.Halt.Output
		}
		for _, command := range one.commands {
			verb, rest, _ := strings.Cut(command, " ")
			if name := asks[rest]; name != "" && verb != "accept" && verb != "skip" {
				n.Actions = append(n.Actions, Action{Verb: verb, Asks: name})
			} else {
				n.Actions = append(n.Actions, Action{Verb: verb, Text: rest})
			}
		}
		needs = append(needs, n)
	}
	return needs
}

// Evidence returns, by story, markdown with what the description says of its commit and criteria. It leaves out the
// review's findings, and the stories that have no result.
func Evidence(r *record.Record, links Links) map[string]string {
	v, all := newView(r, links), map[string]string{}
	for _, s := range r.PRD.Stories {
		if r.Story(s.ID).Result != nil {
			all[s.ID] = v.evidencePage(s)
		}
	}
	return all
}

func (v view) evidencePage(s prd.Story) string {
	state := v.Story(s.ID)
	facts, opinions := v.findings(s, v.measured(state.Result, state))
	source := "### Not reviewed"
	if review := state.Result.Review; review != nil {
		source, opinions = "### The reviewer said", opinions[:len(opinions)-len(review.Findings)]
	}
	for _, n := range state.Result.Notes {
		facts = append(facts, v.noteEyes("", state.Result.Commit, n).text)
	}
	return paragraphs(section("### Measured", fit(facts, "\n", maxDetails)), section(source, fit(opinions, "\n", maxDetails)))
}
