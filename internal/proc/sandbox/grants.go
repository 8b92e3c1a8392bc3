package sandbox

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/proc/environ"
)

// Grants says which of Ralph's variables the commands of which repositories receive.
type Grants struct{ rules []grant }

type grant struct {
	owner, repo string // in lower case; repo may be *
	name        string
	// setup keeps the variable from all but setup, and plain says that it is no secret.
	setup, plain bool
}

// Granted is what one repository gets.
type Granted struct {
	// Names are the variables of all its commands.
	Names []string
	// Setup holds NAME=value for those that only setup gets.
	Setup []string
	// Secrets are the values to redact.
	Secrets []string
}

var (
	grantTarget = regexp.MustCompile(`^([\w.-]+)/([\w.-]+|\*)$`)
	grantedName = regexp.MustCompile(`^([A-Za-z_]\w*)((?i::setup|:plain)*)$`)
)

// ParseGrants reads the value of RALPH_GRANT_ENV, such as "owner/repo=VAR1,VAR2:setup;owner/*=VAR3:plain".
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
		malformed := slices.ContainsFunc(names, func(name string) bool { return !grantedName.MatchString(name) })
		if parts == nil || len(names) == 0 || malformed {
			return Grants{}, fmt.Errorf("RALPH_GRANT_ENV, entry %d: write owner/repo=NAME1,NAME2 or owner/*=NAME, "+
				"with the names of variables and not their values, and separate entries with ;. A name may end in :setup or :plain", i+1)
		}
		for _, name := range names {
			m := grantedName.FindStringSubmatch(name)
			if err := checkGrant(m[1]); err != nil {
				return Grants{}, fmt.Errorf("RALPH_GRANT_ENV, entry %d: %w", i+1, err)
			}
			marks := strings.ToLower(m[2])
			g.rules = append(g.rules, grant{parts[1], parts[2], m[1], strings.Contains(marks, ":setup"), strings.Contains(marks, ":plain")})
		}
	}
	return g, nil
}

func checkGrant(name string) error {
	if strings.HasPrefix(name, "RALPH_") {
		return fmt.Errorf("%s is Ralph's own and cannot be granted; give the repository a variable of another name", name)
	}
	return nil
}

// For returns what a repository, which is given as "owner/repo", gets of env. Its own entry for a name wins over
// its owner's, and of two alike the stricter does.
func (g Grants) For(repository string, env []string) (granted Granted) {
	owner, repo, _ := strings.Cut(strings.ToLower(repository), "/")
	byName := map[string]grant{}
	for _, rule := range g.rules {
		if rule.owner != owner || rule.repo != "*" && rule.repo != repo {
			continue
		}
		switch old, known := byName[rule.name]; {
		case known && old.repo == rule.repo:
			rule.setup, rule.plain = rule.setup || old.setup, rule.plain && old.plain
		case known && old.repo != "*":
			continue
		}
		byName[rule.name] = rule
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		rule := byName[name]
		granted.Secrets = append(granted.Secrets, rule.secrets(env)...)
		if value := environ.Get(env, name); !rule.setup {
			granted.Names = append(granted.Names, name)
		} else if value != "" {
			granted.Setup = append(granted.Setup, name+"="+value)
		}
	}
	return granted
}

// Has reports whether any repository gets a variable.
func (g Grants) Has(name string) bool {
	return slices.ContainsFunc(g.rules, func(rule grant) bool { return rule.name == name })
}

// SetupSecrets returns the variables that some repository gets for setup alone, and that are not plain.
func (g Grants) SetupSecrets() (names []string) {
	for _, rule := range g.rules {
		if rule.setup && !rule.plain {
			names = append(names, rule.name)
		}
	}
	return names
}

// Secrets returns the secrets of every repository, for what only the operator reads.
func (g Grants) Secrets(env []string) (values []string) {
	for _, rule := range g.rules {
		values = append(values, rule.secrets(env)...)
	}
	return values
}

var urlUser = regexp.MustCompile(`://(?:[^/\s:@]*:)?([^/\s]+)@`)

// secrets returns the variable's value, and the password of each URL in it, which a tool may show or store alone.
func (g grant) secrets(env []string) []string {
	value := environ.Get(env, g.name)
	if g.plain || value == "" {
		return nil
	}
	values := []string{value}
	for _, m := range urlUser.FindAllStringSubmatch(value, -1) {
		if password, err := url.PathUnescape(m[1]); err == nil {
			values = append(values, password)
		}
	}
	return values
}
