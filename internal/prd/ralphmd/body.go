package ralphmd

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxPlaceholders = 100

var (
	// braces matches an escaped pair of braces, or a name between two pairs.
	braces = regexp.MustCompile(`\\\{\{|\{\{\s*([A-Za-z_][\w-]*)(?:\.([^\s{}]*))?\s*\}\}`)
	link   = regexp.MustCompile(`\]\(([^\s()#?:{}]+)[)#]`)
)

// placeholder is {{ scope.name }}, or an escaped pair of braces when scope is empty.
type placeholder struct {
	start, end  int
	scope, name string
}

func placeholders(text string) []placeholder {
	var found []placeholder
	for _, m := range braces.FindAllStringSubmatchIndex(text, -1) {
		p := placeholder{start: m[0], end: m[1]}
		if m[2] >= 0 {
			p.scope = text[m[2]:m[3]]
		}
		if m[4] >= 0 {
			p.name = text[m[4]:m[5]]
		}
		// ${{ secrets.TOKEN }} is a quotation from a GitHub workflow.
		foreign := p.scope != "" && p.scope != "args" && p.scope != "commands" && strings.HasSuffix(text[:p.start], "$")
		if !foreign {
			found = append(found, p)
		}
	}
	return found
}

// lineCounter turns rising offsets into line numbers in one pass.
type lineCounter struct {
	text         string
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	c.line += strings.Count(c.text[c.offset:offset], "\n")
	c.offset = offset
	return c.line
}

func (l *loader) checkBody(firstLine int) {
	if strings.TrimSpace(l.Body) == "" {
		l.warn(firstLine, "the body is empty, so the agent gets no instructions")
	}
	lines, count := lineCounter{text: l.Body, line: firstLine}, 0
	for _, p := range placeholders(l.Body) {
		line, written := lines.at(p.start), l.Body[p.start:p.end]
		switch {
		case p.scope == "":
		case p.scope == "commands" && l.hasCommand(p.name), p.scope == "args" && slices.Contains(l.Args, p.name):
			if count++; count == maxPlaceholders+1 {
				l.fail(line, "the body has more than %d placeholders; remove some", maxPlaceholders)
			}
		case p.scope == "commands", p.scope == "args":
			l.fail(line, "unknown placeholder %.100q; declare it under %s in the frontmatter, or correct its name", written, p.scope)
		default:
			l.fail(line, `unknown placeholder %.100q; use {{ commands.NAME }} or {{ args.NAME }}, or write \{{ to keep the braces`, written)
		}
	}
	lines = lineCounter{text: l.Body, line: firstLine}
	for _, m := range link.FindAllStringSubmatchIndex(l.Body, maxNames) {
		name, err := url.PathUnescape(l.Body[m[2]:m[3]])
		if err == nil && strings.Contains(name, ".") && place(l.dir, name) != inside {
			l.warn(lines.at(m[0]), "a link %s", missing(name))
		}
	}
}

// fill replaces the body's placeholders in one pass, so that nothing in a value is read as one.
func fill(body string, commands, args map[string]string) string {
	var b strings.Builder
	from := 0
	for _, p := range placeholders(body) {
		b.WriteString(body[from:p.start])
		switch p.scope {
		case "commands":
			b.WriteString(commands[p.name])
		case "args":
			b.WriteString(args[p.name])
		default:
			b.WriteString("{{")
		}
		from = p.end
	}
	return b.String() + body[from:]
}
