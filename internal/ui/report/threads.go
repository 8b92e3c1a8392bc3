package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/textfile"
)

const (
	reviewMarker = "<!-- ralph:review "
	// asksMarker is in a reply that asks for another, so that plain words after it count as the answer.
	asksMarker = "<!-- ralph:asks -->"
	// maxProse bounds a session's reply, which escaping can make five times as long.
	maxProse = 8000
)

// ReviewReply returns the comment that answers a review's summary.
func ReviewReply(review int64, markdown string) string {
	return fmt.Sprintf("%s%d -->\n%s", reviewMarker, review, markdown)
}

// IsReply reports whether one of Ralph's comments answers someone.
func IsReply(body string) bool {
	_, ok := RepliesTo(body)
	return ok || strings.HasPrefix(body, reviewMarker)
}

// Asks reports whether one of Ralph's replies waits for an answer.
func Asks(body string) bool { return strings.Contains(body, asksMarker) }

// Withheld answers a command that may not be carried out. The address may be empty, and why completes "because ...".
func Withheld(address, why string) string {
	comment := "Your comment"
	if address != "" {
		comment = "[This comment](" + address + ")"
	}
	return comment + " was withheld, and nothing was done, because " + text(why, 300) + ". Say it again in a comment of your own."
}

// BotsCapped says that trusted bots have had their rounds.
func BotsCapped(rounds int) string {
	return fmt.Sprintf("Ralph has taken up %s of comments from bots (`review.max_rounds`), and leaves their later ones alone. "+
		"To have one taken up, reply in its thread.", count(rounds, "round", "rounds"))
}

// ThreadWaits says why a thread gets no session for now.
func ThreadWaits(t record.Thread, h *record.Halt, links Links) string {
	var shown string
	if h.Output != "" {
		shown = output(h.Output, 2000)
	}
	return paragraphs(quote(t), "Ralph cannot take this up now. "+text(h.Message, 1500), shown, "It is kept, and "+links.command("retry")+" takes it up.")
}

// ThreadReply returns what a thread is to be told, or "" while that is not known, and whether it was changed as asked.
// The id is its story's, or "" for a thread that has none.
func ThreadReply(r *record.Record, links Links, id string, t record.Thread) (markdown string, resolved bool) {
	said, outcome := prose(t.Reply.Text), ""
	switch {
	case id != "":
		var stands bool
		if outcome, stands, resolved = storyOutcome(r, links, id, t); outcome == "" {
			return "", false
		}
		if !stands {
			said = ""
		}
	case t.Reply.Outcome == record.Refused:
		if outcome = text(t.Reply.Reason, 1000); t.Reply.Output != "" {
			outcome = paragraphs(outcome, output(t.Reply.Output, 4000))
		}
	case t.Reply.Outcome == record.AsksBack:
		outcome = "_Nothing is changed yet. Reply here to answer._"
	case said == "":
		outcome = "The session gave no reply to this, and changed nothing for it. Reply here to ask again."
	case t.Reply.Outcome == record.Unchanged:
		outcome = "_Nothing was changed for this._"
	}
	var withheld []string
	for _, sentence := range cut.List(t.Topic.Withheld, 10) {
		withheld = append(withheld, text(sentence, 300))
	}
	parts := []string{quote(t), said, outcome, strings.Join(withheld, " ")}
	if t.Reply.Outcome == record.Refused {
		parts[2], parts[3] = parts[3], parts[2]
	}
	if id == "" && (t.Reply.Outcome == record.AsksBack || said == "" || strings.HasSuffix(said, "?")) {
		parts = append(parts, asksMarker)
	}
	return paragraphs(parts...), resolved
}

