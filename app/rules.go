package app

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Rules is what a repository's rulesets ask of pushes to one branch.
// Classic branch protection is not in it: only administrators may read that.
type Rules struct {
	// Signed reports whether commits must be signed; see SignedCommit.
	Signed bool
	// Refusals are the rules that would refuse the App's pushes, in words.
	Refusals []string
	// Messages are what every commit's message has to meet.
	Messages []MessageRule
}

// MessageRule is a ruleset's pattern for commit messages.
type MessageRule struct{ rule wireRule }

// Mismatch says how a message breaks the rule, or is empty.
func (m MessageRule) Mismatch(message string) string {
	subject, _, _ := strings.Cut(message, "\n")
	return strings.Replace(m.rule.mismatch("the commit message", message), message, subject, 1)
}

// MergeRules returns what a branch's rulesets ask of the commits that are merged into it. A person merges them, so it
// does not matter what the App may bypass.
func (r *Repo) MergeRules(ctx context.Context, branch string) (rules Rules, err error) {
	all, err := r.listRules(ctx, branch)
	for _, rule := range all {
		rules.Signed = rules.Signed || rule.Type == "required_signatures"
		if rule.Type == messageRule {
			rules.Messages = append(rules.Messages, MessageRule{rule})
		}
	}
	return rules, doing(optional(err), "reading the rules for %s", branch)
}

const messageRule = "commit_message_pattern"

func (r *Repo) listRules(ctx context.Context, branch string) ([]wireRule, error) {
	return list[wireRule](ctx, r, "rules/branches/"+branchPath(branch), nil)
}

type wireRule struct {
	Type      string `json:"type"`
	RulesetID int64  `json:"ruleset_id"`
	// Parameters has another shape for each type, and types are added.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// refusesAll holds the rules that no direct push of new commits can meet.
var refusesAll = map[string]string{
	"creation":               "creating the branch is restricted",
	"update":                 "updating the branch is restricted",
	"pull_request":           "changes to the branch must go through a pull request",
	"required_status_checks": "status checks must pass before a commit reaches the branch",
	"merge_queue":            "changes to the branch must go through a merge queue",
	"required_deployments":   "a deployment must succeed before a commit reaches the branch",
	"workflows":              "workflows must pass before a commit reaches the branch",
	"code_scanning":          "code scanning must pass before a commit reaches the branch",
}

// BranchRules returns the rules for a branch, which need not exist yet, less those that the App may bypass.
// A server without rulesets has none.
func (r *Repo) BranchRules(ctx context.Context, branch string) (Rules, error) {
	rules, err := r.branchRules(ctx, branch)
	return rules, doing(err, "reading the rules for %s", branch)
}

func (r *Repo) branchRules(ctx context.Context, branch string) (Rules, error) {
	all, err := r.listRules(ctx, branch)
	if len(all) == 0 {
		return Rules{}, optional(err)
	}
	id, err := r.app.Identity(ctx)
	if err != nil {
		return Rules{}, err
	}
	var rules Rules
	for _, rule := range all {
		signed, why := rule.Type == "required_signatures", rule.refusal(branch, id.Email)
		if !signed && why == "" && rule.Type != messageRule {
			continue
		}
		bypassed, err := r.bypasses(ctx, rule.RulesetID)
		switch {
		case err != nil:
			return Rules{}, err
		case bypassed:
		case signed:
			rules.Signed = true
		case rule.Type == messageRule:
			rules.Messages = append(rules.Messages, MessageRule{rule})
		case !slices.Contains(rules.Refusals, why):
			rules.Refusals = append(rules.Refusals, why)
		}
	}
	return rules, nil
}

// bypasses reports whether the App is on a ruleset's bypass list for direct pushes.
func (r *Repo) bypasses(ctx context.Context, ruleset int64) (bool, error) {
	if ruleset == 0 {
		return false, nil
	}
	set, err := get[struct {
		Bypass string `json:"current_user_can_bypass"`
	}](ctx, r, fmt.Sprintf("rulesets/%d", ruleset))
	return set.Bypass == "always" || set.Bypass == "exempt", optional(err)
}

// refusal says why the rule would refuse the App's pushes, or is empty.
func (w wireRule) refusal(branch, email string) string {
	switch w.Type {
	case "branch_name_pattern":
		return w.mismatch("the branch's name", branch)
	case "commit_author_email_pattern":
		return w.mismatch("the author's email address", email)
	case "committer_email_pattern":
		return w.mismatch("the committer's email address", email)
	}
	return refusesAll[w.Type]
}

// mismatch says how value breaks a pattern rule. A pattern that it cannot read is left for the push to decide.
func (w wireRule) mismatch(what, value string) string {
	var p struct {
		Operator string `json:"operator"`
		Pattern  string `json:"pattern"`
		Negate   bool   `json:"negate"`
	}
	if json.Unmarshal(w.Parameters, &p) != nil {
		return ""
	}
	var matches bool
	var verb string
	switch p.Operator {
	case "starts_with":
		matches, verb = strings.HasPrefix(value, p.Pattern), "start with"
	case "ends_with":
		matches, verb = strings.HasSuffix(value, p.Pattern), "end with"
	case "contains":
		matches, verb = strings.Contains(value, p.Pattern), "contain"
	case "regex":
		re, err := regexp.Compile(p.Pattern)
		if err != nil {
			return ""
		}
		matches, verb = re.MatchString(value), "match"
	default:
		return ""
	}
	if matches != p.Negate {
		return ""
	}
	if p.Negate {
		verb = "not " + verb
	}
	return fmt.Sprintf(`%s, %s, must %s "%s"`, what, value, verb, p.Pattern)
}
