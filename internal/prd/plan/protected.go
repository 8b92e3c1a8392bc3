package plan

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/text/cut"
)

// ProtectedPrefix starts each warning of Protected.
const ProtectedPrefix = "Protected file: "

const (
	workflowDir = ".github/workflows"
	// maxPaths bounds how many different paths of a PRD are looked up.
	maxPaths = 200
)

// Protected warns of each open story that plainly needs a change which the guards forbid in that tree: one that will
// stop to ask for it and, where a model proposed the stories, one whose `files` open it.
func Protected(p prd.PRD, cfg config.Config, tree fs.FS, proposed bool) (warnings []string) {
	protects := protection(cfg, tree)
	for _, s := range p.Stories {
		if s.Status != prd.Todo {
			continue
		}
		if opened := slices.DeleteFunc(slices.Clone(s.Files), func(name string) bool { return !proposed || !protects(name) }); len(opened) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s%s lists %s in its `files`, which lets its sessions change what is otherwise protected; check that you mean that",
				ProtectedPrefix, s.ID, cut.Names(opened, 5)))
		}
		if needs := unopenedNeeds(s, cfg.Guards, protects); len(needs) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s%s seems to %s, and will stop to ask; to allow that now, list the file in its `files`",
				ProtectedPrefix, s.ID, cut.Names(needs, 5)))
		}
	}
	return warnings
}

// protection returns a function that reports whether a path is protected. It searches the tree only once it is asked.
func protection(cfg config.Config, tree fs.FS) func(string) bool {
	rules := sync.OnceValue(func() guard.Rules {
		found := project.Resolve(cfg, tree)
		return guard.Rules{Config: cfg.Guards, Gates: project.Commands(found.Gates), Setup: found.SetupScripts(), Format: cfg.Format}
	})
	known := map[string]bool{}
	return func(name string) bool {
		if _, seen := known[name]; !seen && len(known) < maxPaths {
			known[name] = rules().Protects(tree, name)
		}
		return known[name]
	}
}

const changeVerb = `(?:add|create|set up|update|change|edit|modify|remove|delete|rename|fix|bump|replace|extend|rewrite|enable|disable|configure|pin|make)`

var (
	sentenceEnd = regexp.MustCompile(`[.;!?]\s+|\n`)
	// denial marks a sentence that rules a change out.
	denial = regexp.MustCompile(`(?i)\b(not|never|without|unchanged|untouched|leave|out of scope|no changes?)\b|n['’]t\b`)

	pathLike = regexp.MustCompile(`[\w.*-]*(?:/[\w.*-]*)+|[\w-]*\.[A-Za-z][\w.-]*`)
	// A path is to be changed when a verb comes before it or it "now" does something, unless it is only run or cited.
	verbBefore   = regexp.MustCompile(`(?i)\b` + changeVerb + `\b`)
	changedAfter = regexp.MustCompile("(?i)^`? (now|also|no longer|is (updated|changed|removed))\\b")
	citedBefore  = regexp.MustCompile("(?i)\\b(runs?|running|sh|bash|with|by|via|using|see|like|as in|per|under|that|when|until|(listed|defined|set|used|named) in):? `?$")
	passesAfter  = regexp.MustCompile("(?i)^`? (still )?(pass|succeed|exit|(is|stays|remains) green)")

	changesWorkflow = regexp.MustCompile(`(?i)^ci(\(.*\))?: |\b` + changeVerb +
		`\b(?: \S+){0,5}? (?:(?:github actions?|ci) (?:workflow|job|matrix)|github workflow)|^run(?: \S+){1,4} (?:in ci|on github actions)\b`)
	changesScript = regexp.MustCompile("(?i)^" + changeVerb + "(?: \\S+){0,4}? the (?:npm )?[`\"']?(?:test|lint)[`\"']? (?:script|target)\\b")
	skipsTest     = regexp.MustCompile(`(?i)^(?:\w+: )?(?:temporarily )?(?:(?:skip|disable|quarantine|xfail)(?: \S+){0,3}? (?:tests?(?:$|[.,]| (?:on|in|for|that|until|when|if)\b)|(?-i:Test[A-Z]|test_))|` +
		`mark .*test.* as (?:skipped|ignored|xfail))`)
)

// unopenedNeeds returns what a story's text asks for that is protected and that its files do not open. Each completes
// "The story seems to".
func unopenedNeeds(s prd.Story, guards config.Guards, protects func(string) bool) (needs []string) {
	opens := guard.Rules{Allowed: s.Files}.Opens
	lists := func(match func(string) bool) bool { return slices.ContainsFunc(s.Files, match) }
	listsWorkflow := opens(workflowDir+"/ci.yml") || lists(func(name string) bool { return strings.Contains(name, workflowDir) })
	var workflow bool
	text := strings.Join(append([]string{s.Title, s.Description}, s.Criteria...), "\n")
	for _, sentence := range sentenceEnd.Split(text, -1) {
		if sentence = strings.TrimLeft(sentence, "-* "); denial.MatchString(sentence) {
			continue
		}
		for _, name := range pathsToChange(sentence) {
			if !opens(name) && protects(name) {
				needs = append(needs, "change "+name)
			}
		}
		workflow = workflow || !listsWorkflow && changesWorkflow.MatchString(sentence)
		if changesScript.MatchString(sentence) && len(s.Files) == 0 {
			needs = append(needs, "change a gate's script")
		}
		if skipsTest.MatchString(sentence) && !lists(func(name string) bool { return guard.Classify(guards, name) == guard.Test }) {
			needs = append(needs, "skip a test")
		}
	}
	if workflow && !slices.ContainsFunc(needs, func(need string) bool { return strings.Contains(need, workflowDir) }) {
		needs = append(needs, "change a workflow in "+workflowDir)
	}
	return slices.Compact(slices.Sorted(slices.Values(needs)))
}

// pathsToChange returns the paths that a sentence asks to have changed. Nobody runs a workflow by its path, so naming
// one needs no verb.
func pathsToChange(sentence string) (names []string) {
	for _, at := range pathLike.FindAllStringIndex(sentence, maxPaths) {
		before, after := sentence[:at[0]], sentence[at[1]:]
		name := strings.TrimPrefix(strings.TrimRight(sentence[at[0]:at[1]], "./"), "./")
		asked := verbBefore.MatchString(before) || changedAfter.MatchString(after) || strings.HasPrefix(name, workflowDir)
		if asked && fs.ValidPath(name) && !citedBefore.MatchString(before) && !passesAfter.MatchString(after) {
			names = append(names, name)
		}
	}
	return names
}
