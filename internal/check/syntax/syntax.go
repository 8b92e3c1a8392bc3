// Package syntax reads just enough of a source file to find its comments, strings, brackets and functions. It accepts
// any text, and what it cannot make out it leaves out.
package syntax

import (
	"path"
	"strings"
)

// Language is a family of languages that are read alike.
type Language int

// The languages. Slashes and Hashes are all others with // or # comments. Unknown has neither comments nor strings.
const (
	Unknown Language = iota
	Go
	JavaScript
	Python
	Rust
	Java
	Ruby
	Shell
	Slashes
	Hashes
)

var lexers = [...]lexer{
	Unknown:    {},
	Go:         {slashes: true, short: `"'`, long: []string{"`"}, rawLong: true},
	JavaScript: {slashes: true, short: `"'`, long: []string{"`"}, patterns: true},
	Python:     {hash: true, short: `"'`, long: []string{`"""`, `'''`}},
	Rust:       {slashes: true, long: []string{`"`}, lifetimes: true},
	Java:       {slashes: true, short: `"'`, long: []string{`"""`}},
	Ruby:       {hash: true, short: `"'`},
	Shell:      {hash: true, short: `"'`},
	Slashes:    {slashes: true, short: `"'`, long: []string{`"""`}},
	Hashes:     {hash: true, short: `"'`, long: []string{`"""`}},
}

// Of returns the language of a file, by its name.
func Of(name string) Language {
	switch strings.ToLower(path.Ext(name)) {
	case ".go":
		return Go
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		return JavaScript
	case ".py":
		return Python
	case ".rs":
		return Rust
	case ".java":
		return Java
	case ".rb":
		return Ruby
	case ".sh", ".bash", ".zsh", ".bats":
		return Shell
	case ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cs", ".kt", ".scala", ".groovy", ".swift", ".m", ".mm", ".php", ".dart",
		".zig", ".sol", ".vue", ".svelte", ".astro":
		return Slashes
	case ".pl", ".pm", ".ex", ".exs", ".nim", ".jl", ".r":
		return Hashes
	}
	return Unknown
}
