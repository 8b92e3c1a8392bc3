package command

import (
	"regexp"
	"slices"
	"strings"
)

type statementKind int

const (
	// otherStatement is whatever else make evaluates as it reads, such as export, vpath or $(eval ...).
	otherStatement statementKind = iota
	ruleStatement
	variableStatement
	includeStatement
)

// statement is a rule with its recipe, an assignment or a directive.
type statement struct {
	kind statementKind
	// name is a rule's targets or a variable's name, and value the prerequisites, the value or the included files.
	name, value string
	operator    string
	exported    bool
	recipe      []string
	// conditions are the conditional directives that it lies under.
	conditions string
	file       string
	// from and to are its bytes in the file.
	from, to int
}

// meaning is equal for statements that differ only in spacing and comments.
func (s *statement) meaning() string {
	export := ""
	if s.exported {
		export = "export"
	}
	return strings.Join(slices.Concat([]string{s.conditions, export, s.name, s.operator, s.value}, s.recipe), "\n")
}

var (
	makeComment     = regexp.MustCompile(`(^|[^\\])#.*`)
	makeConditional = regexp.MustCompile(`^(?:ifeq|ifneq|ifdef|ifndef|else|endif)(?:$|[\s(])`)
	makeModifiers   = regexp.MustCompile(`^(?:(?:export|override|private) +)*`)
	makeInclude     = regexp.MustCompile(`^(?:-|s)?include +([^=:+?!].*)`)
	makeMessage     = regexp.MustCompile(`^\$\((?:info|warning) [^$]*$`)
)

// makeParser splits a makefile into statements without evaluating it.
type makeParser struct {
	file, text string
	offset     int
	conditions []string
	statements []*statement
	// rule is the one that a line starting with a tab belongs to.
	rule *statement
}

func parseMakefile(file, text string) []*statement {
	p := &makeParser{file: file, text: text, offset: len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	for p.offset < len(text) {
		from := p.offset
		if line := p.next(); p.rule != nil && strings.HasPrefix(line, "\t") {
			p.recipeLine(line)
		} else {
			p.line(line, from)
		}
	}
	return p.statements
}

// next returns the next line, joined with its continuations.
func (p *makeParser) next() string {
	var joined strings.Builder
	for p.offset < len(p.text) {
		line, _, _ := strings.Cut(p.text[p.offset:], "\n")
		p.offset = min(p.offset+len(line)+1, len(p.text))
		line = strings.TrimSuffix(line, "\r")
		if (len(line)-len(strings.TrimRight(line, `\`)))%2 == 0 {
			joined.WriteString(line)
			break
		}
		joined.WriteString(line[:len(line)-1] + " ")
	}
	return joined.String()
}

func (p *makeParser) condition() string {
	return strings.Join(p.conditions[max(0, len(p.conditions)-maxDepth):], " ")
}

func (p *makeParser) recipeLine(line string) {
	line = strings.TrimSpace(line)
	if line == "" || strings.HasPrefix(strings.TrimLeft(line, "@"), "#") && !strings.Contains(line, "$") {
		return
	}
	if under := p.condition(); under != p.rule.conditions {
		line += " # " + under
	}
	p.rule.recipe, p.rule.to = append(p.rule.recipe, line), p.offset
}

func (p *makeParser) line(raw string, from int) {
	line := strings.Join(strings.Fields(makeComment.ReplaceAllString(raw, "$1")), " ")
	if line == "" || makeMessage.MatchString(line) {
		return
	}
	if makeConditional.MatchString(line) {
		p.conditional(line)
		return
	}
	s := &statement{conditions: p.condition(), file: p.file, from: from, value: line}
	p.statements, p.rule = append(p.statements, s), nil
	modifiers := makeModifiers.FindString(line)
	rest := line[len(modifiers):]
	start, end := separator(rest)
	switch include := makeInclude.FindStringSubmatch(line); {
	case include != nil:
		s.kind, s.value = includeStatement, include[1]
	case strings.HasPrefix(rest, "define "):
		s.kind, s.name, s.operator = variableStatement, strings.TrimRight(rest[len("define "):], " :+?!="), modifiers+rest
		s.value, s.exported = p.body(), strings.Contains(modifiers, "export")
	case start < 0:
	case rest[end-1] == '=':
		s.kind, s.exported = variableStatement, strings.Contains(modifiers, "export")
		s.name, s.operator, s.value = strings.TrimSpace(rest[:start]), modifiers+rest[start:end], strings.TrimSpace(rest[end:])
	default:
		prerequisites, _, inline := strings.Cut(rest[end:], ";")
		s.kind, p.rule = ruleStatement, s
		s.name, s.operator, s.value = strings.TrimSpace(line[:len(modifiers)+start]), rest[start:end], strings.TrimSpace(prerequisites)
		if _, recipe, _ := strings.Cut(raw, ";"); inline {
			s.recipe = []string{strings.TrimSpace(recipe)}
		}
	}
	s.to = p.offset
}

func (p *makeParser) conditional(line string) {
	line, last := line[:min(len(line), maxWord)], len(p.conditions)-1
	switch {
	case strings.HasPrefix(line, "if"):
		p.conditions = append(p.conditions, line)
	case last < 0:
	case strings.HasPrefix(line, "endif"):
		p.conditions = p.conditions[:last]
	case len(p.conditions[last]) < maxWord:
		p.conditions[last] += " " + line
	}
}

// body reads the lines of a define.
func (p *makeParser) body() string {
	var lines []string
	for depth := 1; p.offset < len(p.text); {
		line := strings.TrimSpace(p.next())
		if strings.HasPrefix(line, "define ") {
			depth++
		} else if strings.HasPrefix(line+" ", "endef ") {
			if depth--; depth == 0 {
				break
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// separator finds the colon of a rule or the operator of an assignment, outside any reference. It returns -1 without one.
func separator(line string) (start, end int) {
	depth := 0
	for i := range len(line) {
		switch c := line[i]; {
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth--
		case depth > 0:
		case c == '=':
			return len(strings.TrimRight(line[:i], "+?!")), i + 1
		case c == ':':
			end = len(line) - len(strings.TrimLeft(line[i:], ":"))
			if strings.HasPrefix(line[end:], "=") {
				end++
			}
			return i, end
		}
	}
	return -1, -1
}
