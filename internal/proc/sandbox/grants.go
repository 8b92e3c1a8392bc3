package sandbox

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/proc/environ"
)

// Grants says which of Ralph's variables the commands of which repositories receive.
type Grants struct{ rules []grant }

type grant struct {
	owner, repo string // in lower case; repo may be *
	names       []string
}

var (
	grantTarget  = regexp.MustCompile(`^([\w.-]+)/([\w.-]+|\*)$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// ParseGrants reads the value of RALPH_GRANT_ENV, such as "owner/repo=VAR1,VAR2;owner/*=VAR3".
// Its errors do not quote a malformed entry, which might hold a value in place of a name.
func ParseGrants(text string) (Grants, error) {
	var g Grants
	for i, entry := range strings.Split(text, ";") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		target, list, _ := strings.Cut(entry, "=")
		parts := grantTarget.FindStringSubmatch(strings.ToLower(strings.TrimSpace(target)))
		names := strings.Fields(strings.ReplaceAll(list, ",", " "))
		malformed := slices.ContainsFunc(names, func(name string) bool { return !variableName.MatchString(name) })
		if parts == nil || len(names) == 0 || malformed {
			return Grants{}, fmt.Errorf("RALPH_GRANT_ENV, entry %d: write owner/repo=NAME1,NAME2 or owner/*=NAME, "+
				"with the names of variables and not their values, and separate entries with ;", i+1)
		}
		for _, name := range names {
			if err := checkGrant(name); err != nil {
				return Grants{}, fmt.Errorf("RALPH_GRANT_ENV, entry %d: %w", i+1, err)
			}
		}
		g.rules = append(g.rules, grant{parts[1], parts[2], names})
	}
	return g, nil
}

func checkGrant(name string) error {
	if strings.HasPrefix(name, "RALPH_") {
		return fmt.Errorf("%s is Ralph's own and cannot be granted; give the repository a variable of another name", name)
	}
	return nil
}

// For returns the names granted to a repository, which is given as "owner/repo".
func (g Grants) For(repository string) []string {
	owner, repo, _ := strings.Cut(strings.ToLower(repository), "/")
	var names []string
	for _, rule := range g.rules {
		if rule.owner == owner && (rule.repo == "*" || rule.repo == repo) {
			names = append(names, rule.names...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Secrets returns the values in env of all granted variables, for a redactor.
func (g Grants) Secrets(env []string) []string {
	e := environ.Map(env)
	var values []string
	for _, rule := range g.rules {
		for _, name := range rule.names {
			if value := e[name]; value != "" {
				values = append(values, value)
			}
		}
	}
	return values
}
