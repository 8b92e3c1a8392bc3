package report

import (
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// StatusMarker opens the status comment.
const StatusMarker = "<!-- ralph:status -->"

// MaxProposal is the most bytes of PRD that the status comment can show for approval.
const MaxProposal = 30000

// Live is what is being done now. Story is empty for a step of the whole run.
type Live struct {
	Story   string
	Attempt int
	Step    event.Step
}

// Status returns the status comment.
func Status(r *record.Record, links Links, live []Live) string {
	head := paragraphs(StatusMarker+"\n### "+heading(r), unchecked(r), Halt(r, links), proposal(r, links))
	tail := paragraphs(section("#### CI", fit(ciNotes(r), "\n", 3000)), section("#### Left out", fit(notBuilt(r), "\n", 4000)), warnings(r), footer(r, links))
	room := Limit - len(head) - len(tail) - 100
	var needs []string
	for _, s := range r.PRD.Stories {
		needs = append(needs, needsPerson(r, links, s, 3000)...)
	}
	asks := fit(needs, "\n", room/2)
	return paragraphs(head, fit(checklist(r, links, live), "\n", room-len(asks)), section("#### Needs you", asks), tail)
}

func section(heading, body string) string {
	if body == "" {
		return ""
	}
	return heading + "\n\n" + body
}

func heading(r *record.Record) string {
	switch phase := r.Phase(); {
	case phase == record.Done:
		return "Ralph has finished"
	case phase == record.Parked && !r.State.Halt.NeedsPerson():
		return "Ralph is waiting"
	case phase == record.Running && r.State.Request != nil && r.State.Request.Planning != nil:
		return "Ralph is planning"
	case phase == record.Running:
		return "Ralph is working"
	case r.State.HaltedFor(record.HaltProposal) && hasQuestions(r):
		return "Ralph has questions"
	case r.State.HaltedFor(record.HaltProposal):
		return "Ralph has a plan"
	case slices.Contains([]record.HaltReason{record.HaltStopped, record.HaltUnlabelled, record.HaltClosed, record.HaltMerged}, r.State.Halt.Reason):
		return "Ralph has stopped"
	default:
		return "Ralph is blocked"
	}
}

// Halt says why the run does not go on and what to do about it; "" when it is not halted.
func Halt(r *record.Record, links Links) string {
	h := r.State.Halt
	if h == nil {
		return ""
	}
	message := text(h.Message, 1500)
	if h.By != "" {
		message += " (By " + text(h.By, 100) + ".)"
	}
	var shown, example string
	if h.Output != "" {
		shown = output(h.Output, 6000)
	}
	if h.Reason == record.HaltInvalidPRD {
		example = folded("A valid example", "```json\n"+strings.TrimSpace(prd.Example)+"\n```")
	}
	return paragraphs(message, shown, example, savedWork(r, links), checksAdvice(r), wayOn(h, links))
}

func wayOn(h *record.Halt, links Links) string {
	retry := links.command("retry")
	switch {
	case !h.Until.IsZero() && links.Repo == "":
		return fmt.Sprintf("Run %s again after %s.", retry, h.Until.UTC().Format("2006-01-02 15:04 MST"))
	case !h.Until.IsZero() && (h.Provider != "" || h.Reason == record.HaltDisk):
		return fmt.Sprintf("The run resumes by itself once that is over. Ralph tries again from %s on; %s tries at once.",
			h.Until.UTC().Format("2006-01-02 15:04 MST"), retry)
	case !h.Until.IsZero():
		return fmt.Sprintf("The run resumes by itself at %s.", h.Until.UTC().Format("2006-01-02 15:04 MST"))
	}
	switch h.Reason {
	case record.HaltMerged, record.HaltUnlabelled, record.HaltEdited, record.HaltProposal, record.HaltChecks:
		return ""
	case record.HaltUnconfirmed:
		return fmt.Sprintf("If the work is right, %s passes it.", links.command("accept"))
	case record.HaltRedGates:
		if links.Repo == "" {
			retry = links.command("run --allow-red")
		}
		return fmt.Sprintf("Make them green, or use %s to go on regardless.", retry)
	case record.HaltBudget, record.HaltIterations:
		return retry + " goes on with a fresh budget."
	case record.HaltBlocked:
		return retry + " gives blocked stories fresh attempts, and takes a hint or an answer." + skipOffer(links)
	default:
		return "When you are ready, " + retry + " goes on from here."
	}
}

func skipOffer(links Links) string {
	if links.Repo == "" {
		return ""
	}
	return " " + links.command("skip ID") + " gives one up."
}

func numbered(items []string) string {
	var lines []string
	for i, item := range items {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, text(item, 600)))
	}
	return fit(lines, "\n", 10000)
}

