package agent

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strconv"

	"ralph/internal/proc"
)

var claude = adapter{
	name:       "claude",
	api:        anthropicAPI,
	programs:   []string{"claude"},
	install:    "npm install -g @anthropic-ai/claude-code",
	login:      "run `claude auth login`",
	keys:       keyNames(anthropicAPI),
	streamFlag: "stream-json",
	prepare:    prepareClaude,
	newReader:  func() reader { return &claudeReader{} },
	checkLogin: checkClaudeLogin,
}

func prepareClaude(l *launch) []string {
	if !l.signed {
		l.connect(anthropicAPI)
	}
	configureClaude(l)
	// Partial messages keep a long answer from looking idle, and carry the token counts of a session that is killed.
	args := []string{"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence"}
	if l.Role.readOnly() {
		args = append(args, "--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob")
	} else {
		args = append(args, "--dangerously-skip-permissions")
	}
	// Any other setting source lets the repository's files run hooks and redirect requests.
	if l.host.Worker || l.Role.readOnly() {
		args = append(args, "--setting-sources", "user", "--strict-mcp-config")
		if l.Instructions != "" {
			args = append(args, "--append-system-prompt-file", l.write("instructions.md", l.Instructions))
		}
	}
	switch {
	case !l.host.Worker:
		l.inherit("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")
	case l.Role.readOnly():
		args = append(args, "--restricted")
	default:
		l.expose(".claude/skills", "home/.claude/skills")
		l.expose(".claude/rules", "home/.claude/rules")
		l.expose("AGENTS.md", "home/.claude/CLAUDE.md")
	}
	if servers := l.mcpServers(); len(servers) > 0 {
		args = append(args, "--mcp-config", l.write("mcp.json", mcpJSON(servers)))
	}
	if l.BudgetUSD > 0 {
		args = append(args, "--max-budget-usd", strconv.FormatFloat(l.BudgetUSD, 'f', -1, 64))
	}
	return slices.Concat(args, option("--model", l.Model), option("--add-dir", l.ReadDirs...))
}

func configureClaude(l *launch) {
	// A background command would keep the process alive for ten minutes after its result.
	l.offer("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
	if os.Geteuid() == 0 {
		// Without this, Claude Code refuses to skip permission prompts as root.
		l.offer("IS_SANDBOX", "1")
	}
	if l.host.Worker {
		l.inheritModelSettings()
		l.set("CLAUDE_CONFIG_DIR", l.dir.path("home/.claude"))
		l.offer("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
		l.offer("DISABLE_AUTOUPDATER", "1")
	}
}

var claudeLoggedOut = regexp.MustCompile(`"loggedIn":\s*false`)

func checkClaudeLogin(ctx context.Context, site proc.Site, program string) error {
	said, err := askStatus(ctx, site, program, "auth", "status")
	if claudeLoggedOut.MatchString(said) {
		return errNoLogin
	}
	return err
}
