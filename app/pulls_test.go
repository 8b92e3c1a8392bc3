package app

import (
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func TestAPullRequestIsOpenedOnce(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	must(w.remote.OpenPull("stranger", fakehub.NewPull{Title: "Imitation", Head: workBranch, Fork: fakehub.Files{"x": "x"}}))(t)
	equal(t, "before", must(w.repo.FindPull(t.Context(), workBranch))(t), nil)
	w.loseAnswers("POST", "/pulls$")
	p := w.openPull(t)
	if !p.Draft || !p.Open || p.HeadRepoID != w.ref.ID || p.HeadRef != workBranch || p.BaseRef != "main" {
		t.Errorf("got %+v", p)
	}
	again := must(w.repo.CreatePull(t.Context(), NewPull{Head: workBranch, Base: "main", Title: "Again"}))(t)
	equal(t, "asked again", again.Number, p.Number)
	equal(t, "pull requests", len(w.remote.Pulls()), 2)
	equal(t, "own", convert(must(w.repo.OpenPulls(t.Context()))(t), nil, func(p Pull) int { return p.Number }), []int{p.Number})

	must(w.remote.Merge("writer", p.Number))(t)
	if found := must(w.repo.FindPull(t.Context(), workBranch))(t); found == nil || found.Open || !found.Merged {
		t.Errorf("once merged, got %+v", found)
	}
	_, err := w.repo.CreatePull(t.Context(), NewPull{Head: workBranch, Base: "main", Title: "Empty"})
	mentions(t, err, "No commits between")
}

func TestLookingAfterAPullRequest(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	p := w.openPull(t)
	for _, draft := range []bool{false, false, true, true} {
		check(t, w.repo.SetDraft(t.Context(), p, draft))
		equal(t, "draft", w.remote.Pull(p.Number).Draft, draft)
	}
	check(t, w.repo.EditPull(t.Context(), p.Number, strings.Repeat("a line\n", 20_000)))
	equal(t, "cut", strings.HasSuffix(w.remote.Pull(p.Number).Body, cutNotice), true)
	check(t, w.repo.RequestReview(t.Context(), p.Number, "stranger"))
	check(t, w.repo.RequestReview(t.Context(), p.Number, "writer"))
	equal(t, "reviewers", w.remote.Pull(p.Number).Reviewers, []string{"writer"})
	equal(t, "conflicts at first", must(w.repo.Pull(t.Context(), p.Number))(t).Conflicts, false)
	must(w.remote.Push("writer", "main", "Clash", fakehub.Files{"README": "clash\n"}))(t)
	equal(t, "conflicts", must(w.repo.Pull(t.Context(), p.Number))(t).Conflicts, true)
}

func TestARepositoryWithoutDrafts(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	w.remote.Configure(fakehub.Settings{NoDrafts: true})
	p := w.openPull(t)
	check(t, w.repo.SetDraft(t.Context(), p, true))
	equal(t, "draft", w.remote.Pull(p.Number).Draft, false)
}

func TestAPersonsOwnPullRequest(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	w.push(t)
	w.remote.Rename("admin", "store")
	w.loseAnswers("POST", "/pulls$")
	in := UserPull{
		APIURL: w.hub.APIURL(), Token: w.hub.UserToken("writer") + "\n", Owner: "acme", Name: "shop",
		NewPull: NewPull{Head: workBranch, Title: "Totals"},
	}
	for range 2 {
		if p := must(OpenUserPull(t.Context(), in))(t); p.Number != 1 || p.Author.Login != "writer" || p.Draft || p.BaseRef != "main" {
			t.Errorf("got %+v", p)
		}
	}
	in.Token = "wrong"
	_, err := OpenUserPull(t.Context(), in)
	mentions(t, err, "token is valid")
}

func TestReviewThreads(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	n := w.openPull(t).Number
	id := w.remote.Review("writer", n, fakehub.ChangesRequested, "Not yet", fakehub.ReviewComment{Path: "README", Line: 1, Body: "Why?"})
	if got := must(w.repo.Reviews(t.Context(), n))(t)[0]; got.ID != id || got.State != "CHANGES_REQUESTED" || got.Body != "Not yet" {
		t.Errorf("got %+v", got)
	}
	first := w.remote.ReviewComments(n)[0].ID
	equal(t, "comments", must(w.repo.ReviewComments(t.Context(), n))(t), []ReviewComment{
		{ID: first, ReviewID: id, Author: User{Login: "writer"}, Path: "README", Line: 1, Body: "Why?"},
	})
	second := w.remote.Reply("admin", n, first, "Yes, why?")
	w.loseAnswers("POST", "/replies$")
	for _, comment := range []int64{second, first, 999_999} {
		check(t, w.repo.ReplyToThread(t.Context(), n, comment, "<!-- m -->", "Fixed"))
	}
	equal(t, "thread", convert(w.remote.ReviewComments(n), nil, func(c fakehub.ReviewComment) string { return c.Body }),
		[]string{"Why?", "Yes, why?", "<!-- m -->\nFixed"})
}

func TestOneCheckRunPerHead(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	c := Check{HeadSHA: w.push(t), Retry: true, Annotations: []Annotation{{Message: "no file"}, {Path: "README", Title: "No line"}}}
	w.loseAnswers("POST", "/check-runs$")
	check(t, w.repo.PublishCheck(t.Context(), c))
	if run := w.remote.CheckRuns(c.HeadSHA)[0]; run.Status != "in_progress" || len(run.Actions) != 1 || run.Actions[0].Identifier != RetryAction {
		t.Errorf("got %+v", run)
	}

	for line := range 120 {
		c.Annotations = append(c.Annotations, Annotation{Path: "README", Line: line + 1, Level: "failure", Message: "wrong"})
	}
	c.Conclusion, c.Retry, c.Summary = "failure", false, strings.Repeat("世", 30_000)
	w.loseAnswers("PATCH", "/check-runs/")
	check(t, w.repo.PublishCheck(t.Context(), c))
	check(t, w.repo.PublishCheck(t.Context(), c))
	runs := w.remote.CheckRuns(c.HeadSHA)
	equal(t, "runs, annotations and buttons", []int{len(runs), len(runs[0].Annotations), len(runs[0].Actions)}, []int{1, 121, 0})
	equal(t, "conclusion", runs[0].Conclusion, "failure")
	equal(t, "failures", must(w.repo.CIFailures(t.Context(), c.HeadSHA))(t), nil)
}

func TestFailedCI(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	sha := w.push(t)
	for _, ci := range []fakehub.CI{
		{Name: "test", Conclusion: "failure", Log: "FAIL: totals\n"},
		{Name: "flaky", Conclusion: "failure"}, {Name: "flaky", Conclusion: "success"},
		{Name: "release", Conclusion: "failure", Environment: "production"},
		{Name: "stopped", Conclusion: "cancelled"}, {Name: "held", Status: "waiting"},
	} {
		ci.SHA = sha
		w.remote.RunCI(ci)
	}
	failures := must(w.repo.CIFailures(t.Context(), sha))(t)
	if len(failures) != 1 || failures[0].Name != "test" || !failures[0].Actions {
		t.Fatalf("got %+v", failures)
	}
	equal(t, "the log names the failure", strings.Contains(must(w.repo.JobLog(t.Context(), failures[0].ID))(t), "FAIL: totals"), true)
}

func TestSignedCommits(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	w.remote.SetRules(fakehub.Rule{Type: "required_signatures"}, fakehub.Rule{Type: "pull_request", Branches: "main"})
	equal(t, "rules", must(w.repo.BranchRules(t.Context(), workBranch))(t), Rules{Signed: true})
	equal(t, "refusals on main", len(must(w.repo.BranchRules(t.Context(), "main"))(t).Refusals), 1)

	base := must(w.remote.Log("main"))(t)[0]
	empty := must(w.repo.SignedCommit(t.Context(), NewCommit{Message: "Start", Parents: []string{base.SHA}, BaseTree: base.Tree}))(t)
	equal(t, "empty", empty, SignedCommit{SHA: empty.SHA, Tree: base.Tree, Verified: true})
	made := must(w.repo.SignedCommit(t.Context(), NewCommit{Message: "Work", Parents: []string{empty.SHA}, BaseTree: base.Tree, Entries: []TreeEntry{
		{Path: "bin/run", Mode: "100755", Content: []byte("\x00\xff")},
		{Path: "link", Mode: "120000", Content: []byte("README")},
		{Path: "module", Mode: "160000", Object: base.SHA},
		{Path: "blank"}, {Path: "also blank"},
		{Path: "old/file", Remove: true},
	}}))(t)
	equal(t, "modes", must(w.remote.Files(made.SHA))(t), map[string]string{
		"README": "100644", "bin/run": "100755", "link": "120000", "module": "160000", "blank": "100644", "also blank": "100644",
	})
	equal(t, "content", must(w.remote.File(made.SHA, "bin/run"))(t), "\x00\xff")
	equal(t, "blobs", w.hub.Count("POST", "/git/blobs$"), 2)
	equal(t, "refs moved", len(w.remote.Pushes()), 0)

	w.remote.Configure(fakehub.Settings{NoSigning: true})
	equal(t, "verified", must(w.repo.SignedCommit(t.Context(), NewCommit{Message: "Plain", BaseTree: base.Tree}))(t).Verified, false)
}

func TestThreadsAreReadWholeAndResolved(t *testing.T) {
	w, ctx := newWorld(t, fakehub.Options{}), t.Context()
	n := w.openPull(t).Number
	comments := []fakehub.ReviewComment{{Path: "README", StartLine: 2, Line: 3, Body: "Why?"}}
	for range perPage {
		comments = append(comments, fakehub.ReviewComment{Path: "README", Body: "On the file"})
	}
	review := w.remote.Review("writer", n, fakehub.Commented, "Summary", comments...)
	listed := w.remote.ReviewComments(n)
	w.remote.Reply("admin", n, listed[0].ID, "Yes, why?")
	w.remote.EditReviewComment("helper[bot]", n, listed[perPage].ID, "Edited")
	w.remote.EditReview("admin", n, review, "Edited too")

	threads, summary := must(w.repo.Threads(ctx, n))(t), must(w.repo.Summaries(ctx, n))(t)[0]
	first, last := threads[0], threads[perPage]
	equal(t, "the threads", []int{len(threads), first.From, first.To, len(first.Posts), last.To}, []int{perPage + 1, 2, 3, 2, 0})
	edits := must(w.repo.LastEdits(ctx, append(convert(threads, nil, func(t Thread) string { return t.Posts[0].NodeID }), summary.NodeID)))(t)
	equal(t, "the editors", []User{edits[first.Posts[0].NodeID].Editor, edits[last.Posts[0].NodeID].Editor, edits[summary.NodeID].Editor},
		[]User{{}, {Login: "helper[bot]", Bot: true}, {Login: "admin"}})

	check(t, w.repo.MarkSeen(ctx, summary))
	check(t, w.repo.MarkSeen(ctx, first.Posts[0]))
	equal(t, "the reactions", []int{len(w.remote.Reviews(n)[0].Reactions), len(w.remote.ReviewComments(n)[0].Reactions)}, []int{1, 1})
	check(t, w.repo.ResolveThread(ctx, must(w.repo.ThreadStates(ctx, n))(t)[last.Posts[0].ID].NodeID))
	states := must(w.repo.ThreadStates(ctx, n))(t)
	equal(t, "resolved", []bool{states[first.Posts[0].ID].Resolved, states[last.Posts[0].ID].Resolved}, []bool{false, true})
}
