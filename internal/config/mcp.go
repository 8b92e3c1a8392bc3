package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
)

// MCPFileName is where a repository lists its MCP servers.
const MCPFileName = ".mcp.json"

// MCPServer is an entry of .mcp.json. It has either a Command or a URL.
type MCPServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Map returns a copy in which f has replaced each value that may name a variable.
func (s MCPServer) Map(f func(string) string) MCPServer {
	s.Command, s.URL, s.Args, s.Env, s.Headers = f(s.Command), f(s.URL), slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	for i, arg := range s.Args {
		s.Args[i] = f(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = f(value)
		}
	}
	return s
}

var mcpName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// LoadMCP sets MCPServers from the root of fsys, if MCP is on. Without a file there are none.
func (c *Config) LoadMCP(fsys fs.FS) error {
	if !c.MCP {
		return nil
	}
	data, err := readFile(fsys, MCPFileName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	root, err := parseJSON(MCPFileName, data)
	if err != nil {
		return err
	}
	root.node.Standardize()
	var file struct {
		Servers map[string]MCPServer `json:"mcpServers"`
	}
	if err := json.Unmarshal(root.node.Pack(), &file); err != nil || file.Servers == nil {
		return refuse(`%s: write {"mcpServers": {"name": {"command": "...", "args": ["..."]}}}, with every value in quotes`, MCPFileName)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		switch s := file.Servers[name]; {
		case !mcpName.MatchString(name):
			return refuse("%s: %q is not a valid name; use up to 64 letters, digits, _ and -", MCPFileName, shorten(name))
		case (s.Command == "") == (s.URL == ""):
			return refuse(`%s: give the server %q either a "command" or a "url"`, MCPFileName, name)
		case s.URL != "" && s.Type == "":
			s.Type = "http"
			file.Servers[name] = s
		}
	}
	c.MCPServers = file.Servers
	return nil
}
