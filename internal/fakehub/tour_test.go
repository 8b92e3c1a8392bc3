package fakehub

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// tour uses every route and causes every webhook, checking the outcomes on the way.
func tour(t *testing.T, enterprise bool) *world {
	permissions := DefaultPermissions()
	permissions["statuses"] = "write"
	w := newWorld(t, Options{Enterprise: enterprise, Permissions: permissions, Events: []string{
		"issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment", "pull_request_review_thread",
		"workflow_run", "repository",
	}})
	w.tourApp()
	w.tourIssues()
	w.tourComments()
	sha := w.tourGitData()
	w.tourPulls()
	w.tourChecks(sha)
	w.tourCI(sha)
	w.tourEnding()
	w.tourManifest()
	return w
}

func TestEveryRouteWorks(t *testing.T) {
	for _, enterprise := range []bool{false, true} {
		w := tour(t, enterprise)
		requests := w.hub.Requests()
		for _, rt := range routes {
			if !slices.ContainsFunc(requests, func(r Request) bool { return r.Route == rt.pattern && r.Status == rt.status }) {
				t.Errorf("the tour never got %d from %s", rt.status, rt.pattern)
			}
		}
	}
}

func (w *world) tourApp() {
	jwt, id := w.jwt(), fmt.Sprint(w.repo.InstallationID())
	w.equal(w.as(jwt, 200, "GET /app", "").get("slug"), "ralph")
	w.equal(w.as(jwt, 200, "GET /app/hook/config", "").get("content_type"), "json")
	w.equal(w.as(jwt, 200, "GET /app/installations", "").get("0.id"), id)
	w.equal(w.as(jwt, 200, "GET /app/installations/"+id, "").get("account.login"), "acme")
	w.equal(w.as(jwt, 200, "GET "+shop+"/installation", "").get("id"), id)
	scoped := w.mint(`{"repositories":["shop"]}`)
	w.equal(w.as(scoped, 200, "GET /installation/repositories", "").get("repositories.0.full_name"), "acme/shop")
	w.as(scoped, 204, "DELETE /installation/token", "")
	w.as(scoped, 401, "GET "+shop, "")
	w.equal(w.as(w.hub.UserToken("writer"), 200, "GET /user", "").get("login"), "writer")
	w.equal(w.as("", 200, "GET /users/ralph%5Bbot%5D", "").get("type"), "Bot")
	w.equal(w.api(200, "GET ", "").get("clone_url"), w.repo.CloneURL())
	for login, want := range map[string]string{
		"admin": "admin admin", "maintainer": "write maintain", "Writer": "write write",
		"triager": "read triage", "reader": "read read", "stranger": "none ",
	} {
		a := w.api(200, "GET /collaborators/"+login+"/permission", "")
		w.equal(a.get("permission")+" "+a.get("role_name"), want)
	}
	w.hub.DeleteUser("gone")
	w.api(404, "GET /collaborators/gone/permission", "")
	w.repo.SetRules(Rule{Type: "required_signatures", Branches: "ralph/**"})
	w.equal(w.api(200, "GET /rules/branches/ralph%2F1-x", "").get("0.type"), "required_signatures")
	w.equal(w.api(200, "GET /rules/branches/main", "").body, "[]")
}

func (w *world) tourIssues() {
	w.repo.OpenIssue("writer", "Totals", "first", "ralph")
	w.repo.OpenIssue("stranger", "Other", "")
	w.repo.EditBody("stranger", 1, "second")
	w.repo.EditTitle("writer", 1, "Add totals")
	w.equal(w.api(200, "GET /issues?labels=Ralph", "").get("#"), "1")
	w.equal(w.api(200, "GET /issues/1", "").get("body"), "second")
	w.equal(w.api(200, "PATCH /issues/2", `{"state":"closed"}`).get("state"), "closed")
	w.equal(w.api(200, "GET /issues", "").get("#"), "1")
	w.repo.Reopen("writer", 2)
	w.api(201, "POST /labels", `{"name":"ralph:running","color":"00ff00"}`)
	w.contains(w.api(422, "POST /labels", `{"name":"Ralph"}`).body, "already_exists")
	w.equal(w.api(200, "GET /labels/ralph:running", "").get("color"), "00ff00")
	w.equal(w.api(200, "POST /issues/1/labels", `{"labels":["ralph:running","ralph"]}`).get("#"), "2")
	w.equal(w.api(200, "POST /issues/1/labels", `["a/b"]`).get("#"), "3")
	w.api(200, "DELETE /issues/1/labels/a%2Fb", "")
	w.api(404, "DELETE /issues/1/labels/a%2Fb", "")
	w.equal(w.api(200, "GET /labels", "").get("#"), "3")
	w.equal(w.api(200, "GET /issues/1/labels", "").get("1.name"), "ralph:running")
	w.repo.AddSubIssue(1, 2)
	w.equal(w.api(200, "GET /issues/1/sub_issues", "").get("0.number"), "2")
	events := w.api(200, "GET /issues/1/events", "")
	w.equal(events.get("0.event")+events.get("0.actor.login")+events.get("0.label.name"), "labeledwriterralph")
}

