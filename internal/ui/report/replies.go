package report

import (
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
)

const replyMarker = "<!-- ralph:reply %d -->"

// ReplyMarker opens the answer to a comment.
func ReplyMarker(comment int64) string { return fmt.Sprintf(replyMarker, comment) }

// Reply returns the comment that answers another.
func Reply(comment int64, markdown string) string { return ReplyMarker(comment) + "\n" + markdown }

// RepliesTo returns the comment that one of Ralph's answers.
func RepliesTo(body string) (comment int64, ok bool) {
	line, _, _ := strings.Cut(body, "\n")
	_, err := fmt.Sscanf(line, replyMarker, &comment)
	return comment, err == nil
}

// Help lists the commands.
func Help() string {
	return strings.ReplaceAll(`Anyone with write access can put these at the start of a line, on the issue or on Ralph's pull request, also in a review.

| Command | What it does |
|---|---|
| "/ralph status" | Says where the run stands |
| "/ralph stop" | Ends the session in progress; nothing more is pushed |
| "/ralph retry [--fresh] [--allow PATH] [hint]" | Goes on from the saved work, with fresh attempts for blocked stories and a fresh budget. "--fresh" discards that work |
| "/ralph accept [ID]" | Passes an unconfirmed story, or all of them |
| "/ralph skip ID" | Gives up one story, and goes on with the rest |
| "/ralph restart" | Closes the pull request, and starts afresh on a new branch |
| "/ralph fix TEXT" | Makes the change that you describe |
| "/ralph TEXT", or a mention | Answers a question about the pull request, or makes a change to it |
| "/ralph update" | Merges the base branch in |
| "/ralph plan [answers]" | Proposes stories for an issue in plain prose |
| "/ralph approve" | Builds the proposal that is shown |
| "/ralph check" | Lists what each story leaves open |
| "/ralph verify [review]" | On any pull request: gathers the evidence for its head, and with "review" asks a model too |
| "/ralph help" | Shows this |`, `"`, "`")
}

// Brief answers `/ralph status`.
func Brief(r *record.Record, links Links) string {
	return paragraphs("**"+heading(r)+".**", Halt(r, links), fit(checklist(r, links, nil), "\n", Limit/2), footer(r, links))
}

// Doubt is what a session would have to ask before it could finish a story.
type Doubt struct {
	Story     string
	Questions []string
}

// Doubts answers `/ralph check`.
func Doubts(doubts []Doubt) string {
	var items []string
	for _, d := range doubts {
		items = append(items, paragraphs(storyID(d.Story), numbered(d.Questions)))
	}
	if len(items) == 0 {
		return "A fresh session read each story against the repository, and had nothing to ask."
	}
	return paragraphs("A fresh session read each story against the repository. It would still have to ask:", fit(items, "\n\n", Limit-1000))
}

// ThreadAnswer is ThreadReply for a record of version 1. Its words stay the same, so that no answer is posted twice.
func ThreadAnswer(r *record.Record, links Links, id string, criterion int) string {
	v, story := newView(r, links), *r.PRD.Story(id)
	var commits []string
	for _, s := range append([]prd.Story{story}, v.bugs[id]...) {
		state := r.Story(s.ID)
		if b := state.Block; b != nil && story.Status != prd.Done {
			return fmt.Sprintf("Not done: %s is blocked. %s", text(s.ID, 100), text(b.Reason+" "+b.Question, 1000))
		}
		if state.Result != nil && state.Result.Commit != "" {
			commits = append(commits, links.link(state.Result.Commit, "commit/"+state.Result.Commit))
		}
	}
	state := r.Story(id)
	switch criteria := v.criteria(story); {
	case story.Status != prd.Done && state.Unconfirmed == "":
		return ""
	case len(commits) == 0:
		return "Not done: the session changed nothing. If that is wrong, say more with `/ralph fix`."
	case state.Unconfirmed != "":
		return fmt.Sprintf("Changed in %s, but unconfirmed. %s", strings.Join(commits, ", "), text(state.Unconfirmed, 300))
	case criterion <= len(criteria) && slices.Contains([]record.Standing{record.Unverified, record.Manual}, criteria[criterion-1].Standing):
		return fmt.Sprintf("Addressed in %s. The review gave no evidence for this point, so please check it.", strings.Join(commits, ", "))
	default:
		return fmt.Sprintf("Addressed in %s.", strings.Join(commits, ", "))
	}
}
