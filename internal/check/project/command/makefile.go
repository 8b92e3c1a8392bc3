package command

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
)

// makefileNames are in the order that make looks for them.
var makefileNames = []string{"GNUmakefile", "makefile", "Makefile"}

const (
	maxIncludes = 200
	// maxWork bounds the bytes expanded and the patterns tried in one makefile.
	maxWork = 2 << 20
)

// makeCall is where make runs, and the file that -f gives it, if any.
type makeCall struct{ dir, file string }

// makefile is what one call of make would read from a tree, with includes in place.
type makefile struct {
	call makeCall
	// files are all those read, and the links that lead to them.
	files      []string
	statements []*statement
	values     map[string]string
	// unread are the includes that name no file in the tree.
	unread      []*statement
	assignments map[string][]*statement
	// rules finds rules by their target. The targets of patterns hold a %, or cannot be known.
	rules    map[string][]*statement
	patterns []string
	phony    map[string]bool
	first    string
	// work is past maxWork once the makefile is too intricate to follow.
	work int
}

func loadMakefile(t *filetree.Tree, call makeCall) *makefile {
	m := &makefile{
		call: call, values: map[string]string{"MAKE": "make", "CURDIR": "$PWD", "PWD": "$PWD", "SHELL": "sh"},
		assignments: map[string][]*statement{}, rules: map[string][]*statement{}, phony: map[string]bool{},
	}
	candidates := makefileNames
	if call.file != "" {
		candidates = []string{call.file}
	}
	for _, name := range candidates {
		if m.include(t, name) {
			break
		}
	}
	return m
}

func (m *makefile) include(t *filetree.Tree, arg string) bool {
	name, ok := scope{dir: m.call.dir}.locate(strings.Replace(arg, "$PWD", ".", 1))
	if !ok || len(m.files) > maxIncludes {
		return false
	}
	if dir, glob := path.Split(name); strings.Contains(glob, "*") {
		for _, entry := range t.List(path.Clean(dir)) {
			if ok, _ := path.Match(glob, entry); ok && !strings.Contains(entry, "*") {
				m.include(t, checkoutRoot+"/"+dir+entry)
			}
		}
		return true
	}
	file, links := t.Resolve(name)
	m.files = append(m.files, links...)
	if file == "" || !t.IsFile(file) || t.Read(file) == nil {
		return false
	}
	if !slices.Contains(m.files, file) {
		m.files = append(m.files, file)
		for _, s := range parseMakefile(file, string(t.Read(file))) {
			m.add(t, s)
		}
	}
	return true
}

func (m *makefile) add(t *filetree.Tree, s *statement) {
	m.statements = append(m.statements, s)
	switch s.kind {
	case includeStatement:
		for name := range strings.FieldsSeq(m.expand(s.value)) {
			from := len(m.statements)
			if !m.include(t, name) {
				m.unread = append(m.unread, s)
			}
			for _, inner := range m.statements[from:] {
				inner.conditions = strings.TrimSpace(s.conditions + " " + inner.conditions)
			}
		}
	case variableStatement:
		m.assign(s)
	case ruleStatement:
		for target := range strings.FieldsSeq(m.expand(s.name)) {
			m.addRule(path.Clean(target), s)
		}
	case otherStatement:
	}
}

func (m *makefile) assign(s *statement) {
	name := m.expand(s.name)
	m.assignments[name] = append(m.assignments[name], s)
	old, defined := m.values[name]
	switch {
	case strings.HasSuffix(s.operator, "?=") && defined:
	case strings.HasSuffix(s.operator, "!="):
		m.values[name] = "$(shell)"
	case strings.HasSuffix(s.operator, "+="):
		if len(old) < maxExpansion {
			m.values[name] = old + " " + s.value
		}
	default:
		m.values[name] = s.value
	}
}

func (m *makefile) addRule(target string, s *statement) {
	if target == ".PHONY" {
		for name := range strings.FieldsSeq(m.expand(s.value)) {
			m.phony[name] = true
		}
		return
	}
	isPattern := strings.ContainsAny(target, "%"+dynamicText)
	if isPattern && m.rules[target] == nil {
		m.patterns = append(m.patterns, target)
	}
	m.rules[target] = append(m.rules[target], s)
	if m.first == "" && !isPattern && target[0] != '.' && !strings.Contains(s.value, "=") {
		m.first = target
	}
}

// defaultGoal is what make builds when it is given no target.
func (m *makefile) defaultGoal() string {
	if goal, ok := m.values[".DEFAULT_GOAL"]; ok {
		return m.expand(goal)
	}
	return m.first
}

const maxExpansion = 64 << 10

// makeReference matches $$ and the innermost references.
var makeReference = regexp.MustCompile(`\$\$|\$[({][^$(){}]*[)}]`)

// expand replaces variables with their last values, and calls of functions with dynamicText.
func (m *makefile) expand(text string) string {
	for range maxDepth {
		if m.work += len(text); !strings.Contains(text, "$") {
			break
		}
		if m.work > maxWork {
			return dynamicText
		}
		room := maxExpansion - len(text)
		expanded := makeReference.ReplaceAllStringFunc(text, func(reference string) string {
			if reference == "$$" {
				return reference
			}
			name := reference[2 : len(reference)-1]
			if room -= len(m.values[name]); room < 0 || name == "shell" || strings.ContainsAny(name, " :"+dynamicText) {
				return dynamicText
			}
			return m.values[name]
		})
		if expanded == text {
			break
		}
		text = expanded
	}
	return text
}

// rulesFor returns the rules that bear on a target, and what % stands for in each.
func (m *makefile) rulesFor(target string) map[*statement]string {
	found := map[*statement]string{}
	hasRecipe := m.phony[target]
	for _, s := range m.rules[target] {
		found[s], hasRecipe = "", hasRecipe || len(s.recipe) > 0
	}
	if m.work += len(m.patterns); m.work > maxWork {
		return found
	}
	for _, p := range m.patterns {
		prefix, suffix, _ := strings.Cut(strings.ReplaceAll(p, dynamicText, "%"), "%")
		suffix = suffix[strings.LastIndex(suffix, "%")+1:]
		if len(target) < len(prefix)+len(suffix) || !strings.HasPrefix(target, prefix) || !strings.HasSuffix(target, suffix) {
			continue
		}
		for _, s := range m.rules[p] {
			// A pattern's variables always apply; its recipe only where there is no other.
			if !hasRecipe || strings.Contains(s.value, "=") || !strings.Contains(p, "%") && !strings.Contains(s.value, "%") {
				found[s] = target[len(prefix) : len(target)-len(suffix)]
			}
		}
	}
	return found
}