func checklist(r *record.Record, links Links, live []Live) []string {
	var lines []string
	for _, s := range r.PRD.Stories {
		box, note := " ", ""
		if s.Status == prd.Done {
			box = "x"
		}
		if standing := Standing(r, s); standing != "to do" && standing != "passed" {
			note = " — " + text(standing, 120)
		}
		if i := slices.IndexFunc(live, func(l Live) bool { return l.Story == s.ID }); i >= 0 && note == "" && box == " " {
			note = fmt.Sprintf(" — in progress, attempt %d", live[i].Attempt)
		}
		if result := r.Story(s.ID).Result; result != nil && result.Commit != "" {
			note += " " + links.commit(result.Commit) + flaky(result.Gates)
		}
		lines = append(lines, fmt.Sprintf("- [%s] %s%s", box, storyName(s), note))
	}
	if len(live) == 1 && live[0].Story == "" {
		lines = append(lines, "\nNow "+live[0].Step.String()+".")
	}
	return lines
}

func flaky(gates []record.Gate) string {
	if i := slices.IndexFunc(gates, func(g record.Gate) bool { return g.Flaky }); i >= 0 {
		return " (flaky gate: " + code(gates[i].Name, 100) + ")"
	}
	return ""
}

// needsPerson returns the list item for a blocked or unconfirmed story, with up to that many bytes of output.
func needsPerson(r *record.Record, links Links, s prd.Story, outputLimit int) []string {
	state := r.Story(s.ID)
	switch {
	case state.Unconfirmed != "" && state.Parent == "":
		return []string{fmt.Sprintf("- %s is **unconfirmed**. %s If the work is right: %s",
			storyName(s), text(state.Unconfirmed, 300), links.command("accept "+s.ID))}
	case s.Status != prd.Blocked:
		return nil
	case state.Block == nil:
		return []string{fmt.Sprintf("- %s is marked as **blocked** in the PRD. %s", storyName(s), text(s.BlockedReason, 500))}
	}
	b := state.Block
	parts := []string{fmt.Sprintf("%s is **blocked**. %s", storyName(s), text(b.Reason, 600))}
	if b.Question != "" {
		parts = append(parts, "> "+text(b.Question, 2000))
	}
	if b.Output != "" && outputLimit > 0 {
		parts = append(parts, output(b.Output, outputLimit))
	}
	if len(b.Allow) > 0 {
		parts = append(parts, AllowLead(state)+" "+links.command("retry"+allowFlags(b.Allow)))
	}
	if b.Patch != "" {
		parts = append(parts, "Its uncommitted work is saved as "+links.recorded(escape.Code(b.Patch), b.Patch)+".")
	} else if saved := state.SavedWork(); saved != nil && saved.Disk != nil {
		parts = append(parts, onDisk("Its uncommitted work", saved.Disk))
	}
	return []string{"- " + strings.ReplaceAll(paragraphs(parts...), "\n", "\n  ")}
}

// AllowLead returns the words before the command that opens the files of a blocked story.
func AllowLead(state *record.Story) string {
	if state.Held != nil {
		return "To allow that, and have the saved work checked with no new session:"
	}
	return "If the story has to change those files:"
}

func allowFlags(paths []string) string {
	var flags strings.Builder
	for _, path := range paths[:min(len(paths), 30)] {
		if strings.ContainsFunc(path, func(r rune) bool { return strings.ContainsRune(" \t\"$`\\;&|<>()*?![]{}#~", r) }) {
			path = "'" + path + "'"
		}
		flags.WriteString(" --allow " + cut.Truncate(path, 300))
	}
	return flags.String()
}

func warnings(r *record.Record) string {
	var lines []string
	for _, w := range r.State.Warnings {
		lines = append(lines, "- "+text(w, 400))
	}
	if len(lines) == 0 {
		return ""
	}
	return folded(count(len(lines), "warning", "warnings"), fit(lines, "\n", 4000))
}

func footer(r *record.Record, links Links) string {
	var facts, places []string
	if len(r.PRD.Stories) > 0 {
		facts = append(facts, Headline(r)+".")
	}
	if r.State.Spend.Estimated > 0 {
		facts = append(facts, "The cost is an estimate: a reply broke off, or a model has no price in `RALPH_PRICES` and counts at the dearest rate.")
	}
	if r.State.Spend.Unpriced > 0 {
		facts = append(facts, "Where an agent reports no cost, the budget cannot count it, and only `max_iterations` applies.")
	}
	if links.RecordFellBack {
		facts = append(facts, "GitHub refused the usual ref for the run's record, so Ralph keeps it on a branch. Do not merge or delete that.")
	}
	if request := r.State.Request; request != nil && request.PullRequest != 0 {
		places = append(places, fmt.Sprintf("Pull request #%d", request.PullRequest))
	}
	if links.Record != "" {
		places = append(places, links.link("Record", "tree/"+links.Record)+" "+escape.Code(links.RecordRef))
	}
	if earlier := earlierRuns(r, links); earlier != "" {
		places = append(places, earlier)
	}
	if links.Dashboard != "" {
		places = append(places, "[Dashboard]("+links.Dashboard+")")
	}
	return paragraphs(strings.Join(facts, " "), strings.Join(append(places, "`/ralph help`"), " · "))
}
