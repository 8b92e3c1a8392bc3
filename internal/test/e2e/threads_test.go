package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/record"
)

func onLine(body string) fakehub.ReviewComment {
	return fakehub.ReviewComment{Path: "src/US-001.sh", Line: 1, Body: body}
}

// thread returns the first comment of the thread that starts with those words, and Ralph's replies in it.
func (r run) thread(words string) (first fakehub.ReviewComment, replies []string) {
	for _, c := range r.repo.ReviewComments(r.pull().Number) {
		if c.InReplyTo == 0 && strings.HasPrefix(c.Body, words) {
			first = c
		} else if c.InReplyTo == first.ID && first.ID != 0 && c.Author == r.hub.App().Login {
			replies = append(replies, c.Body)
		}
	}
	return first, replies
}

// wantReply waits for Ralph's nth reply in a thread, and checks that it holds the parts.
func (r run) wantReply(words string, nth int, parts ...string) {
	r.t.Helper()
	var replies []string
	await(r.t, fmt.Sprintf("reply %d to %s", nth, words), func() bool {
		_, replies = r.thread(words)
		return len(replies) >= nth
	})
	r.wantText("the reply to "+words, replies[nth-1], parts...)
}

func (r run) replyTo(actor, words, body string) int64 {
	first, _ := r.thread(words)
	return r.repo.Reply(actor, r.pull().Number, first.ID, body)
}

// wantThreads checks every thread's number of replies, and which are resolved, as in "Name it: 1 resolved".
func (r run) wantThreads(want ...string) {
	r.t.Helper()
	var got []string
	for _, w := range want {
		words := w[:strings.LastIndex(w, ":")]
		first, replies := r.thread(words)
		got = append(got, fmt.Sprintf("%s: %d%s", words, len(replies), map[bool]string{true: " resolved"}[first.Resolved]))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the threads are\n%q, want\n%q", got, want)
	}
	for _, s := range r.sessions("", "") {
		r.wantNoText("the prompt for "+s.Story, s.Prompt, "OUTSIDE", "ASIDE")
	}
	for _, c := range r.repo.ReviewComments(r.pull().Number) {
		r.t.Logf("%s in thread %d:\n%s", c.Author, c.InReplyTo, c.Body)
	}
	for _, c := range r.repo.Comments(r.pull().Number) {
		r.t.Logf("%s in the conversation:\n%s", c.Author, c.Body)
	}
}

// staysReady returns a check that the run has not left `ralph:done` since.
func (r run) staysReady() func() {
	labels, head, events := len(r.repo.Issue(r.number).Events), r.pull().HeadSHA, len(r.repo.Issue(r.pull().Number).Events)
	return func() {
		r.t.Helper()
		if pull := r.pull(); pull.Draft || pull.HeadSHA != head || len(r.repo.Issue(r.number).Events) != labels || len(r.repo.Issue(pull.Number).Events) != events {
			r.t.Fatalf("the pull request did not stay ready:\n%s", r.status())
		}
	}
}

