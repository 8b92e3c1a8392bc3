package loop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/check"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const (
	maxReply = 8000
	maxTitle = 72
	// maxThreadsDescription bounds what the reviewer is shown of the threads' earlier posts.
	maxThreadsDescription = 30000
)

// replies is what a session said to its threads.
type replies struct {
	// byThread counts from 1. whole is the rest of the message, for a thread that has no reply of its own.
	byThread map[int]reply
	whole    string
	// summary is the session's subject for the commit.
	summary string
}

type reply struct {
	Thread json.Number `json:"thread"`
	Text   string      `json:"text"`
	// Changed is nil when the session did not say.
	Changed *bool `json:"changed"`
}

var (
	repliesStart = regexp.MustCompile(`\{\s*"(?:replies|summary)"\s*:`)
	// notForPeople is what a message holds for Ralph and for later sessions.
	notForPeople = regexp.MustCompile("(?im)^\\s*<promise>.*</promise>\\s*$|^```(?:json)?\\s*```$|" +
		`^[#*_ ]*(?:patterns discovered|gotchas encountered)[*_:# ]*\n(?:\s*(?:[-*+]|\d+[.)]) .*\n?|[ \t]+\S.*\n?)*`)
)

// readReplies reads the last list of replies in a final message.
func readReplies(message string) replies {
	said := replies{byThread: map[int]reply{}}
	message = strings.ReplaceAll(message, "\r\n", "\n")
	for _, at := range slices.Backward(repliesStart.FindAllStringIndex(message, 100)) {
		var list struct {
			Replies []reply `json:"replies"`
			Summary string  `json:"summary"`
		}
		decoder := json.NewDecoder(strings.NewReader(message[at[0]:]))
		if decoder.Decode(&list) != nil || len(list.Replies) == 0 {
			continue
		}
		for _, r := range list.Replies {
			n, _ := strconv.Atoi(r.Thread.String()) // no thread has the number zero
			r.Text = cut.Truncate(strings.TrimSpace(r.Text), maxReply)
			said.byThread[n] = r
		}
		said.summary, message = list.Summary, message[:at[0]]+message[at[0]+int(decoder.InputOffset()):]
		break
	}
	said.whole = cut.Truncate(strings.TrimSpace(notForPeople.ReplaceAllString(message, "")), maxReply)
	return said
}

var declines = regexp.MustCompile(`(?i)^\W*(?:no\b|not (?:done|changed)|(?:i )?(?:did not|didn't|have not|haven't|will not|won't|left|kept|declined?)\b)`)

// sortThreads gives each thread its reply, and the outcome that it has if the work lands. Where the session did not say
// whether it changed something for a thread, the change itself has to show it.
func (a answering) sortThreads(threads []record.Thread, said replies) []record.Thread {
	threads = slices.Clone(threads)
	var unsaid, questions, pointers []int
	anyChanged := false
	for i := range threads {
		r := said.byThread[i+1]
		threads[i].Reply = record.Reply{Outcome: record.Unchanged, Text: cmp.Or(r.Text, said.whole)}
		switch {
		case r.Changed != nil && *r.Changed:
			threads[i].Reply.Outcome, threads[i].Criterion, anyChanged = record.Changed, 1, true
		case r.Changed != nil:
		case declines.MatchString(r.Text):
			threads[i].Reply.Outcome = record.Replied
		case threads[i].Topic.Tone == record.Question:
			threads[i].Reply.Outcome, questions = record.Replied, append(questions, i)
		case threads[i].Topic.Tone == record.Pointer && threads[0].Topic.Code != nil:
			pointers = append(pointers, i)
		default:
			unsaid = append(unsaid, i)
		}
	}
	onlyNotes := slices.Equal(check.Paths(a.work.diff.Changes), []string{a.Config.Memory.PatternsFile})
	if !anyChanged && len(unsaid) == 0 && !onlyNotes && !a.promise.Blocked {
		// The change can only be for a question, such as "Why not use a map?".
		unsaid = questions
	}
	if anyChanged || len(unsaid) > 0 {
		unsaid = append(unsaid, pointers...)
	}
	a.inferOutcomes(threads, unsaid, anyChanged)
	return threads
}

