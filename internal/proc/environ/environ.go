// Package environ reads and changes lists of NAME=value, as a process gets them. The last entry for a name counts.
package environ

import (
	"slices"
	"strings"
)

// Get returns a variable's value, or "".
func Get(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Map returns the variables by name.
func Map(env []string) map[string]string {
	values := make(map[string]string, len(env))
	for _, entry := range env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			values[name] = value
		}
	}
	return values
}

// With returns a copy of env in which the entries replace those of the same names.
func With(env []string, entries ...string) []string {
	for _, entry := range entries {
		env = append(Without(env, nameOf(entry)), entry)
	}
	return slices.Clone(env)
}

// Without returns a copy of env that lacks the named variables.
func Without(env []string, names ...string) []string {
	return WithoutFunc(env, func(name string) bool { return slices.Contains(names, name) })
}

// WithoutFunc returns a copy of env that lacks the variables which drop picks.
func WithoutFunc(env []string, drop func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return drop(nameOf(entry)) })
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}