func (w *world) tourComments() {
	id := w.api(201, "POST /issues/1/comments", `{"body":"one"}`).get("id")
	w.api(422, "POST /issues/1/comments", `{"body":%q}`, strings.Repeat("é", maxBody+1))
	w.api(422, "POST /issues/1/comments", `{"body":" "}`)
	w.api(200, "PATCH /issues/comments/"+id, `{"body":%q}`, strings.Repeat("é", maxBody))
	w.equal(w.api(200, "GET /issues/comments/"+id, "").get("user.login"), "ralph[bot]")
	w.api(201, "POST /issues/comments/"+id+"/reactions", `{"content":"eyes"}`)
	w.api(200, "POST /issues/comments/"+id+"/reactions", `{"content":"eyes"}`)
	w.api(422, "POST /issues/comments/"+id+"/reactions", `{"content":"wave"}`)
	w.equal(w.api(200, "GET /issues/comments/"+id+"/reactions", "").get("#"), "1")
	w.equal(w.repo.Reactions(w.repo.Comments(1)[0].ID), []string{"eyes"})
	w.repo.Comment("writer", 2, "elsewhere")
	w.equal(w.api(200, "GET /issues/1/comments", "").get("#"), "1")
	w.equal(w.api(200, "GET /issues/comments", "").get("#"), "2")
	w.api(204, "DELETE /issues/comments/"+id, "")
	w.api(404, "PATCH /issues/comments/"+id, `{"body":"x"}`)
}

func (w *world) tourGitData() string {
	main := w.api(200, "GET /git/ref/heads/main", "").get("object.sha")
	w.equal(w.api(200, "GET /contents/README.md?ref=main", "").get("encoding"), "base64")
	w.api(404, "GET /contents/absent", "")
	base := w.api(200, "GET /git/commits/"+main, "").get("tree.sha")
	blob := w.api(201, "POST /git/blobs", `{"content":"AAEC","encoding":"base64"}`).get("sha")
	tree := w.api(201, "POST /git/trees", `{"base_tree":%q,"tree":[{"path":"bin/run","mode":"100755","sha":%q},
		{"path":"link","mode":"120000","content":"bin/run"},{"path":"dir/a b.txt","mode":"100644","sha":null},
		{"path":"sub","mode":"160000","sha":%q}]}`, base, blob, main).get("sha")
	w.api(422, "POST /git/trees", `{"base_tree":%q,"tree":[{"path":"absent","mode":"100644","sha":null}]}`, base)
	unsigned := w.api(201, "POST /git/commits", `{"message":"m","tree":%q,"parents":[%q],"author":{"name":"a","email":"a@example.com"}}`, tree, main)
	w.equal(unsigned.get("verification.reason"), "unsigned")
	signed := w.api(201, "POST /git/commits", `{"message":"m","tree":%q,"parents":[%q]}`, tree, main)
	w.equal(signed.get("verification.verified"), "true")
	sha := signed.get("sha")
	w.api(201, "POST /git/refs", `{"ref":"refs/heads/ralph/1-x","sha":%q}`, main)
	w.contains(w.api(422, "PATCH /git/refs/heads/ralph/1-x", `{"sha":%q}`, unsigned.get("sha")).body, "verified signatures")
	w.api(200, "PATCH /git/refs/heads/ralph/1-x", `{"sha":%q}`, sha)
	w.contains(w.api(422, "PATCH /git/refs/heads/ralph/1-x", `{"sha":%q}`, main).body, "not a fast forward")
	w.equal(must(w.repo.Files("ralph/1-x")), map[string]string{"README.md": "100644", "bin/run": "100755", "link": "120000", "sub": "160000"})
	w.equal(must(w.repo.File(sha, "bin/run")), "\x00\x01\x02")
	w.api(201, "POST /git/refs", `{"ref":"refs/ralph/1","sha":%q}`, main)
	w.equal(w.api(200, "GET /git/matching-refs/ralph/", "").get("0.ref"), "refs/ralph/1")
	w.api(204, "DELETE /git/refs/ralph/1", "")
	w.repo.RequireChecks("main", "test")
	w.equal(w.api(200, "GET /branches/main", "").get("protection.required_status_checks.contexts.0"), "test")
	w.repo.RequireChecks("main")
	w.api(404, "GET /git/ref/ralph/1", "")
	return sha
}

