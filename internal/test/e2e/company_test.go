package e2e

import (
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func TestGrantsAndDefaultsReachOnlyWhereTheyShould(t *testing.T) {
	const region, token = "eu-central-1", "a-token-of-the-registry"
	// Setup saves the token, as `npm config set` would.
	defaults := plantFile(t, "defaults.json", `{"mcp": true, "ci": {"ignore": ["title"]}, "setup": "echo token=$NPM_TOKEN >>$TMPDIR/npmrc"}`)
	w, _ := start(t, `"acceptance": {"enabled": false}`,
		fakehub.Files{".mcp.json": `{"mcpServers": {"docs": {"url": "https://${TEAM}.example.test/${NPM_TOKEN}"}}}`},
		"RALPH_DEFAULTS_FILE="+defaults, "RALPH_GRANT_ENV=acme/other=AWS_REGION,CLAUDE_CODE_USE_BEDROCK,PIP_INDEX_URL:setup;acme/shop=NPM_TOKEN:setup,TEAM:plain",
		"AWS_REGION="+region, "NPM_TOKEN="+token, "TEAM=platform-team", "CLAUDE_CODE_USE_BEDROCK=1", "PIP_INDEX_URL=https://127.0.0.1/"+token)
	w.implementing(func(session) string {
		return `{ echo ` + region + ` "[$AWS_REGION]" "[$NPM_TOKEN$PIP_INDEX_URL]" $TEAM; cat "$TMPDIR/npmrc" "$RALPH_MCP_CONFIG"; } >seen.txt` + "\n"
	})
	r := w.label(strings.Replace(stories(1), "It prints its id", "The bucket is in "+region, 1)).done()
	w.wantText("what the session saw", r.file("seen.txt"), region+" [] [] platform-team\ntoken=[REDACTED]\n", `"https://platform-team.example.test/"`)
	w.wantText("the prompt", w.wantSessions("implement", "US-001", 1)[0].Prompt, "The bucket is in "+region)
	w.wantText("the description", r.pull().Body, "The bucket is in "+region)

	r.ci(fakehub.CI{Name: "title", Conclusion: "failure"})
	r.ci(fakehub.CI{Name: "mac", Conclusion: "failure", Workflow: "cancelled"})
	r.awaitStatus("`mac` is **red**")
	w.wantNoText("the status", r.status(), "`title`")
	w.wantSessions("", "BUG-001", 0)
}

func TestSetupThatCannotDoWithoutItsGrantCostsNoSession(t *testing.T) {
	w, _ := start(t, `"setup": "test -n \"$NPM_TOKEN\""`, nil, "RALPH_GRANT_ENV=acme/shop=NPM_TOKEN:setup", "NPM_TOKEN=a-token-of-the-registry")
	w.wantText("the status", w.label(stories(1)).blocked().status(), "would fail after any story")
	w.wantSessions("", "", 0)
}
