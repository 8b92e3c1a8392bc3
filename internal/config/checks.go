package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	rooted = regexp.MustCompile(`^(/|~/|~$|[A-Za-z]:/)`)
	// badPrefix is what git check-ref-format refuses in the start of a branch's name.
	badPrefix    = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|\.lock/|^refs/`)
	placeholder  = regexp.MustCompile(`\{\w+\}`)
	placeholders = []string{"{type}", "{id}", "{title}", "{subject}", "{issue}"}

	errOutside = errors.New("leaves the repository; use a relative path that stays under its root")
)

func checkNUL(s string) (string, error) {
	if strings.ContainsRune(s, 0) {
		return "", errors.New(`holds a NUL character; remove the \u0000`)
	}
	return s, nil
}

func checkLine(s string) (string, error) {
	if strings.ContainsAny(s, "\r\n") {
		return "", errors.New("holds a line break; keep it to one line")
	}
	return s, nil
}

// cleanDir returns a slash-separated path inside the repository; the root is "".
func cleanDir(s string) (string, error) {
	s = path.Clean(strings.ReplaceAll(s, `\`, "/"))
	switch {
	case s == ".":
		return "", nil
	case rooted.MatchString(s) || s == ".." || strings.HasPrefix(s, "../"):
		return "", errOutside
	case slices.Contains(strings.Split(strings.ToLower(s), "/"), ".git"):
		return "", errors.New("is inside .git; use a path among the repository's files")
	}
	return checkLine(s)
}

func cleanFile(s string) (string, error) {
	s, err := cleanDir(s)
	if err == nil && s == "" {
		return "", errors.New("is the repository's root; name a file or directory in it")
	}
	return s, err
}

// cleanGlob returns a glob over paths relative to the root. One that ends in a slash covers that directory.
func cleanGlob(s string) (string, error) {
	if rooted.MatchString(s) || slices.Contains(strings.Split(s, "/"), "..") {
		return "", errOutside
	}
	if strings.HasSuffix(s, "/") {
		s += "**"
	}
	s = strings.TrimPrefix(s, "./")
	if !doublestar.ValidatePattern(s) {
		return "", errors.New(`is not a valid glob; close each [ and {, or escape it with \\`)
	}
	return s, nil
}

func checkRegexp(s string) (string, error) {
	if _, err := regexp.Compile(s); err != nil {
		return "", fmt.Errorf("is not a valid regular expression (%s); use RE2 syntax", shorten(strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	}
	return s, nil
}

func checkVersion(s string) (string, error) {
	if !toolVersion.MatchString(s) {
		return "", errors.New(`is not a version; write one such as "22", "1.64.8" or ">=18"`)
	}
	return s, nil
}

func checkBranchPrefix(s string) (string, error) {
	if badPrefix.MatchString(s) {
		return "", errors.New(`cannot start the name of a git branch; use letters, digits, - and /, as in "ralph/"`)
	}
	return s, nil
}

func checkTemplate(s string) (string, error) {
	for _, found := range placeholder.FindAllString(s, -1) {
		if !slices.Contains(placeholders, found) {
			return "", fmt.Errorf("has the unknown placeholder %s; use %s", shorten(found), strings.Join(placeholders, ", "))
		}
	}
	return s, nil
}

var login = regexp.MustCompile(`(?i)^[a-z0-9][\w-]*(\[bot\])?$`)

func cleanLogin(s string) (string, error) {
	if s = strings.TrimPrefix(strings.TrimSpace(s), "@"); !login.MatchString(s) {
		return "", errors.New("must be a GitHub login, as in coderabbitai[bot]")
	}
	return s, nil
}