func (w *world) tourPulls() {
	const open = `{"title":"Totals","head":"ralph/1-x","base":"main","draft":true}`
	node := w.api(201, "POST /pulls", open).get("node_id")
	w.contains(w.api(422, "POST /pulls", open).body, "A pull request already exists for acme:ralph/1-x.")
	w.equal(must(w.repo.OpenPull("stranger", NewPull{Title: "Fork", Head: "ralph/1-x", Fork: Files{"f": "f"}})), 4)
	w.equal(w.api(200, "GET /pulls", "").get("0.head.repo.full_name"), "stranger/shop")
	w.equal(w.api(200, "GET /pulls?head=acme:ralph/1-x", "").get("#"), "1")
	w.equal(w.api(200, "GET /pulls/3", "").get("mergeable"), "true")
	w.contains(w.api(200, "GET /issues/3", "").get("pull_request.html_url"), "/pull/3")
	w.api(200, "PATCH /pulls/3", `{"body":"Closes #1"}`)
	w.api(405, "PUT /pulls/3/merge", "")
	for _, step := range [][2]string{
		{"markPullRequestReadyForReview", "false"}, {"convertPullRequestToDraft", "true"}, {"markPullRequestReadyForReview", "false"},
	} {
		a := w.graph(w.token, fmt.Sprintf(`mutation { m: %s(input: {pullRequestId: %q}) { pullRequest { isDraft } } }`, step[0], node))
		w.equal(a.get("data.m.pullRequest.isDraft"), step[1])
	}
	w.api(422, "POST /pulls/3/requested_reviewers", `{"reviewers":["stranger"]}`)
	w.equal(w.api(201, "POST /pulls/3/requested_reviewers", `{"reviewers":["writer"]}`).get("requested_reviewers.0.login"), "writer")
	w.repo.Comment("writer", 3, "/ralph status")
	w.repo.Label("writer", 3, "urgent")
	w.repo.Unlabel("writer", 3, "urgent")
	review := w.repo.Review("writer", 3, ChangesRequested, "no", ReviewComment{Path: "link", Line: 1, Body: "why?"})
	w.equal(w.api(200, "GET /pulls/3/reviews", "").get("0.state"), "CHANGES_REQUESTED")
	thread := w.api(200, fmt.Sprintf("GET /pulls/3/reviews/%d/comments", review), "").get("0.id")
	w.api(201, "POST /pulls/3/comments/"+thread+"/replies", `{"body":"because"}`)
	w.api(201, "POST /pulls/3/comments", `{"body":"and so","in_reply_to":%s}`, thread)
	w.equal(w.api(200, "GET /pulls/3/comments", "").get("2.in_reply_to_id"), thread)
	w.api(201, "POST /pulls/comments/"+thread+"/reactions", `{"content":"eyes"}`)
	threads := w.graph(w.token, `{ repository(owner: "acme", name: "shop") { pullRequest(number: 3) { reviewThreads(first: 5) { nodes { id } } } } }`)
	resolved := w.graph(w.token, fmt.Sprintf(`mutation { m: resolveReviewThread(input: {threadId: %q}) { thread { isResolved } } }`,
		threads.get("data.repository.pullRequest.reviewThreads.nodes.0.id")))
	w.equal(resolved.get("data.m.thread.isResolved"), "true")
}

func (w *world) tourChecks(sha string) {
	const note = `{"path":"a","start_line":1,"end_line":1,"annotation_level":"warning","message":"m"}`
	w.api(422, "POST /check-runs", `{"name":"Ralph","head_sha":%q}`, strings.Repeat("1", 40))
	id := w.api(201, "POST /check-runs", `{"name":"Ralph","head_sha":%q,"status":"in_progress"}`, sha).get("id")
	for _, refused := range []string{
		`{"status":"completed"}`,
		`{"output":{"summary":"s"}}`,
		`{"output":{"title":"t","summary":"` + strings.Repeat("é", 33000) + `"}}`,
		`{"output":{"title":"t","summary":"s","annotations":[` + strings.Repeat(note+",", 50) + note + `]}}`,
		`{"actions":[{"label":"A label that is too long","description":"d","identifier":"retry"}]}`,
	} {
		w.api(422, "PATCH /check-runs/"+id, "%s", refused)
	}
	for range 2 {
		w.api(200, "PATCH /check-runs/"+id, `{"conclusion":"failure","output":{"title":"t","summary":"s","annotations":[%s]},
			"actions":[{"label":"Retry","description":"d","identifier":"retry"}]}`, note)
	}
	w.equal(w.api(200, "GET /check-runs/"+id, "").get("status"), "completed")
	w.equal(w.api(200, "GET /check-runs/"+id+"/annotations", "").get("#"), "2")
	run := w.repo.CheckRuns(sha)[0]
	w.ok(w.repo.PressButton("writer", run.ID, "retry"))
	w.equal(w.repo.PressButton("writer", run.ID, "other") != nil, true)
	w.repo.Rerun("writer", run.ID)
}

