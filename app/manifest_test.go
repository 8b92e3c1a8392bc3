package app

import (
	"fmt"
	"testing"
)

type manifestFields struct {
	Hook struct {
		URL    string
		Active bool
	} `json:"hook_attributes"`
	Public      *bool
	RedirectURL string            `json:"redirect_url"`
	Permissions map[string]string `json:"default_permissions"`
	Events      []string          `json:"default_events"`
}

func TestManifestForms(t *testing.T) {
	for _, c := range []struct {
		manifest     Manifest
		action, hook string
	}{
		{Manifest{State: "a b"}, "https://github.com/settings/apps/new?state=a+b", placeholderHook + " false"},
		{
			Manifest{APIURL: "https://api.hub.test/api/v3/", Org: "acme", PublicURL: "https://ralph.test/", State: "s"},
			"https://api.hub.test/organizations/acme/settings/apps/new?state=s", "https://ralph.test/webhook true",
		},
		{
			Manifest{APIURL: "http://127.0.0.1:9", PublicURL: "http://localhost:3000/webhook", State: "s"},
			"http://127.0.0.1:9/settings/apps/new?state=s", "http://localhost:3000/webhook true",
		},
	} {
		c.manifest.RedirectURL = "http://127.0.0.1:1/done"
		action, text, err := c.manifest.Form()
		check(t, err)
		got := parse[manifestFields](t, text)
		equal(t, "action", action, c.action)
		equal(t, "hook", fmt.Sprintf("%s %v", got.Hook.URL, got.Hook.Active), c.hook)
		equal(t, "public", got.Public, new(false))
		equal(t, "redirect", got.RedirectURL, c.manifest.RedirectURL)
		permissions, events := Identity{Permissions: got.Permissions, Events: got.Events}.Lacks()
		equal(t, "what the new App lacks", len(permissions)+len(events), 0)
	}
	_, _, err := Manifest{PublicURL: "ralph.test"}.Form()
	mentions(t, err, "https://")
	_, _, err = Manifest{PublicURL: "http://localhost:3000"}.Form()
	mentions(t, err, "cannot reach")
}

func TestLacks(t *testing.T) {
	granted := map[string]string{"metadata": "read", "contents": "read", "issues": "write", "pull_requests": "write", "actions": "write"}
	permissions, events := Identity{Permissions: granted, Events: []string{"issues", "pull_request", "push", "workflow_run"}}.Lacks()
	equal(t, "permissions", permissions, []string{"checks: write", "contents: write"})
	equal(t, "events", events, []string{"issue_comment", "pull_request_review", "pull_request_review_comment", "pull_request_review_thread"})
	equal(t, "an installation's", Installation{Permissions: granted}.Lacks(), permissions)
}