// How near a change comes to a thread.
const (
	elsewhere = iota
	inItsFile
	onItsLines
)

// inferOutcomes decides for the threads at those indexes. A Criterion above zero marks those that the reviewer is to check.
func (a answering) inferOutcomes(threads []record.Thread, unsaid []int, anyChanged bool) {
	near, nearest := map[int]int{}, map[string]int{}
	for _, i := range unsaid {
		if code := threads[i].Topic.Code; code != nil {
			near[i] = a.nearness(*code)
			nearest[code.Path], anyChanged = max(nearest[code.Path], near[i]), anyChanged || near[i] > elsewhere
		}
	}
	for _, i := range unsaid {
		t := &threads[i]
		switch code := t.Topic.Code; {
		case code == nil, near[i] > elsewhere && near[i] == nearest[code.Path], len(near) == 1 && !anyChanged:
			t.Reply.Outcome, t.Criterion = record.Changed, 1
		case !anyChanged:
			t.Reply.Outcome, t.Criterion = record.Unclear, 1
		default:
			t.Reply.Outcome = record.Unclear
		}
	}
}

func (a answering) nearness(code record.Code) int {
	diff := a.work.diff
	if !slices.Contains(check.Paths(diff.Changes), code.Path) {
		return elsewhere
	}
	if _, _, kept := findLines(a.Repo, code, diff.After); kept || code.To == 0 {
		return inItsFile
	}
	return onItsLines
}

// describeThreads returns the story of some threads, and numbers the criteria of those that are marked for one.
func describeThreads(id string, threads []record.Thread, said replies) prd.Story {
	story := prd.Story{ID: id, Description: "Reviewers of the pull request asked for these changes."}
	hasOthers := slices.ContainsFunc(threads, func(t record.Thread) bool { return t.Criterion > 0 && t.Topic.Tone != record.Pointer })
	titles := []string{said.summary}
	var earlier strings.Builder
	for i, t := range threads {
		if t.Criterion == 0 || hasOthers && t.Topic.Tone == record.Pointer {
			threads[i].Criterion = 0
			continue
		}
		words := cmp.Or(t.Topic.Words(), "Do what the thread asks")
		// A reply such as "Done." says less than the request does.
		if sentence := firstSentence(t.Reply.Text); len(strings.Fields(sentence)) >= 3 {
			titles = append(titles, sentence)
		}
		if t.Topic.Code != nil {
			words = t.Topic.Code.String() + ": " + words
		}
		story.Criteria = append(story.Criteria, words)
		threads[i].Criterion, story.Title = len(story.Criteria), cmp.Or(story.Title, firstSentence(t.Topic.Words()))
		for _, p := range t.Topic.Posts {
			if !p.New {
				fmt.Fprintf(&earlier, "\n\nBefore criterion %d, %s wrote:\n%s", len(story.Criteria), p.Author, escape.Fence(p.Text))
			}
		}
	}
	story.Description += cut.Truncate(earlier.String(), maxThreadsDescription)
	story.Title = cmp.Or(append(titles, story.Title, "Make the changes that "+threads[0].Topic.Author()+" asked for")...)
	if story.Title = cut.Truncate(strings.TrimSuffix(escape.OneLine(story.Title), "."), maxTitle); said.summary == "" && len(story.Criteria) > 1 {
		story.Title += fmt.Sprintf(", and %d more", len(story.Criteria)-1)
	}
	return story
}

var sentenceEnd = regexp.MustCompile("[.!?:](?:\\s|$)|\\n|```")

func firstSentence(text string) string {
	text = strings.TrimLeft(text, "#*-> \t\n")
	if end := sentenceEnd.FindStringIndex(text); end != nil {
		text = text[:end[0]]
	}
	return strings.TrimSpace(text)
}
