package project

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"

	"ralph/internal/check/filetree"
	"ralph/internal/check/project/command"
)

// Manifest is what a manifest file declares. One that cannot be parsed is empty.
type Manifest struct {
	Dependencies map[string]bool
	// Checks are the sections that configure tests and linters, as decoded.
	Checks map[string]any
}

var (
	gemName         = regexp.MustCompile(`(?m)^[ \t]*gem[ (]+['"]([^'"]+)`)
	requirementName = regexp.MustCompile(`^\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~;@#(\\])|#egg=([\w.-]+)|^\s*(?:-e\s+)?[\w+]+://(?:[^/\s]*@)?([^\s@?#]+)`)
)

// ReadManifest parses the text of the manifest with that name.
func ReadManifest(name, text string) Manifest {
	m := Manifest{Dependencies: map[string]bool{}, Checks: map[string]any{}}
	switch folded := filetree.Fold(name); path.Base(folded) {
	case "go.mod":
		m.readGoMod(text)
	case "package.json":
		m.readPackage(command.ReadPackage(text))
	case "cargo.toml":
		doc := readTOML(text)
		for _, table := range []string{"", "workspace.", "target.*."} {
			m.addKeys(doc, table+"dependencies "+table+"dev-dependencies "+table+"build-dependencies")
		}
		m.addChecks(doc, "lints workspace.lints workspace.exclude workspace.default-members test package.autotests lib.test lib.doctest lib.harness profile.test")
	case "pyproject.toml":
		m.readPython(readTOML(text))
	case "gemfile":
		for _, match := range gemName.FindAllStringSubmatch(text, -1) {
			m.Dependencies[match[1]] = true
		}
	default:
		if requirementsPath.MatchString(folded) {
			for line := range strings.Lines(text) {
				m.addRequirement(line)
			}
		}
	}
	return m
}

func readTOML(text string) map[string]any {
	const maxTOML = 256 << 10
	var doc map[string]any
	if len(text) > maxTOML || toml.Unmarshal([]byte(text), &doc) != nil {
		return nil
	}
	return doc
}

func (m Manifest) readPackage(p command.Package) {
	for name := range p.Dependencies {
		m.Dependencies[name] = true
	}
	for key := range strings.FieldsSeq("jest vitest mocha ava tap c8 nyc eslintConfig eslintIgnore prettier") {
		var section any
		if json.Unmarshal(p.Sections[key], &section) == nil {
			m.Checks[key] = section
		}
	}
}

func (m Manifest) readGoMod(text string) {
	file, err := modfile.ParseLax("go.mod", []byte(text), nil)
	if err != nil {
		return
	}
	// go get marks a module as indirect until go mod tidy has seen it used, so those count too.
	for _, require := range file.Require {
		m.Dependencies[require.Mod.Path] = true
	}
}

func (m Manifest) readPython(doc map[string]any) {
	m.addKeys(doc, "tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group.*.dependencies")
	delete(m.Dependencies, "python")
	for key := range strings.FieldsSeq("project.dependencies project.optional-dependencies.* dependency-groups.* tool.uv.dev-dependencies") {
		for _, value := range valuesAt(doc, key) {
			list, _ := value.([]any)
			for _, item := range list {
				requirement, _ := item.(string)
				m.addRequirement(requirement)
			}
		}
	}
	m.addChecks(doc, "tool.pytest tool.coverage tool.mypy tool.pyright tool.ruff tool.pylint tool.flake8 tool.black tool.tox")
}

func (m Manifest) addRequirement(line string) {
	if match := requirementName.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
		m.Dependencies[strings.ReplaceAll(strings.ToLower(match[1]+match[2]+match[3]), "_", "-")] = true
	}
}

func (m Manifest) addKeys(doc map[string]any, keys string) {
	for key := range strings.FieldsSeq(keys) {
		for _, value := range valuesAt(doc, key) {
			table, _ := value.(map[string]any)
			for name := range table {
				m.Dependencies[name] = true
			}
		}
	}
}

func (m Manifest) addChecks(doc map[string]any, keys string) {
	for key := range strings.FieldsSeq(keys) {
		if values := valuesAt(doc, key); len(values) > 0 {
			m.Checks[key] = values
		}
	}
}

// valuesAt follows a dotted key, in which * stands for every name.
func valuesAt(value any, key string) []any {
	if key == "" {
		return []any{value}
	}
	first, rest, _ := strings.Cut(key, ".")
	table, _ := value.(map[string]any)
	var found []any
	for name, inner := range table {
		if first == "*" || first == name {
			found = append(found, valuesAt(inner, rest)...)
		}
	}
	return found
}
