package webhook

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/trigger"
)

// translated delivers the usual envelope with more fields, which win over it.
func translated(t *testing.T, event, action, fields string) []trigger.Event {
	t.Helper()
	q := &memoryQueue{}
	body := fmt.Sprintf(`{%s,"action":%q,%s}`, envelope, action, fields)
	if status := serve(newReceiver(t, Config{Queue: q}), delivery(event, body)); status != 202 && status != 204 {
		t.Errorf("status %d for %s", status, body)
	}
	return q.events
}

func TestRules(t *testing.T) {
	const (
		fromBot  = `,"sender":{"login":"helper[bot]","type":"Bot"}`
		ours     = `"issue":{"number":3,"labels":[{"name":"bug"},{"name":"Ralph"}]}`
		theirs   = `"issue":{"number":3,"labels":[{"name":"ralph:done"}]}`
		bare     = `"issue":{"number":3}`
		onPull   = `"issue":{"number":4,"pull_request":{"url":"x"}}`
		botPull  = `"pull_request":{"number":4,"user":{"type":"Bot"}}`
		userPull = `"pull_request":{"number":4,"user":{"type":"User"}}`
		pulls    = `"pull_requests":[{"number":4,"base":{"repo":{"id":1}}},{"number":9,"base":{"repo":{"id":2}}}]`
		retry    = `,"requested_action":{"identifier":"retry"}`
	)
	for _, c := range []struct{ event, action, fields, want string }{
		{"issues", "labeled", bare + `,"label":{"name":"RALPH"}`, "labelled #3"},
		{"issues", "labeled", ours + `,"label":{"name":"bug"}`, ""},
		{"issues", "labeled", ours + `,"label":{"name":"ralph"}` + fromBot, ""},
		{"issues", "labeled", ours, "changed #3"},
		{"issues", "opened", ours, "labelled #3"},
		{"issues", "opened", ours + fromBot, ""},
		{"issues", "opened", theirs, ""},
		{"issues", "edited", ours, "changed #3"},
		{"issues", "unlabeled", theirs + `,"label":{"name":"ralph"}` + fromBot, "changed #3"},
		{"issues", "unlabeled", ours + `,"label":{"name":"ralph:running"}`, ""},
		{"issues", "closed", ours, "changed #3"},
		{"issues", "closed", bare, "changed #3"},
		{"issues", "closed", `"issue":{"number":3,"labels":[{"name":"ralph:blocked"}]}`, "changed #3"},
		{"issues", "closed", `"issue":{"number":3,"labels":[]}`, ""},
		{"issues", "reopened", ours, "changed #3"},
		{"issues", "deleted", ours, "changed #3"},
		{"issues", "transferred", ours, "changed #3"},

		{"issue_comment", "created", theirs + `,"comment":{"body":"Thanks.\r\n/Ralph retry"}`, "commented #3"},
		{"issue_comment", "created", onPull + `,"comment":{"body":"/ralph stop"}`, "commented pull #4"},
		{"issue_comment", "created", ours + `,"comment":{"body":"Thanks, Ralph."}`, ""},
		{"issue_comment", "created", ours + `,"comment":{"body":"Say /ralph retry"}` + fromBot, ""},
		{"issue_comment", "created", ours + `,"comment":{"body":"Why, @shop-bot?"}`, "commented #3"},
		{"issue_comment", "created", `"issue":{"number":3,"labels":[{"name":"ralph:blocked"}]},"comment":{"body":"Use UTC"}`, "changed #3"},
		{"issue_comment", "created", `"issue":{"number":4,"pull_request":{},"user":{"type":"Bot"}},"comment":{"body":"Use UTC"}`, "changed pull #4"},
		{"issue_comment", "created", onPull + `,"comment":{"body":"Use UTC"}`, ""},
		{"issue_comment", "edited", ours + `,"comment":{"body":"/ralph stop"}`, ""},
		{"issue_comment", "deleted", ours + `,"comment":{"user":{"login":"ralph[bot]","type":"Bot"}}`, "changed #3"},
		{"issue_comment", "deleted", ours + `,"comment":{"user":{"type":"User"}}`, ""},

		{"pull_request", "closed", botPull, "changed pull #4"},
		{"pull_request", "closed", botPull + fromBot, "changed pull #4"},
		{"pull_request", "closed", `"pull_request":{"number":4}`, "changed pull #4"},
		{"pull_request", "closed", userPull, ""},
		{"pull_request", "reopened", botPull, "changed pull #4, pushed pull #4"},
		{"pull_request", "synchronize", botPull, "changed pull #4, pushed pull #4"},
		{"pull_request", "synchronize", botPull + fromBot, "pushed pull #4"},
		{"pull_request", "edited", userPull + `,"changes":{"base":{"ref":{"from":"old"}}}`, "pushed pull #4"},
		{"pull_request", "edited", userPull + `,"changes":{"body":{"from":"old"}}`, ""},
		{"pull_request", "opened", userPull, "pushed pull #4"},
		{"pull_request", "opened", `"pull_request":{"number":4,"head":{"repo":{"id":987654}}}`, ""},
		{"pull_request_review", "submitted", botPull, "changed pull #4"},
		{"pull_request_review", "submitted", userPull, ""},
		{"pull_request_review_comment", "created", botPull + fromBot, "changed pull #4"},
		{"pull_request_review_comment", "created", `"pull_request":{"number":4,"user":{"login":"helper[bot]"}}` + fromBot, ""},
		{"pull_request_review_comment", "created", userPull, ""},
		{"pull_request_review_thread", "unresolved", botPull, "changed pull #4"},
		{"pull_request_review_thread", "resolved", botPull, ""},

		{"check_run", "completed", `"check_run":{"name":"CI","conclusion":"failure","started_at":"soon",` + pulls + `}`, "checked pull #4"},
		{"check_run", "completed", `"check_run":{"name":"CI","conclusion":"success",` + pulls + `}`, ""},
		{"check_run", "completed", `"check_run":{"name":"CI","conclusion":"failure","pull_requests":[]}`, ""},
		{"check_run", "completed", `"check_run":{"name":"Ralph","conclusion":"failure",` + pulls + `}`, ""},
		{"check_run", "created", `"check_run":{"name":"CI","conclusion":null,` + pulls + `}`, ""},
		{"check_suite", "completed", `"check_suite":{"conclusion":"timed_out",` + pulls + `}`, "checked pull #4"},
		{"workflow_run", "completed", `"workflow_run":{"conclusion":"failure","pull_requests":[{"number":4},{"number":5}]}`, "checked pull #4, checked pull #5"},
		{"workflow_run", "completed", `"workflow_run":{"conclusion":"cancelled",` + pulls + `}`, ""},
		{"check_run", "requested_action", `"check_run":{"name":"Ralph",` + pulls + `}` + retry, "retry_pressed pull #4"},
		{"check_run", "requested_action", `"check_run":{"name":"Ralph",` + pulls + `},"requested_action":{"identifier":"fix"}`, ""},
		{"check_run", "rerequested", `"check_run":{"name":"Ralph","check_suite":{` + pulls + `}}`, "retry_pressed pull #4"},
		{"check_run", "rerequested", `"check_run":{"name":"CI",` + pulls + `}`, ""},

		{"installation", "suspend", `"repository":null`, "uninstalled #0"},
		{"installation", "created", `"repository":null`, ""},
		{"installation_repositories", "added", `"repositories_removed":[]`, ""},
	} {
		var got []string
		for _, e := range translated(t, c.event, c.action, c.fields) {
			got = append(got, fmt.Sprintf("%s%s #%d", e.Kind, map[bool]string{true: " pull"}[e.Pull], e.Number))
		}
		if got := strings.Join(got, ", "); got != c.want {
			t.Errorf("%s.%s with %s: got %q, want %q", c.event, c.action, c.fields, got, c.want)
		}
	}
}

