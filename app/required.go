package app

import (
	"context"
	"encoding/json"
	"slices"
)

// RequiredChecks returns the names of the checks that must pass before a merge into a branch, by its rulesets and its
// classic protection. The App's own are left out.
func (r *Repo) RequiredChecks(ctx context.Context, branch string) ([]string, error) {
	names, err := r.requiredByProtection(ctx, branch)
	var rules []wireRule
	if err == nil {
		rules, _, err = listIfAvailable[wireRule](ctx, r, "metadata", "rules/branches/"+branchPath(branch), nil)
	}
	for _, rule := range rules {
		var parameters struct {
			Checks []struct {
				Context string `json:"context"`
			} `json:"required_status_checks"`
		}
		if rule.Type == "required_status_checks" && json.Unmarshal(rule.Parameters, &parameters) == nil {
			for _, check := range parameters.Checks {
				names = append(names, check.Context)
			}
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == checkName || name == VerifyCheck })
	return names, doing(err, "reading the checks that %s requires", branch)
}

// requiredByProtection reads the one part of classic protection that GitHub shows to others than administrators.
func (r *Repo) requiredByProtection(ctx context.Context, branch string) (names []string, err error) {
	path := "branches/" + branchPath(branch)
	_, err = r.ifAvailable(ctx, "contents", path, func() error {
		found, err := get[struct {
			Protection struct {
				Checks struct {
					Level    string   `json:"enforcement_level"`
					Contexts []string `json:"contexts"`
				} `json:"required_status_checks"`
			} `json:"protection"`
		}](ctx, r, path)
		if checks := found.Protection.Checks; checks.Level != "off" {
			names = checks.Contexts
		}
		return err
	})
	return names, err
}