func TestEachThreadGetsItsOwnOutcome(t *testing.T) {
	w, _ := start(t, "", nil)
	r := w.label(stories(1)).done()
	number := r.pull().Number
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "BUG-001"):
			return "echo 'echo \"US-001\"' > src/US-001.sh\n" + say("```json\n"+`{"replies": [{"thread": 1, "text": "Quoted the argument of echo. It prints the same."},
				{"thread": 2, "text": "Yes: it shares no state. Ask @admin."}, {"thread": 3, "changed": false, "text": "Callers rely on the name."}]}`+"\n```")
		case s.is("review", "BUG-001"):
			return approve("src/US-001.sh:1")
		case s.is("implement", "BUG-002") && s.Nth == 1:
			return say("<promise>BLOCKED: Which locale?</promise>")
		}
		return ""
	})

	w.repo.Review("stranger", number, fakehub.ChangesRequested, "OUTSIDE body", onLine("OUTSIDE line"))
	w.repo.Review("helper[bot]", number, fakehub.ChangesRequested, "OUTSIDE bot", onLine("OUTSIDE bot's line"))
	w.repo.Comment("reader", number, "/ralph fix OUTSIDE command")
	w.repo.Review("writer", number, fakehub.Commented, "ASIDE remark", onLine("Thanks!"))
	w.repo.Review("admin", number, fakehub.Approved, "ASIDE approval", onLine("ASIDE nit"))
	w.repo.Comment("writer", number, "ASIDE: @admin, lunch?")
	w.repo.Comment("writer", number, "@ralph thanks!")
	r.wantLeftAlone("words that are not a writer's, or not for Ralph")

	r.resume(func() {
		for _, words := range []string{"Quote this<!-- OUTSIDE hidden -->\n\n> OUTSIDE quoted", "Is this safe with two writers?", "Rename the file"} {
			w.repo.Review("maintainer", number, fakehub.Commented, "", onLine(words))
		}
		r.replyTo("stranger", "Quote this", "OUTSIDE reply")
		w.repo.Review("maintainer", number, fakehub.ChangesRequested, "See my comments")
	}).done()
	w.wantText("the prompt", w.wantSessions("implement", "BUG-001", 1)[0].Prompt, "Thread 1: src/US-001.sh:1", "+echo US-001", "Quote this", "Thread 3", "was withheld")
	w.wantNoText("the reviewer's prompt", w.wantSessions("review", "BUG-001", 1)[0].Prompt, "two writers", "Rename the file")
	r.wantReply("Quote this", 1, "Quoted the argument", "Addressed in", r.pull().HeadSHA, "`stranger` was withheld")
	r.wantReply("Is this safe", 1, "shares no state", "@\u200badmin")
	r.wantReply("Rename the file", 1, "Callers rely on the name", "Nothing was changed")

	r.resume(func() { w.repo.Review("writer", number, fakehub.ChangesRequested, "", onLine("Translate it")) }).blocked()
	r.wantReply("Translate it", 1, "Not done", "Which locale?")
	r.resume(func() { r.replyTo("writer", "Translate it", "Welsh") }).done()
	w.wantText("the prompt", w.wantSessions("implement", "BUG-002", 2)[1].Prompt, "Welsh", "Translate it")
	r.wantReply("Translate it", 2, r.pull().HeadSHA)

	r.wantLeftAlone("all was done")
	r.wantCommits("feat: US-001 - Story 1", "fix: BUG-001 - Quoted the argument of echo", "fix: BUG-002 - Translate it")
	r.wantThreads("Quote this: 1 resolved", "Is this safe: 1", "Rename the file: 1", "Translate it: 2 resolved", "OUTSIDE line: 0", "Thanks!: 0", "ASIDE nit: 0")
	w.wantNoText("the conversation", fmt.Sprint(w.repo.Comments(number)), "not a command")
	if first, _ := r.thread("Is this safe"); len(first.Reactions) != 1 {
		t.Errorf("the question has the reactions %v, want one", first.Reactions)
	}
}

func TestPlainWordsAnswerABlockedStoryAndAStopKeepsThreads(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001") && s.Nth == 1:
			return say("<promise>BLOCKED: Which currency?</promise>")
		case s.is("implement", "BUG-001"):
			return say("Prices need one.")
		case s.is("implement", "BUG-002"):
			return "sleep 300"
		case s.is("implement", "BUG-003"):
			return say("It has one line.")
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	number := r.pull().Number
	// A question to a colleague is context for the sessions, and not the answer.
	w.repo.Comment("writer", r.number, "@admin, do you know")
	w.wantText("the answer on a blocked run", w.ask(number, "@ralph why does it matter?"), "Prices need one.")
	r.blocked().resume(func() { w.repo.Comment("admin", r.number, "Use euros.") }).done()
	w.wantText("the prompt", w.wantSessions("implement", "US-001", 2)[1].Prompt, "Use euros.")

	stayedReady := r.staysReady()
	w.repo.Review("writer", number, fakehub.Commented, "", onLine("How long is it?"))
	w.awaitSession("implement", "BUG-002", 1)
	w.repo.Review("writer", number, fakehub.Commented, "/ralph stop")
	r.wantReply("How long", 1, "was stopped", "/ralph retry")
	w.awaitEnd(w.sessions("implement", "BUG-002")[0])
	w.repo.Comment("writer", number, "/ralph retry")
	r.wantReply("How long", 2, "It has one line.")
	stayedReady()
	r.wantThreads("How long: 2")
}

