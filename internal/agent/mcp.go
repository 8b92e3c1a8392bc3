package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/config"
)

// reference is a variable in .mcp.json: ${NAME} or ${NAME:-default}.
var reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}`)

// mcpServers returns the servers that the session may use, with the variables that its checkout's commands get filled in.
// A read-only session has none: a server may change files, or be a script that the change under review has edited.
func (l *launch) mcpServers() map[string]config.MCPServer {
	l.askedForMCP = true
	servers := map[string]config.MCPServer{}
	if l.Role.readOnly() {
		return servers
	}
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(ref string) string {
			m := reference.FindStringSubmatch(ref)
			return cmp.Or(variables(l.Site.Env).get(m[1]), m[2])
		})
	}
	for name, s := range l.MCP {
		servers[name] = s.Map(expand)
	}
	return servers
}

// noteUnusedMCP tells of servers that the agent was not given.
func (l *launch) noteUnusedMCP(agent string) {
	if !l.askedForMCP && len(l.mcpServers()) > 0 && l.Activity != nil {
		l.Activity(fmt.Sprintf("Ralph cannot give MCP servers to %s here, so `mcp` has no effect", agent))
	}
}

func encode(v any) string {
	text, _ := json.Marshal(v) // Strings, and lists and maps of them, always encode.
	return string(text)
}

// mcpJSON returns the servers in the form of .mcp.json.
func mcpJSON(servers map[string]config.MCPServer) string {
	return encode(map[string]any{"mcpServers": servers})
}

func geminiMCP(servers map[string]config.MCPServer) string {
	for name, s := range servers {
		if s.Command != "" {
			s.Type = ""
			servers[name] = s
		}
	}
	return encode(servers)
}

// proxyVariables are set for each command where the network is closed.
var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "NODE_USE_ENV_PROXY"}

// codexMCP returns the servers as tables of config.toml. Codex passes a server only the variables that it is told to.
func codexMCP(l *launch) string {
	passed := slices.Clone(proxyVariables)
	for _, entry := range l.Site.Env {
		name, _, _ := strings.Cut(entry, "=")
		passed = append(passed, name)
	}
	var b strings.Builder
	servers := l.mcpServers()
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s := servers[name]
		fmt.Fprintf(&b, "\n[mcp_servers.%s]\n", jsonString(name))
		if s.Command == "" {
			fmt.Fprintf(&b, "url = %s\nhttp_headers = %s\n", jsonString(s.URL), tomlTable(s.Headers))
			continue
		}
		fmt.Fprintf(&b, "command = %s\nargs = %s\nenv = %s\nenv_vars = %s\n",
			jsonString(s.Command), encode(append([]string{}, s.Args...)), tomlTable(s.Env), encode(passed))
	}
	return b.String()
}

func tomlTable(values map[string]string) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, jsonString(name)+" = "+jsonString(values[name]))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}