func (w *world) tourCI(sha string) {
	w.repo.RunCI(CI{SHA: sha, Name: "deploy", Status: "waiting", Environment: "production"})
	w.repo.RunCI(CI{SHA: sha, Conclusion: "cancelled"})
	job := fmt.Sprint(w.repo.RunCI(CI{SHA: sha, Conclusion: "failure", Log: "FAIL\n"}))
	w.equal(w.api(200, "GET /commits/ralph/1-x/check-runs", "").get("total_count"), "3")
	w.equal(w.api(200, "GET /commits/"+sha+"/check-runs?check_name=test&filter=all", "").get("total_count"), "2")
	w.api(403, "PATCH /check-runs/"+job, `{"conclusion":"success"}`)
	run := w.api(200, "GET /actions/runs?status=failure&head_sha="+sha, "").get("workflow_runs.0.id")
	w.equal(w.api(200, "GET /actions/runs/"+run, "").get("pull_requests.0.number"), "3")
	w.equal(w.api(200, "GET /actions/runs/"+run+"/jobs", "").get("jobs.0.id"), job)
	w.equal(w.api(200, "GET /actions/jobs/"+job, "").get("run_id"), run)
	link := w.api(302, "GET /actions/jobs/"+job+"/logs", "").header.Get("Location")
	w.as(w.token, 403, "GET "+link, "")
	w.contains(w.as("", 200, "GET "+link, "").body, "Z FAIL\n")
	w.repo.SetStatus(sha, "ci", "failure", "red")
	w.equal(w.api(200, "GET /commits/"+sha+"/status", "").get("state"), "failure")
	w.api(201, "POST /statuses/"+sha, `{"state":"success","context":"ci"}`)
	w.equal(w.api(200, "GET /commits/"+sha+"/status", "").get("state"), "success")
	w.equal(w.api(200, "GET /commits/"+sha+"/statuses", "").get("#"), "2")
}

func (w *world) tourEnding() {
	sha := w.push("ralph/1-x", Files{"more": "more\n"})
	w.equal(w.repo.Pull(3).HeadSHA, sha)
	w.equal(w.api(200, "PUT /pulls/3/merge", "").get("sha"), must(w.repo.Resolve("main")))
	w.equal([]bool{w.repo.Pull(3).Merged, w.repo.Issue(1).Open}, []bool{true, false})
	w.repo.Close("writer", 4)
	w.repo.Reopen("writer", 4)
	w.repo.Rename("admin", "store")
	w.api(301, "GET ", "")
	w.hub.Suspend("acme")
	w.hub.Unsuspend("acme")
	w.repo.RemoveFromInstallation()
	w.hub.Uninstall("acme")
}

func (w *world) submitManifest(status int, manifest string) answer {
	w.Helper()
	return w.as("", status, "POST "+w.hub.URL()+"/organizations/acme/settings/apps/new?state=s1",
		"manifest="+url.QueryEscape(manifest), "Content-Type", "application/x-www-form-urlencoded")
}

func (w *world) tourManifest() {
	const start = `{"name":"Ralph (acme)","url":"https://example.com","redirect_url":"http://127.0.0.1:1/back"`
	w.contains(w.submitManifest(422, start+`,"hook_attributes":{"url":"http://localhost/webhook"}}`).body, "public Internet")
	w.contains(w.submitManifest(422, start+`,"default_events":["issues"]}`).body, "not supported by permissions")
	back := must(url.Parse(w.submitManifest(302, start+`,"default_permissions":{"issues":"write"}}`).header.Get("Location"))).Query()
	w.equal(back.Get("state"), "s1")
	convert := "POST /app-manifests/" + back.Get("code") + "/conversions"
	app := w.as("", 201, convert, "")
	w.as("", 404, convert, "")
	w.equal([]string{app.get("slug"), app.get("pem")}, []string{"ralph-acme", string(w.hub.App().PrivateKey)})
	w.equal(w.as(w.jwt(), 200, "GET /app/installations", "").body, "[]")
	w.as("", 200, "GET "+app.get("html_url")+"/installations/new", "")
	w.as(w.mint(""), 200, "GET /repos/acme/store/issues", "")
}
