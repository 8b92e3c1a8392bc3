package convention

import (
	"io/fs"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// conventionalAction matches the actions that hold a title, or commits, to Conventional Commits.
	conventionalAction = regexp.MustCompile(`(?i)semantic-(pull-request|pr)|conventional-(pr|commit|pull)|pr-conventional|commitlint`)
	// titleAction matches those that hold a title to a regular expression.
	titleAction = regexp.MustCompile(`(?i)pr-title|pr-lint|title-check|pull-request-title`)
)

// step is a workflow's use of an action.
type step struct {
	Uses string            `yaml:"uses"`
	With map[string]string `yaml:"with"`
}

func (f *Found) readWorkflows(tree fs.FS) {
	const dir = ".github/workflows/"
	entries, _ := fs.ReadDir(tree, strings.TrimSuffix(dir, "/")) // many have none
	for _, entry := range entries {
		var workflow struct {
			Jobs map[string]struct {
				Steps []step `yaml:"steps"`
			} `yaml:"jobs"`
		}
		text := read(tree, dir+entry.Name())
		if conventionalAction.MatchString(text) || titleAction.MatchString(text) {
			_ = yaml.Unmarshal([]byte(text), &workflow) // what can be read of it will do
		}
		for _, job := range workflow.Jobs {
			for _, s := range job.Steps {
				f.takeStep(dir+entry.Name(), s)
			}
		}
	}
}

func (f *Found) takeStep(file string, s step) {
	switch {
	case conventionalAction.MatchString(s.Uses):
		f.ask(file)
		f.allow(plainWords(s.With["types"]))
		if s.With["requireScope"] == "true" {
			f.Scope = append(plainWords(s.With["scopes"]), "ralph")[0]
		}
		f.Capital = f.Capital || strings.HasPrefix(s.With["subjectPattern"], "^[A-Z]")
	case titleAction.MatchString(s.Uses):
		for _, input := range []string{"regex", "regexp", "title-regex", "title_regex", "pattern"} {
			// One that only JavaScript can read is left for the check itself.
			if pattern, err := regexp.Compile(s.With[input]); err == nil && s.With[input] != "" {
				f.TitlePatterns = append(f.TitlePatterns, pattern)
			}
		}
	}
}

var plainWord = regexp.MustCompile(`(?m)^\s*([\w/-]+)\s*$`)

// plainWords returns the lines of a list that are no regular expressions.
func plainWords(list string) (found []string) {
	for _, match := range plainWord.FindAllStringSubmatch(list, 500) {
		found = append(found, match[1])
	}
	return found
}