// storyOutcome says what became of a thread's story, whether what its session said still stands, and whether the thread
// is resolved.
func storyOutcome(r *record.Record, links Links, id string, t record.Thread) (outcome string, stands, resolved bool) {
	v, story, state := newView(r, links), *r.PRD.Story(id), r.Story(id)
	var landed []string
	for _, s := range append([]prd.Story{story}, v.bugs[id]...) {
		if b := r.Story(s.ID).Block; b != nil && story.Status != prd.Done {
			return notDone(s.ID, b, links), false, false
		}
		if result := r.Story(s.ID).Result; result != nil && result.Commit != "" {
			landed = append(landed, links.commit(result.Commit))
		}
	}
	switch commits := strings.Join(landed, ", "); {
	case story.Status == prd.Skipped:
		return "Not done: " + text(id, 100) + " was skipped.", false, false
	case story.Status != prd.Done && state.Unconfirmed == "":
		return "", false, false
	case commits == "":
		return "Not done: nothing was changed. If that is wrong, say more after `/ralph`.", true, false
	case state.Unconfirmed != "":
		return fmt.Sprintf("Changed in %s, but unconfirmed. %s", commits, text(state.Unconfirmed, 300)), true, false
	default:
		outcome, resolved = v.passedOutcome(story, t, commits)
		return outcome, true, resolved
	}
}

// passedOutcome is storyOutcome for a story that has passed with those commits.
func (v view) passedOutcome(story prd.Story, t record.Thread, commits string) (outcome string, resolved bool) {
	criteria, result := v.criteria(story), v.Story(story.ID).Result
	verified := t.Criterion > 0 && t.Criterion <= len(criteria) && criteria[t.Criterion-1].Standing == record.Verified
	unreviewed := t.Criterion == 0 || result == nil || result.Review == nil
	switch {
	case t.Topic.Suggestion != nil && t.Topic.Suggestion.HasProse:
		return fmt.Sprintf("Applied as suggested in %s. No session read the rest of the comment: if it asks for more, say so after `/ralph`.", commits), true
	case t.Topic.Suggestion != nil:
		return fmt.Sprintf("Applied as suggested in %s.", commits), true
	case verified || unreviewed && t.Reply.Outcome == record.Changed:
		return fmt.Sprintf("Addressed in %s.", commits), true
	case t.Reply.Outcome == record.Changed:
		return fmt.Sprintf("Addressed in %s. The review gave no evidence for this point, so please check it.", commits), false
	default:
		return fmt.Sprintf("This round's changes are in %s. Ralph cannot tell whether they settle this point, so please check it.", commits), false
	}
}

func notDone(id string, b *record.Block, links Links) string {
	var question, shown string
	way := links.command("retry") + " tries again, and takes a hint."
	if b.Question != "" {
		question, way = "> "+text(b.Question, 2000), "Reply here to answer."
	}
	if b.Output != "" {
		shown = output(b.Output, 2000)
	}
	if len(b.Allow) > 0 {
		way = "To allow that: " + links.command("retry"+allowFlags(b.Allow))
	}
	return paragraphs(fmt.Sprintf("Not done: %s is blocked. %s", text(id, 100), text(b.Reason, 600)), question, shown, way)
}

// quote opens a reply that stands apart from what it answers.
func quote(t record.Thread) string {
	if words := t.Topic.Words(); t.Topic.Place != record.OnLines && words != "" {
		return "> " + text(escape.OneLine(words), 200)
	}
	return ""
}

var listItem = regexp.MustCompile(`^\s*(?:[-*+]|(\d{1,3}[.)]))\s+`)

// prose shows a session's words with their paragraphs, lists and code, and with nothing else that markdown can do.
func prose(s string) string {
	var parts, pending []string
	var bullet string
	flush := func(show func(string) string) {
		if joined := strings.Join(pending, "\n"); strings.TrimSpace(joined) != "" {
			parts = append(parts, bullet+show(joined))
		}
		pending, bullet = nil, ""
	}
	lines := textfile.Lines(cut.Truncate(s, maxProse))
	for _, line := range lines {
		switch marker := listItem.FindStringSubmatch(line.Text); {
		case line.Role == textfile.Code:
			pending = append(pending, line.Text)
		case line.Role == textfile.FenceClose:
			flush(escape.Block)
		case line.Role == textfile.FenceOpen || line.IsBlank():
			flush(escape.Line)
		case marker != nil:
			flush(escape.Line)
			pending, bullet = []string{line.Text[len(marker[0]):]}, cmp.Or(marker[1], "-")+" "
		default:
			pending = append(pending, line.Text)
		}
	}
	if slices.ContainsFunc(lines[max(0, len(lines)-1):], func(last textfile.Line) bool { return last.Role == textfile.Code }) {
		flush(escape.Block)
	}
	flush(escape.Line)
	return paragraphs(parts...)
}
