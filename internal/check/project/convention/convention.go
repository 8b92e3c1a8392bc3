// Package convention finds how a repository wants commit messages and pull requests written.
package convention

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/config"
	"ralph/internal/text/textfile"
)

const (
	// maxFile bounds the files that are read.
	maxFile = 256 << 10
	// UsualHeader is the longest header of commitlint's conventional preset.
	UsualHeader = 100
)

// Found is what a repository's files ask for.
type Found struct {
	config.Style
	// Source is the first file that asks for anything.
	Source string
	// Unknown says what Ralph cannot write by itself, or is empty. It completes "The file ...".
	Unknown string
	// TitlePatterns are what a check holds a pull request's title to.
	TitlePatterns []*regexp.Regexp
}

// conventionalTool matches the settings of the other tools that hold commits or titles to Conventional Commits.
var conventionalTool = regexp.MustCompile(`conventional-pre-commit|contrib-title-conventional-commits|cz_conventional_commits|id: commitizen\b`)

// Find reads a repository's root.
func Find(tree fs.FS) Found {
	var f Found
	f.readCommitlint(tree)
	f.readWorkflows(tree)
	for _, name := range []string{".pre-commit-config.yaml", ".gitlint", ".cz.toml", ".cz.json", ".cz.yaml"} {
		if conventionalTool.MatchString(read(tree, name)) {
			f.ask(name)
		}
	}
	for _, name := range []string{".github/semantic.yml", "cog.toml"} {
		if _, err := fs.Stat(tree, name); err == nil {
			f.ask(name)
		}
	}
	return f
}

// ask notes that a file asks for Conventional Commits.
func (f *Found) ask(source string) {
	if !f.Conventional {
		f.Conventional, f.MaxHeader = true, UsualHeader
	}
	if f.Source == "" {
		f.Source = source
	}
}

// allow narrows the types to those of a list.
func (f *Found) allow(types []string) {
	if f.Types != nil {
		types = slices.DeleteFunc(types, func(t string) bool { return !slices.Contains(f.Types, t) })
	}
	if len(types) > 0 {
		f.Types = types
	}
}

// read returns a file's text, or "" if there is none to read.
func read(tree fs.FS, name string) string {
	if info, err := fs.Stat(tree, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return ""
	}
	data, _ := fs.ReadFile(tree, name)
	return strings.ReplaceAll(textfile.Lossy(data), "\r\n", "\n")
}

// Template returns the repository's pull request template, or "". Of several in a folder, none is the default.
func Template(tree fs.FS) string {
	for _, dir := range []string{".github", ".", "docs"} {
		entries, _ := fs.ReadDir(tree, dir) // most have no such folder
		for _, entry := range entries {
			name := strings.ToLower(entry.Name())
			if !entry.IsDir() && slices.Contains([]string{".md", ".txt", ""}, path.Ext(name)) && strings.TrimSuffix(name, path.Ext(name)) == "pull_request_template" {
				return read(tree, path.Join(dir, entry.Name()))
			}
		}
	}
	return ""
}
