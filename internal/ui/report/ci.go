package report

import (
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const hiddenStatuses = "- CI seems to report through commit statuses, which **the App may not read**, so Ralph cannot see or mend a failure there. " +
	"Its operator can add the permission **Commit statuses: read** in the App's settings."

// redCauses completes "It is red, and ...".
var redCauses = map[record.RedCause]string{
	record.NoChangeHelps: "the agent says that no change to the code can help",
	record.GivenUp:       "its story was given up",
	record.RunnerFailed:  "its runner failed, so it has to be run again",
	record.Cancelled:     "its workflow was cancelled, so it has to be run again",
	record.AllowedToFail: "its workflow allows it to fail",
	record.RedOnBase:     "it fails on the base too",
	record.NotRequired:   "the base does not require it, so it gets no story",
	record.OutOfRounds:   "the stories for CI are used up (`review.max_rounds`)",
}

var closures = map[record.Closure]string{
	record.ClosedGreen:    "closed: CI turned green",
	record.ClosedIgnored:  "closed: `ci.ignore` has its check",
	record.ClosedNoChange: "closed: no change can help",
}

// CheckStoryTitle returns the title of a story for failed checks, which is also in its commit's subject.
func CheckStoryTitle(checks []string) string {
	var names []string
	for _, name := range checks {
		names = append(names, `"`+cut.Truncate(escape.OneLine(name), 40)+`"`)
	}
	if len(names) == 1 {
		return "Make the check " + names[0] + " pass"
	}
	return "Make the checks " + cut.Names(names, 2) + " pass"
}

// ChecksHalt returns the message of a run that waits for red checks.
func ChecksHalt(blocking []record.RedCheck, rounds int) string {
	var names []string
	for _, c := range blocking {
		names = append(names, code(c.Name, 100))
	}
	switch list := cut.Names(names, 5); {
	case slices.ContainsFunc(blocking, outOfRounds):
		return fmt.Sprintf("CI still fails after %s (`review.max_rounds`): %s.", count(rounds, "BUG story", "BUG stories"), list)
	case len(names) == 1:
		return "The work is done, but the required check " + list + " is red."
	default:
		return "The work is done, but the required checks " + list + " are red."
	}
}

func outOfRounds(c record.RedCheck) bool { return c.Cause == record.OutOfRounds }

const checksWayOn = "Once CI is green, Ralph marks the pull request ready by itself."

func redCause(c record.RedCheck) string {
	if c.Required {
		return "It is required and red, and " + redCauses[c.Cause] + "."
	}
	return "It is red, and " + redCauses[c.Cause] + "."
}

// checkNeeds returns what a person can do about each check that the run waits for.
func checkNeeds(r *record.Record) (needs []need) {
	for _, c := range r.State.CI.Blocking() {
		one := need{subject: c.Name, cause: redCause(c), question: c.Said, remedy: "Make it pass, or run it again. " + checksWayOn}
		switch c.Cause {
		case record.OutOfRounds:
			one.remedy, one.commands = one.remedy+" Or Ralph can try again:", []string{"retry", "retry YOUR HINT"}
		case record.NoChangeHelps, record.GivenUp:
			one.remedy, one.commands = one.remedy+" If the code does have to change:", []string{"retry YOUR HINT"}
		case record.RedOnBase:
			one.remedy, one.commands = "Mend it on the base, then bring that in:", []string{"update"}
		case record.RunnerFailed, record.Cancelled:
			one.remedy = "Re-run it from the pull request's Checks tab. " + checksWayOn
		default:
		}
		needs = append(needs, one)
	}
	return needs
}

// checksAdvice is the way on for a run that waits for red checks.
func checksAdvice(r *record.Record) string {
	if !r.State.HaltedFor(record.HaltChecks) {
		return ""
	}
	var items []string
	for _, one := range checkNeeds(r) {
		items = append(items, one.markdown())
	}
	return fit(items, "\n\n", 6000)
}

// ciNotes returns a list item for each thing about CI that a person should know, and that does not halt the run.
func ciNotes(r *record.Record) (items []string) {
	if !r.WorkIsDone() {
		return nil
	}
	for _, c := range r.State.CI.Red {
		if !c.Blocks() {
			items = append(items, fmt.Sprintf("- The check %s is **red**, and %s%s.", code(c.Name, 100), redCauses[c.Cause], aside(strings.TrimSuffix(c.Said, "."))))
		}
	}
	if r.State.CI.StatusesHidden {
		items = append(items, hiddenStatuses)
	}
	return items
}

// closedWork returns the list item for a closed story's commit, if it has one.
func closedWork(r *record.Record, links Links, s prd.Story) []string {
	state := r.Story(s.ID)
	if state.Closed == "" || state.Result == nil || state.Result.Commit == "" {
		return nil
	}
	return []string{fmt.Sprintf("- %s was %s. Its work in %s did not pass, and **is still in the branch**.",
		storyName(s), closures[state.Closed], links.commit(state.Result.Commit))}
}