func TestEventsCarryWhatTheWorkerNeeds(t *testing.T) {
	repo := trigger.Repo{Installation: 7, ID: 1, Owner: "Acme", Name: "shop"}
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	const account = `"repository":null,"installation":{"id":7,"account":{"login":"Acme"}}`
	for _, c := range []struct {
		event, action, fields string
		want                  []trigger.Event
	}{
		{
			"issues", "labeled", `"label":{"name":"ralph"},"issue":{"number":3,"title":"T","body":"B","updated_at":"2026-01-02T03:04:05Z"}`,
			[]trigger.Event{{Kind: trigger.Labelled, Repo: repo, Number: 3, Title: "T", Body: "B", At: at}},
		},
		{
			"issues", "labeled", `"label":{"name":"ralph"},"issue":{"number":3,"body":null,"updated_at":"yesterday"}`,
			[]trigger.Event{{Kind: trigger.Labelled, Repo: repo, Number: 3}},
		},
		{
			"issue_comment", "created", `"issue":{"number":3,"body":"B"},"comment":{"id":8,"body":"/ralph help","created_at":"2026-01-02T03:04:05Z"}`,
			[]trigger.Event{{Kind: trigger.Commented, Repo: repo, Number: 3, Body: "/ralph help", CommentID: 8, At: at}},
		},
		{
			"installation", "deleted", account,
			[]trigger.Event{{Kind: trigger.Uninstalled, Repo: trigger.Repo{Installation: 7, Owner: "Acme"}}},
		},
		{
			"installation_repositories", "removed", account + `,"repositories_removed":[{"id":1,"full_name":"Acme/shop"},{"name":"no id"}]`,
			[]trigger.Event{{Kind: trigger.Uninstalled, Repo: repo}},
		},
	} {
		c.want[0].Sender, c.want[0].Delivery = "writer", "d-1"
		if got := translated(t, c.event, c.action, c.fields); !slices.Equal(got, c.want) {
			t.Errorf("%s.%s:\n got %+v\nwant %+v", c.event, c.action, got, c.want)
		}
	}
}
