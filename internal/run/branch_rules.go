package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/check/project/convention"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/ui/report"
)

// checkRules reads what the repository asks of the branch and of what is merged into its base. It has the commits signed
// and worded accordingly, or says what cannot be done.
func (b *branchSetup) checkRules(ctx context.Context, name string) error {
	rules, err := b.hub.BranchRules(ctx, name)
	if err != nil {
		return err
	}
	if len(rules.Refusals) > 0 {
		return halt.CannotStart(fmt.Sprintf("The repository's rules would refuse Ralph's pushes to `%s`. "+
			"Exclude Ralph's branches from them, or change `git.branch_prefix`.", name), strings.Join(rules.Refusals, "\n"))
	}
	ofBase, err := b.hub.MergeRules(ctx, b.base.name())
	if err != nil {
		return err
	}
	b.store.SignCommits(rules.Signed || ofBase.Signed || b.base.config.Git.Sign)
	wording := wording{Found: convention.Find(b.store.Repo.Tree(b.base.commit)), rules: slices.Concat(rules.Messages, ofBase.Messages), rec: b.store.Record()}
	b.base.config.Git.Style, err = wording.choose(b.base.config.Git)
	return err
}

// wording is what a run's commit messages and title have to meet.
type wording struct {
	convention.Found
	rules []app.MessageRule
	rec   *record.Record
}

// choose returns the plainest style that meets everything.
func (w wording) choose(cfg config.Git) (config.Style, error) {
	if w.Unknown != "" && cfg.CommitTemplate == "" {
		return w.Style, halt.CannotStart(fmt.Sprintf("`%s` %s, so its commits might not pass. No session was started. "+
			"Set `git.commit_template` in `ralph.json` to a message that does.", w.Source, w.Unknown), "")
	}
	conventional := w.Style
	if !conventional.Conventional {
		conventional.Conventional, conventional.MaxHeader = true, convention.UsualHeader
	}
	withRefs := conventional
	withRefs.Refs = true
	var first string
	for _, cfg.Style = range []config.Style{w.Style, conventional, withRefs} {
		problem := w.problem(cfg)
		if problem == "" {
			return cfg.Style, nil
		}
		first = cmp.Or(first, problem)
	}
	return w.Style, halt.CannotStart("The repository would refuse Ralph's commit messages or its pull request's title, so no session was started. "+
		"Set `git.commit_template` or `git.title_template` in `ralph.json` to one that passes.", first)
}

// problem returns the first objection to what the run would write, or "".
func (w wording) problem(cfg config.Git) string {
	issue := w.rec.State.Request.Issue
	// Follow-up work may come when no story is open.
	followUp := report.Commit{Type: "fix", Story: prd.Story{ID: "BUG-001", Title: "Fix review findings"}, Issue: issue}
	messages := []string{report.Chore(cfg, startTitle(issue), issue), report.CommitMessage(cfg, followUp)}
	for _, s := range w.rec.PRD.Stories {
		if w.rec.Open(&s) {
			messages = append(messages, report.CommitMessage(cfg, report.Commit{Type: w.rec.Kind(s.ID).CommitType, Story: s, Issue: issue}))
		}
	}
	for _, message := range messages {
		if subject, _, _ := strings.Cut(message, "\n"); w.Conventional && w.Unknown == "" && !report.IsConventional(subject) {
			return fmt.Sprintf("%s asks for Conventional Commits, and a subject would be: %s", w.Source, subject)
		}
		for _, rule := range w.rules {
			if mismatch := rule.Mismatch(message); mismatch != "" {
				return mismatch
			}
		}
	}
	// Once the pull request exists, its title is a person's to change.
	for _, pattern := range w.TitlePatterns {
		if title := report.Title(w.rec, cfg); w.rec.State.Request.PullRequest == 0 && !pattern.MatchString(title) {
			return fmt.Sprintf("the title, %s, must match %q", title, pattern)
		}
	}
	return ""
}

func startTitle(issue int) string { return fmt.Sprintf("start work on #%d", issue) }
