package command

import (
	"encoding/json"
	"maps"
	"strings"
)

// Package is a package.json. A part of an unexpected type is left out, and the rest is still read.
type Package struct {
	// Scripts is nil for a file that npm would refuse.
	Scripts map[string]string
	// Dependencies are those of every kind, with the versions asked for.
	Dependencies map[string]string
	// Engines and Volta name versions of node and of package managers.
	Engines, Volta map[string]string
	PackageManager string
	// Workspaces are the globs of the member packages.
	Workspaces []string
	// Sections are the file's top-level values, by name.
	Sections map[string]json.RawMessage
}

// ReadPackage parses the text of a package.json.
func ReadPackage(text string) Package {
	var p Package
	// Decoding into a struct would also accept "Scripts", which npm ignores.
	if json.Unmarshal([]byte(text), &p.Sections) != nil {
		return Package{}
	}
	p.Scripts, p.Engines, p.Volta = p.table("scripts"), p.table("engines"), p.table("volta")
	p.Dependencies = map[string]string{}
	for _, kind := range []string{"peerDependencies", "optionalDependencies", "devDependencies", "dependencies"} {
		maps.Copy(p.Dependencies, p.table(kind))
	}
	_ = json.Unmarshal(p.Sections["packageManager"], &p.PackageManager)
	if json.Unmarshal(p.Sections["workspaces"], &p.Workspaces) != nil {
		var yarn struct{ Packages []string }
		_ = json.Unmarshal(p.Sections["workspaces"], &yarn)
		p.Workspaces = yarn.Packages
	}
	return p
}

// table returns the strings of a section that is an object.
func (p Package) table(section string) map[string]string {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal(p.Sections[section], &raw)
	table := map[string]string{}
	for name, value := range raw {
		var text string
		if json.Unmarshal(value, &text) == nil {
			table[name] = text
		}
	}
	return table
}

// Has reports whether the package has a script of that name that does something.
func (p Package) Has(script string) bool { return doesSomething(p.Scripts[script]) }

// doesSomething is false for a blank script, and for the test script that npm init writes.
func doesSomething(script string) bool {
	placeholder := strings.HasPrefix(script, "echo") && strings.Contains(script, "no test specified") && strings.Count(script, "&&") <= 1
	return strings.TrimSpace(script) != "" && !placeholder
}