func TestQuestionsChangeNothingAndAreFoundByPolling(t *testing.T) {
	w := newShop(t, `"max_iterations": 4`)
	w.serveUnreachable()
	r := w.label(stories(1)).done()
	number, stayedReady := r.pull().Number, r.staysReady()
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "BUG-001"):
			return say("It is safe:\n\n- it only prints\n- it reads no file\n\n```sh\necho US-001\n```\n\n### Patterns Discovered\n- Scripts only print")
		case s.is("implement", "BUG-002"):
			return say("<promise>BLOCKED: Which name do you want?</promise>")
		case s.is("implement", "BUG-003"):
			return say("That is its name already.")
		}
		return ""
	})

	w.repo.Review("writer", number, fakehub.ChangesRequested, "", onLine("Is this safe with two writers?"))
	r.wantReply("Is this safe", 1, "It is safe:\n\n- it only prints", "```\necho US-001\n```")
	w.wantText("the answer", w.ask(number, "@Ralph stop using that name"), "> stop using that name", "Which name do you want?")
	w.wantText("the answer", w.ask(number, "US-001"), "That is its name already.")
	w.wantText("the prompt", w.wantSessions("implement", "BUG-003", 1)[0].Prompt, "stop using that name", "Which name do you want?")

	w.wantText("the answer with no session left", w.ask(number, "/ralph why is it a script?"), "max_iterations", "/ralph retry")
	r.replyTo("writer", "Is this safe", "/ralph status")
	r.wantReply("Is this safe", 2, "Ralph has finished")
	w.wantSessions("review", "", 1)
	stayedReady()
	w.wantNoText("the stories", r.recorded("prd.json"), "BUG-")
	r.wantThreads("Is this safe: 2")
}

func TestFixTheCommentsAbove(t *testing.T) {
	w, server := start(t, "", nil)
	r := w.label(stories(1)).done()
	number := r.pull().Number
	w.agent(func(s session) string {
		if s.Role == "implement" {
			w.awaitDraft()
			return implement(s.Story) + say(`{"replies": [{"thread": 1, "changed": true, "text": "Added."}, {"thread": 2, "changed": true, "text": "Both are in."}], "summary": "Print a heading"}`)
		}
		return ""
	})
	// With no webhook, each edit is there before Ralph first reads the comment.
	w.sendWebhooksTo("")
	w.repo.Review("admin", number, fakehub.Approved, "", onLine("nit: add a heading"), onLine("ASIDE settled"))
	w.repo.Review("writer", number, fakehub.Commented, "", onLine("Tampered"))
	settled, _ := r.thread("ASIDE settled")
	tampered, _ := r.thread("Tampered")
	w.repo.SetResolved("admin", number, settled.ID, true)
	w.repo.EditReviewComment("helper[bot]", number, tampered.ID, "Tampered OUTSIDE")
	w.repo.EditComment("stranger", w.repo.Comment("writer", number, "Hello"), "/ralph retry OUTSIDE")
	w.repo.Comment("maintainer", number, "It should also be in capitals.")
	w.repo.Comment("stranger", number, "OUTSIDE wish")
	w.sendWebhooksTo(server.url + "/webhook")

	r.resume(func() { w.repo.Comment("writer", number, "/ralph fix the comments above") }).done()
	w.wantText("the prompt", w.wantSessions("implement", "BUG-001", 1)[0].Prompt, "nit: add a heading", "in capitals", "fix the comments above")
	r.wantCommits("feat: US-001 - Story 1", "fix: BUG-001 - Print a heading")
	r.wantReply("Tampered", 1, "last edited by `helper[bot]`")
	w.wantText("the conversation", fmt.Sprint(w.repo.Comments(number)), "last edited by `stranger`", "Both are in.")
	r.wantThreads("nit: 1 resolved", "ASIDE settled: 0 resolved", "Tampered: 1")
}

func TestSuggestionsNeedNoSession(t *testing.T) {
	w, _ := start(t, `"format": "sed -i s/TWO/formatted/ notes.txt"`, fakehub.Files{"notes.txt": "one\r\ntwo\r\nthree\r\nfour\r\nfive"})
	r := w.label(stories(1)).done()
	suggest := func(name, path string, from, to int, lines string) fakehub.ReviewComment {
		return fakehub.ReviewComment{Path: path, StartLine: from, Line: to, Body: "<!-- " + name + " -->\r\n```suggestion\r\n" + lines + "```"}
	}
	w.repo.Review("writer", r.pull().Number, fakehub.Commented, "",
		suggest("range", "notes.txt", 2, 3, "  TWO \r\n"), suggest("overlap", "notes.txt", 0, 3, "3\r\n"), suggest("last", "notes.txt", 0, 5, "5\r\n6\r\n"),
		suggest("red", "src/US-001.sh", 0, 1, "echo wrong\r\n"), suggest("guarded", "test.sh", 0, 1, "true\r\n"))
	r.wantReply("<!-- overlap", 1, "not applied", "have changed since")
	r.wantReply("<!-- red", 1, "not applied", "FAIL tests/US-001_test.sh")
	r.wantReply("<!-- guarded", 1, "not applied", "test.sh")
	r.done().wantReply("<!-- last", 1, "Applied as suggested", r.pull().HeadSHA)
	if got := r.file("notes.txt"); got != "one\r\n  TWO \r\nfour\r\n5\r\n6" || r.pull().Draft {
		t.Errorf("want a ready pull request with the suggestions as written, got %q", got)
	}
	w.wantSessions("", "", 2)
	r.wantCommits("feat: US-001 - Story 1", "fix: BUG-002 - Apply writer's suggestion to notes.txt:2-3", "fix: BUG-003 - Apply writer's suggestion to notes.txt:5")
	r.wantThreads("<!-- range: 1 resolved", "<!-- overlap: 1", "<!-- last: 1 resolved", "<!-- red: 1", "<!-- guarded: 1")
}

