package convention

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	commitlintFile = regexp.MustCompile(`^(\.commitlintrc(\.(json|ya?ml|[cm]?[jt]s))?|commitlint\.config\.[cm]?[jt]s)$`)
	// commitlintRule matches a rule that is an error, in JSON or JavaScript: its name, whether it always or never holds,
	// and the start of its value.
	commitlintRule = regexp.MustCompile(`["']([a-z-]+)["']\s*:\s*\[\s*(?:2|RuleConfigSeverity\.Error)\s*,\s*["'](always|never)["']\s*,?\s*(\[[^\]]*|[^\]]*)`)
	extendsList    = regexp.MustCompile(`extends["']?\s*:\s*(\[[^\]]*|["'][^"']*["'])`)
	quoted         = regexp.MustCompile(`["']([^"'\n]+)["']`)
	lineComment    = regexp.MustCompile(`(?m)(^|\s)//.*$`)
	knownPreset    = regexp.MustCompile(`^(@commitlint/(config-)?)?(conventional|angular(-type-enum)?|(nx|lerna|pnpm|rush|workspace)-scopes)$`)
	angularTypes   = []string{"build", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"}
)

// commitlintSettings returns the file that configures commitlint, and its settings as JSON or JavaScript.
func commitlintSettings(tree fs.FS) (name, text string) {
	entries, _ := fs.ReadDir(tree, ".") // one that cannot be read configures nothing
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return commitlintFile.MatchString(e.Name()) }); i >= 0 {
		name, text = entries[i].Name(), read(tree, entries[i].Name())
		var settings map[string]any
		if yaml.Unmarshal([]byte(text), &settings) != nil || strings.HasSuffix(name, "js") || strings.HasSuffix(name, "ts") {
			return name, lineComment.ReplaceAllString(text, "")
		}
		encoded, _ := json.Marshal(settings) // what does not encode has no rules
		return name, string(encoded)
	}
	var manifest struct {
		Commitlint json.RawMessage `json:"commitlint"`
	}
	if json.Unmarshal([]byte(read(tree, "package.json")), &manifest) != nil || manifest.Commitlint == nil {
		return "", ""
	}
	return "package.json", string(manifest.Commitlint)
}

func words(text string) (found []string) {
	for _, match := range quoted.FindAllStringSubmatch(text, 500) {
		found = append(found, match[1])
	}
	return found
}

func (f *Found) readCommitlint(tree fs.FS) {
	name, text := commitlintSettings(tree)
	if name == "" {
		return
	}
	f.ask(name)
	if match := extendsList.FindStringSubmatch(text); match != nil {
		for _, preset := range words(match[1]) {
			switch {
			case !knownPreset.MatchString(preset) && !strings.Contains(preset, "conventional"):
				f.Unknown = "extends `" + preset + "`, which Ralph does not know"
			case strings.Contains(preset, "angular"):
				f.MaxHeader, f.Types = 72, angularTypes
			}
		}
	}
	if strings.Contains(text, "headerPattern") {
		f.Unknown = "has a `headerPattern` of its own"
	}
	var scopes []string
	needsScope := false
	for _, rule := range commitlintRule.FindAllStringSubmatch(text, 200) {
		switch rule[1] + " " + rule[2] {
		case "scope-enum always":
			scopes = words(rule[3])
		case "scope-empty never":
			needsScope = true
		default:
			f.takeRule(rule[1], rule[2], rule[3])
		}
	}
	if needsScope {
		f.Scope = append(scopes, "ralph")[0]
	}
}

func (f *Found) takeRule(name, when, value string) {
	number, _ := strconv.Atoi(strings.Trim(value, ", \t\n")) // zero where the value is no number
	switch name + " " + when {
	case "type-enum always":
		if types := words(value); len(types) > 0 {
			f.Types = types
		}
	case "header-max-length always", "subject-max-length always":
		if number > 0 {
			f.MaxHeader = min(f.MaxHeader, number)
		}
	case "subject-case always", "header-case always":
		cases := words(value)
		f.Lower = slices.Contains(cases, "lower-case")
		if f.Capital = !f.Lower && slices.Contains(cases, "sentence-case"); !f.Lower && !f.Capital {
			f.Unknown = "has the rule `" + name + "`, in a case that Ralph does not write"
		}
	case "references-empty never":
		f.Refs = true
	case "signed-off-by always", "trailer-exists always", "body-empty never", "subject-full-stop always", "header-full-stop always":
		f.Unknown = "has the rule `" + name + "`"
	}
}
