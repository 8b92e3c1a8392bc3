package fakehub

import (
	"encoding/json"
	"slices"
)

// RequiredChecks returns the rule of a ruleset by which checks must pass before a merge into some branches.
func RequiredChecks(branches string, names ...string) Rule {
	checks := mapped(names, func(name string) requiredCheckJSON { return requiredCheckJSON{name} })
	return Rule{Type: "required_status_checks", Branches: branches, Parameters: must(json.Marshal(requiredChecksJSON{Checks: checks}))}
}

type requiredChecksJSON struct {
	Checks []requiredCheckJSON `json:"required_status_checks"`
	Strict bool                `json:"strict_required_status_checks_policy"`
}

type requiredCheckJSON struct {
	Context string `json:"context"`
}

// RequireChecks makes checks required on a branch by classic protection, which the list of rules does not show.
func (r *Repo) RequireChecks(branch string, names ...string) {
	defer r.lock()()
	if r.protectedChecks == nil {
		r.protectedChecks = map[string][]string{}
	}
	r.protectedChecks[branch] = slices.Clone(names)
}

func (r *Repo) requiredChecks(branch string) []string {
	names := slices.Clone(r.protectedChecks[branch])
	for _, rule := range r.rulesFor(branch) {
		var required requiredChecksJSON
		if rule.Type == "required_status_checks" && json.Unmarshal(rule.Parameters, &required) == nil {
			names = append(names, mapped(required.Checks, func(c requiredCheckJSON) string { return c.Context })...)
		}
	}
	return names
}

// checksState returns the mergeable_state of a pull request that has no conflict.
func (r *Repo) checksState(p *pull) string {
	passed := map[string]bool{}
	for _, run := range r.checks {
		if run.HeadSHA == p.headSHA {
			passed[run.Name] = slices.Contains([]string{"success", "neutral", "skipped"}, run.Conclusion)
		}
	}
	for _, s := range r.statuses {
		if s.sha == p.headSHA {
			passed[s.Context] = s.State == "success"
		}
	}
	if slices.ContainsFunc(r.requiredChecks(p.base), func(name string) bool { return !passed[name] }) {
		return "blocked"
	}
	for _, ok := range passed {
		if !ok {
			return "unstable"
		}
	}
	return "clean"
}

type protectedBranchJSON struct {
	Name       string     `json:"name"`
	Commit     objectJSON `json:"commit"`
	Protected  bool       `json:"protected"`
	Protection struct {
		Enabled bool `json:"enabled"`
		Checks  struct {
			Level    string   `json:"enforcement_level"`
			Contexts []string `json:"contexts"`
		} `json:"required_status_checks"`
	} `json:"protection"`
}

func getBranch(c *call) (any, error) {
	name := c.vars["branch"]
	sha, required := c.repo.refs[heads+name], c.repo.protectedChecks[name]
	if sha == "" {
		return nil, errNotFound
	}
	out := protectedBranchJSON{Name: name, Commit: c.repo.objectJSON("commit", sha), Protected: len(required) > 0}
	out.Protection.Enabled, out.Protection.Checks.Level = out.Protected, "off"
	if out.Protection.Checks.Contexts = append([]string{}, required...); out.Protected {
		out.Protection.Checks.Level = "non_admins"
	}
	return out, nil
}
