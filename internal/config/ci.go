package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// CI says what Ralph does about the repository's own checks.
type CI struct {
	// Ignore has globs of the names of checks that never make a story.
	Ignore []string
}

// Ignores reports whether a check's name is one of Ignore, or matches one, in any letter case.
func (c CI) Ignores(check string) bool {
	// A name is no path, so a star also matches a slash.
	plain := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
	return slices.ContainsFunc(c.Ignore, func(glob string) bool {
		return strings.EqualFold(glob, check) || doublestar.MatchUnvalidated(plain(glob), plain(check))
	})
}

func cleanCheckGlob(s string) (string, error) {
	if s = strings.TrimSpace(s); s == "" || !doublestar.ValidatePattern(s) {
		return "", errors.New(`is not a check's name or a glob; write one such as "codecov/*", and close each [ and {`)
	}
	return checkLine(s)
}
