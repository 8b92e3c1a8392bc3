package ralphmd

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxNames bounds the commands, the arguments, and the entries of any other list or mapping that is read.
	maxNames  = 64
	maxScript = 8 << 10
)

var (
	validName = regexp.MustCompile(`^\w[\w-]{0,63}$`)
	// reservedArgs are flags of `ralph loop` itself.
	reservedArgs = []string{"max-iterations", "help"}
	absoluteURI  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:`)
)

// readFrontmatter works on nodes: no tag is acted on and no alias is expanded.
func (l *loader) readFrontmatter(text string) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		l.fail(0, "%s: the frontmatter is not valid YAML: %.200s; check its quotes and indentation", FileName, strings.TrimPrefix(err.Error(), "yaml: "))
		return
	}
	if len(document.Content) == 0 || isNull(document.Content[0]) {
		return
	}
	for key, value := range l.pairs(document.Content[0], "the frontmatter", "agent: claude -p") {
		switch name := strings.ToLower(key.Value); name {
		case "agent":
			if !isNull(value) {
				l.Agent = l.script(value, "agent", false)
			}
		case "commands":
			for _, item := range l.items(value, "commands") {
				l.readCommand(item)
			}
		case "args":
			for _, item := range l.items(value, "args") {
				l.readArg(item)
			}
		case "entry", "resources":
			l.checkDeclared(name, value)
			l.preserve(key, value)
		default:
			l.warn(key.Line, "the key %.64q has no effect; Ralph acts on agent, commands and args", key.Value)
			l.preserve(key, value)
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// pairs yields the keys and values of a mapping.
func (l *loader) pairs(n *yaml.Node, what, example string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n.Kind != yaml.MappingNode {
			l.fail(n.Line, "%s is not a mapping; write keys and values, such as %q", what, example)
			return
		}
		seen := map[string]bool{}
		for pair := range slices.Chunk(n.Content, 2) {
			name := strings.ToLower(pair[0].Value)
			if seen[name] && pair[0].Kind == yaml.ScalarNode {
				l.fail(pair[0].Line, "the key %.64q is set twice; remove one", pair[0].Value)
			} else if !yield(pair[0], pair[1]) {
				return
			}
			seen[name] = true
		}
	}
}

func (l *loader) items(n *yaml.Node, key string) []*yaml.Node {
	switch n = unalias(n); {
	case isNull(n):
	case n.Kind != yaml.SequenceNode:
		l.fail(n.Line, `%s is not a list; start each entry with "- "`, key)
	case len(n.Content) > maxNames:
		l.fail(n.Line, "%s has more than %d entries; remove some", key, maxNames)
	default:
		return n.Content
	}
	return nil
}

// text returns a scalar that is not blank, or "" after reporting why not.
func (l *loader) text(n *yaml.Node, what string) string {
	switch n = unalias(n); {
	case n.Kind != yaml.ScalarNode:
		l.fail(n.Line, "%s is not a string; write it as one, in quotes if it holds { [ or a colon", what)
	case isNull(n) || strings.TrimSpace(n.Value) == "":
		l.fail(n.Line, "%s is empty; fill it in", what)
	case len(n.Value) > maxScript || strings.ContainsRune(n.Value, 0):
		l.fail(n.Line, "%s is longer than %d KiB or holds a NUL; move it into a script", what, maxScript>>10)
	default:
		return strings.TrimSpace(n.Value)
	}
	return ""
}

func (l *loader) name(n *yaml.Node, what string) string {
	name := l.text(n, what)
	if name != "" && !validName.MatchString(name) {
		l.fail(n.Line, "%s is %.64q; use up to 64 letters, digits, _ and -", what, name)
		return ""
	}
	return name
}

func (l *loader) readCommand(n *yaml.Node) {
	var c Command
	before := len(l.problems)
	for key, value := range l.pairs(unalias(n), "a command", "name: tests") {
		switch strings.ToLower(key.Value) {
		case "name":
			c.Name = l.name(value, "a command's name")
		case "run":
			c.Run = l.script(value, "run", true)
		default:
			l.warn(key.Line, "a command's key %.64q has no effect; Ralph acts on name and run", key.Value)
		}
	}
	switch {
	case len(l.problems) > before:
	case c.Name == "" || c.Run == "":
		l.fail(n.Line, "a command lacks its name or its run; give it both")
	case l.hasCommand(c.Name):
		l.fail(n.Line, "two commands are named %q; rename one", c.Name)
	default:
		l.Commands = append(l.Commands, c)
	}
}

func (p *Package) hasCommand(name string) bool {
	return slices.ContainsFunc(p.Commands, func(c Command) bool { return c.Name == name })
}

func (l *loader) readArg(n *yaml.Node) {
	switch name := l.name(n, "an argument's name"); {
	case name == "":
	case slices.Contains(reservedArgs, name):
		l.fail(n.Line, "the argument %q is a flag of ralph loop itself; rename it", name)
	case slices.ContainsFunc(l.Args, func(other string) bool { return argVariable(other) == argVariable(name) }):
		l.fail(n.Line, "the argument %q is listed twice; remove or rename one", name)
	default:
		l.Args = append(l.Args, name)
	}
}

// script returns a shell command after checking the paths in it; see locate for strict.
func (l *loader) script(n *yaml.Node, key string, strict bool) string {
	script := l.text(n, key)
	found, err := locate(l.dir, script, strict)
	if err != nil {
		l.fail(n.Line, "%s %v", key, err)
	}
	for _, warning := range found.warnings {
		l.warn(n.Line, "%s %s", key, warning)
	}
	if slices.ContainsFunc(placeholders(script), func(p placeholder) bool { return p.scope == "args" || p.scope == "commands" }) {
		l.warn(n.Line, `%s holds a placeholder, which is filled in only in the body; a command reads an argument from "$RALPH_ARG_NAME"`, key)
	}
	return script
}

// checkDeclared checks the files that the format's earlier drafts list under entry and resources.
func (l *loader) checkDeclared(key string, n *yaml.Node) {
	paths := []*yaml.Node{unalias(n)}
	for i := 0; i < len(paths) && i < 16*maxNames; i++ {
		switch n := paths[i]; {
		case n.Kind == yaml.MappingNode:
			for pair := range slices.Chunk(n.Content, 2) {
				paths = append(paths, pair[1])
			}
		case n.Kind == yaml.SequenceNode:
			paths = append(paths, n.Content...)
		case n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.ScalarNode:
			paths = append(paths, n.Alias)
		case n.Kind == yaml.ScalarNode && !isNull(n):
			l.checkPath(key, n)
		}
	}
}

func (l *loader) checkPath(key string, n *yaml.Node) {
	if absoluteURI.MatchString(n.Value) && !strings.HasPrefix(strings.ToLower(n.Value), "file:") {
		return
	}
	name := strings.ReplaceAll(n.Value, `\`, "/")
	switch where := place(l.dir, name); {
	case where == outside, absoluteURI.MatchString(name):
		l.fail(n.Line, "%s %v", key, leaves(n.Value))
	case where == absent:
		l.warn(n.Line, "%s %s", key, missing(n.Value))
	}
}

func (l *loader) preserve(key, value *yaml.Node) {
	if l.Extra == nil {
		l.Extra = map[string]string{}
	}
	// Flow style keeps deep nesting from growing into indentation.
	if value.Kind == yaml.MappingNode || value.Kind == yaml.SequenceNode {
		value.Style = yaml.FlowStyle
	}
	text, err := yaml.Marshal(value)
	if err != nil {
		text = []byte(value.Value)
	}
	l.Extra[key.Value] = strings.TrimSpace(string(text))
}