func TestTrustedBotsHaveTheirRoundsAndOldReviewsStayHandled(t *testing.T) {
	const bot = "rabbit[bot]"
	w := newShop(t, `"review": {"max_rounds": 1, "trusted_bots": ["Rabbit[bot]"]}`)
	s := w.serve("RALPH_RECORD_PREFIX=refs/heads/records/")
	r := w.label(stories(1)).done()
	number := r.pull().Number
	w.agent(func(session) string { return say("It cannot be empty. Do you agree?") })

	// The record becomes one in which the last release has taken a review, and has yet to reply.
	w.sendWebhooksTo("")
	old := w.repo.Review("writer", number, fakehub.ChangesRequested, "/ralph fix ASIDE summary", onLine("ASIDE taken"))
	taken, _ := r.thread("ASIDE taken")
	text, _ := w.repo.File("records/1", record.StateFile)
	state, err := record.UnmarshalState([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	state.Version, state.Request.Handled = 1, append(state.Request.Handled, fmt.Sprintf("review:%d", old))
	state.Stories["US-001"].Threads = []record.Thread{{Criterion: 1, Comment: taken.ID}}
	data, _ := json.Marshal(state)
	r.pushAsWriter("records/1", fakehub.Files{record.StateFile: string(data)})
	w.sendWebhooksTo(s.url + "/webhook")

	w.repo.Review(bot, number, fakehub.Commented, "", onLine("Handle the empty case"))
	r.wantReply("Handle the empty", 1, "It cannot be empty.")
	r.replyTo(bot, "Handle the empty", "@ralph ASIDE: I disagree")
	w.repo.Comment(bot, number, "/ralph retry")
	w.repo.Review(bot, number, fakehub.Commented, "", onLine("ASIDE second round"))
	await(t, "the notice", func() bool {
		return strings.Contains(fmt.Sprint(w.repo.Comments(number)), "1 round of comments from bots")
	})
	w.ask(number, "/ralph status")
	w.wantSessions("implement", "", 2)
	r.wantReply("ASIDE taken", 1, "Addressed in")
	r.wantThreads("Handle the empty: 1", "ASIDE second: 0", "ASIDE taken: 1")
}

// sendWebhooksTo changes the webhook's address once all that has happened so far has gone to the old one.
func (w *world) sendWebhooksTo(url string) {
	if err := w.hub.Flush(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	w.hub.SetWebhookURL(url)
}

func TestThreadsGoBeforeTheNextStoryAndAStopKeepsTheirWork(t *testing.T) {
	w, _ := start(t, "", nil)
	r := w.issue(w.repo.OpenIssue("writer", "Build the shop", stories(2)))
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			id := w.repo.Comment("writer", r.pull().Number, "/ralph print a heading too")
			await(t, "the record to have the comment", func() bool { return strings.Contains(r.recorded(record.StateFile), fmt.Sprint("comment:", id)) })
		case s.is("implement", "BUG-001") && s.Nth == 1:
			return "echo 'echo heading' > src/heading.sh; sleep 300"
		case s.is("implement", "BUG-001"):
			return implement(s.Story) + say("The heading has its own script.")
		case s.is("implement", "US-002"):
			await(t, "the reply", func() bool { return strings.Contains(fmt.Sprint(w.repo.Comments(r.pull().Number)), "its own script") })
		}
		return ""
	})
	w.repo.Label("writer", r.number, "ralph")
	dir := w.awaitSession("implement", "BUG-001", 1).Dir
	await(t, "the session's file", func() bool {
		_, err := os.Stat(filepath.Join(dir, "src/heading.sh"))
		return err == nil
	})
	w.repo.Comment("writer", r.number, "/ralph stop")
	await(t, "the work to be saved", func() bool { return r.recorded("pending/BUG-001.patch") != "" })
	r.blocked().command("/ralph retry").done()
	r.wantCommits("feat: US-001 - Story 1", "fix: BUG-001 - print a heading too", "feat: US-002 - Story 2")
	if r.file("src/heading.sh") == "" {
		t.Error("the stopped session's file was lost")
	}
}
