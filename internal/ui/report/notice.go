package report

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// Notice tells a person that a run needs them.
type Notice struct {
	// Key is the same for as long as the cause is.
	Key string
	// Comment is for the issue. Text says the same in plain text.
	Comment, Text string
}

// need is one thing that a person has to decide, and what they would type.
type need struct {
	subject, cause, question string
	// remedy is Ralph's own words, and comes before the commands.
	remedy   string
	commands []string
}

var login = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,38}$`)

// NoticeOf returns what to tell the person who started a run, and false if the run does not need them.
func NoticeOf(r *record.Record) (Notice, bool) {
	const most = 10
	if !needsNotice(r) {
		return Notice{}, false
	}
	h, needs := r.State.Halt, needsOf(r)
	needs = needs[:min(len(needs), most)]
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %q", r.State.Started.UnixMilli(), h.Reason, causes(r, needs)))
	n := Notice{Key: fmt.Sprintf("%x", sum[:8])}
	var items, lines []string
	for _, one := range needs {
		items, lines = append(items, one.markdown()), append(lines, one.plain())
	}
	lead := "Ralph needs you."
	if requester := r.State.Request.Requester; login.MatchString(requester) {
		lead = "@" + requester + " " + lead
	}
	n.Comment = paragraphs("<!-- ralph:needs "+n.Key+" -->\n"+lead, fit(items, "\n\n", Limit/2), "The status comment has the details.")
	n.Text = strings.Join(lines, "\n")
	return n, true
}

func needsNotice(r *record.Record) bool {
	h := r.State.Halt
	return h != nil && (h.NeedsPerson() || h.Credit) && !h.Follows &&
		!r.State.HaltedFor(record.HaltStopped, record.HaltUnlabelled, record.HaltClosed, record.HaltMerged)
}

// causes returns what tells one cause from another. Figures do not, such as what has been spent.
func causes(r *record.Record, needs []need) (texts []string) {
	for _, one := range needs {
		// What a halt prints, such as a path or a request's id, differs from one try to the next.
		if texts = append(texts, one.subject, digits.ReplaceAllString(one.cause, "")); one.subject != "" || r.State.HaltedFor(record.HaltProposal, record.HaltInvalidPRD) {
			texts = append(texts, one.question)
		}
	}
	if r.State.HaltedFor(record.HaltProposal) {
		texts = append(texts, r.State.Request.Proposal.PRD)
	}
	// A fresh allowance that is used up again is news.
	if r.State.HaltedFor(record.HaltBudget, record.HaltIterations) {
		texts = append(texts, fmt.Sprint(r.State.Spend.Sessions))
	}
	if r.State.HaltedFor(record.HaltChecks) && slices.ContainsFunc(r.State.CI.Red, outOfRounds) {
		texts = append(texts, fmt.Sprint(len(r.PRD.Stories)))
	}
	return texts
}

var digits = regexp.MustCompile(`\d+`)

func needsOf(r *record.Record) (needs []need) {
	h := r.State.Halt
	for _, s := range r.PRD.Stories {
		if one, ok := storyNeed(r, s); ok && r.State.HaltedFor(record.HaltBlocked, record.HaltUnconfirmed) {
			needs = append(needs, one)
		}
	}
	if h.Reason == record.HaltChecks {
		needs = checkNeeds(r)
	}
	whole := need{cause: h.Message, question: cut.Truncate(h.Output, 600), commands: []string{"retry"}}
	switch {
	case len(needs) > 0:
		return needs
	case h.Reason == record.HaltProposal && hasQuestions(r):
		whole.question, whole.commands = strings.Join(r.State.Request.Proposal.Questions, "\n"), []string{"plan YOUR ANSWERS"}
	case h.Reason == record.HaltProposal:
		whole.commands = []string{"approve", "plan WHAT TO CHANGE"}
	case h.Reason == record.HaltRedGates:
		whole.remedy = "A retry goes on even if they are still red. So fix them on the base branch, and then:"
	case h.Reason == record.HaltEdited:
		whole.commands = nil
	}
	return []need{whole}
}

func storyNeed(r *record.Record, s prd.Story) (need, bool) {
	state := r.Story(s.ID)
	one := need{subject: s.ID}
	if len(r.ChecksOf(s.ID)) > 0 && !r.HasDefect(s.ID) {
		one.remedy = "It closes by itself once CI is green. Otherwise:"
	}
	switch b := state.Block; {
	case state.Unconfirmed != "" && state.Parent == "":
		one.cause, one.commands = "It is unconfirmed. "+state.Unconfirmed, []string{"accept " + s.ID, "retry WHAT TO CHANGE"}
	case b == nil:
		one.cause, one.commands = "It is marked as blocked in the PRD. "+s.BlockedReason, []string{"retry"}
		return one, s.Status == prd.Blocked
	case len(b.Allow) > 0:
		one.cause, one.question, one.commands = b.Reason, b.Question, []string{"retry" + allowFlags(b.Allow)}
	case b.Question != "":
		one.cause, one.question, one.commands = b.Reason, b.Question, []string{"retry YOUR ANSWER"}
	default:
		one.cause, one.commands = b.Reason, []string{"retry", "retry YOUR HINT"}
	}
	one.commands = append(one.commands, "skip "+s.ID)
	return one, true
}

func (n need) markdown() string {
	cause := text(n.cause, 1000)
	if n.subject != "" {
		cause = storyID(n.subject) + ": " + cause
	}
	var quoted, commands []string
	for line := range strings.Lines(cut.Truncate(n.question, 4000)) {
		quoted = append(quoted, "> "+text(line, 2000))
	}
	for _, c := range n.commands {
		commands = append(commands, code("/ralph "+c, 4000))
	}
	return paragraphs(cause, strings.Join(quoted, "\n>\n"), n.say(commands))
}

func (n need) plain() string {
	var commands []string
	for _, c := range n.commands {
		commands = append(commands, "`/ralph "+c+"`")
	}
	words := strings.TrimPrefix(n.subject+": "+n.cause, ": ") + " " + cut.Truncate(n.question, 1000) + " " + n.say(commands)
	return escape.OneLine(cut.Truncate(words, 3000))
}

func (n need) say(commands []string) string {
	if len(commands) == 0 {
		return n.remedy
	}
	lead := "Say "
	if n.remedy != "" {
		lead = n.remedy + " "
	}
	return lead + strings.Join(commands, " or ") + "."
}
