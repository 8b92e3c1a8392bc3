package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/internal/check/filetree"
	"ralph/internal/config"
	"ralph/internal/git"
)

const workflows = ".github/workflows"

// The places where coding agents and CodeRabbit keep settings, hooks, plugins and MCP servers.
var (
	agentDirs  = []string{".claude", ".codex", ".gemini", ".copilot", ".opencode", ".pi", ".amp", ".cursor"}
	agentFiles = []string{
		".mcp.json", ".claude.json", "opencode.json", "opencode.jsonc",
		".coderabbit.yaml", ".coderabbit.yml", "coderabbit.yaml", "coderabbit.yml", ".coderabbit.config.ts",
	}
	agentPaths = []string{".github/hooks", ".github/copilot", ".github/mcp.json", ".vscode/mcp.json", ".agents/plugins"}
)

// toolPaths hold installed programs that gates find on their PATH. A committed copy would reach a clean checkout too.
var toolPaths = []string{".venv", "node_modules/.bin"}

// guardPaths forbids changes to the files that are protected by name.
func (c *check) guardPaths() {
	aliases := c.aliases()
	for _, name := range c.paths {
		change := c.touched[name]
		what := c.protection(name, change.OldMode == git.ModeSymlink || change.NewMode == git.ModeSymlink)
		for _, a := range aliases {
			if rest, ok := filetree.Within(filetree.Fold(name), a.target); ok && what == "" {
				what = c.protection(path.Join(a.name, rest), false)
			}
		}
		if what != "" {
			c.forbid(name, what)
		}
	}
}

// protection says why a path is protected, or nothing. A link also stands for the directory that it could lead to.
func (c *check) protection(name string, link bool) string {
	folded := filetree.Fold(name)
	covers := func(protected string) bool {
		_, inside := filetree.Within(folded, protected)
		_, above := filetree.Within(protected, folded)
		return inside || link && above
	}
	switch {
	case covers(config.FileName):
		return "is Ralph's configuration and is protected"
	case c.Owned != nil && (c.Owned(name) || c.Owned(folded) || c.Owned(c.before.Respell(name))):
		return "holds the stories or their status and is written only by Ralph"
	case covers(workflows):
		return "belongs to the CI workflows and is protected"
	case folded == ".gitmodules" || folded == ".lfsconfig":
		return "says where a clone gets its files, which no gate can check, and is protected"
	case isAgentSetting(folded) || slices.ContainsFunc(agentPaths, covers):
		return "holds an agent's own settings or hooks and is protected"
	case slices.ContainsFunc(toolPaths, covers):
		return "lies among the installed programs that gates run and must not be committed"
	case matchesAny(c.Config.ProtectedPaths, folded):
		return "is protected by protected_paths in ralph.json"
	}
	return ""
}

// alias is a protected name that is a link, or lies behind one, and the place that it leads to.
type alias struct{ name, target string }

func (c *check) aliases() []alias {
	protected := slices.Concat([]string{config.FileName, workflows}, agentDirs, agentFiles, agentPaths)
	for _, dir := range agentDirs {
		for _, entry := range c.before.List(dir) {
			protected = append(protected, dir+"/"+entry)
		}
	}
	for _, pattern := range c.Config.ProtectedPaths {
		protected = append(protected, tidy(pattern))
	}
	var found []alias
	for _, name := range protected {
		target, links := c.before.Resolve(name)
		if len(links) == 0 {
			continue
		}
		for _, step := range append(links[1:], target) {
			found = append(found, alias{name, filetree.Fold(step)})
		}
	}
	return found
}

// isAgentSetting takes everything in an agent's directory for a setting, except skills and instructions.
func isAgentSetting(folded string) bool {
	parts := strings.Split(folded, "/")
	for i, part := range parts {
		rest := parts[i+1:]
		switch {
		case filetree.FixtureDirs[part]:
			return false
		case !slices.Contains(agentDirs, part):
			continue
		case len(rest) == 0:
			return true
		}
		switch rest[0] {
		case "skills", "skill":
			return false
		case "hooks", "agents", "agent":
			// The front matter of an agent's definition can hold hooks and permissions.
			return true
		}
		return path.Ext(folded) != ".md" && path.Ext(folded) != ".mdc"
	}
	return slices.Contains(agentFiles, path.Base(folded))
}

// tidy turns a path as people write it into one relative to the root.
func tidy(pattern string) string {
	return strings.TrimPrefix(path.Clean(strings.TrimSpace(pattern)), "/")
}

// matches reports whether a pattern names a path or a directory above it. A name such as app/[id]/page.tsx is
// taken literally first.
func matches(pattern, name string) bool {
	if _, ok := filetree.Within(name, pattern); ok {
		return true
	}
	if ok, _ := doublestar.Match(pattern, name); ok {
		return true
	}
	// A final * names the files of one directory, not everything below them.
	ok, _ := doublestar.Match(pattern+"/**", name)
	return ok && !strings.HasSuffix(pattern, "*")
}

// opens reports whether a writer's entries open a path. They mean only what they say, in the case they say it.
func opens(allowed []string, name string) bool {
	return slices.ContainsFunc(allowed, func(entry string) bool { return matches(tidy(entry), name) })
}

// matchesAny matches a folded path against configured globs. As in .gitignore, *.pem matches at any depth, and
// keys/* everything below keys.
func matchesAny(patterns []string, folded string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		anywhere := !strings.Contains(pattern, "/") && strings.Contains(pattern, "*")
		pattern = filetree.Fold(tidy(pattern))
		if anywhere {
			pattern = "**/" + pattern
		}
		return matches(pattern, folded) || matches(pattern+"/**", folded)
	})
}
