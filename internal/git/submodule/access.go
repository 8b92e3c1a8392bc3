package submodule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Access says which repositories may use which private repositories as submodules. The zero value allows none.
type Access struct{ rules []rule }

// rule holds patterns in lower case.
type rule struct {
	user string
	used []string
}

var repoPattern = regexp.MustCompile(`^[\w.-]+/([\w.-]+|\*)$`)

// ParseAccess reads the value of RALPH_SUBMODULE_REPOS, such as "acme/shop=acme/lib,acme/ui;acme/*=acme/common".
func ParseAccess(text string) (Access, error) {
	var a Access
	for i, entry := range strings.Split(strings.ToLower(text), ";") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		user, list, _ := strings.Cut(entry, "=")
		r := rule{strings.TrimSpace(user), strings.Fields(strings.ReplaceAll(list, ",", " "))}
		malformed := func(pattern string) bool { return !repoPattern.MatchString(pattern) }
		if malformed(r.user) || len(r.used) == 0 || slices.ContainsFunc(r.used, malformed) {
			return Access{}, fmt.Errorf("entry %d: write owner/repo=owner/lib1,owner/lib2 or owner/*=owner/lib, and separate entries with ;", i+1)
		}
		a.rules = append(a.rules, r)
	}
	return a, nil
}

// Allows reports whether one repository may read another. Both are given as "owner/name".
func (a Access) Allows(user, used string) bool {
	return slices.ContainsFunc(a.rules, func(r rule) bool {
		return matches(r.user, user) && slices.ContainsFunc(r.used, func(pattern string) bool { return matches(pattern, used) })
	})
}

func matches(pattern, repo string) bool {
	repo = strings.ToLower(repo)
	owner, _, _ := strings.Cut(repo, "/")
	return pattern == repo || pattern == owner+"/*"
}
