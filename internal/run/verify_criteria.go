package run

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/verify"
)

var closesIssue = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d{1,9})\b`)

// review returns what the reviewer and the tester need, or why there can be no review.
func (v *verification) review(ctx context.Context) (_ *verify.Review, whyNot string, err error) {
	story, err := v.linkedIssue(ctx)
	if err == nil && story == nil {
		story, err = v.writersStory(ctx, v.pull.Number, v.pull.Title, v.pull.Author, v.run.hub.LastPullEdit)
	}
	if err != nil || story == nil {
		return nil, "No one with write access both wrote and last edited its description, or an issue that it closes, so there are no criteria to give a model.", err
	}
	return &verify.Review{Story: *story, Agents: v.cfg.Agents, DailyBudget: newDailyBudget(v.cfg, v.run)}, "", nil
}

// linkedIssue returns the story of the first issue that the description closes, or nil.
func (v *verification) linkedIssue(ctx context.Context) (*prd.Story, error) {
	match := closesIssue.FindStringSubmatch(prd.StripComments(v.pull.Body))
	if match == nil {
		return nil, nil
	}
	number, _ := strconv.Atoi(match[1]) // at most nine digits
	issue, err := v.run.hub.Issue(ctx, number)
	if errors.Is(err, app.ErrNotFound) || err == nil && issue.Pull {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return v.writersStory(ctx, number, issue.Title, issue.Author, v.run.hub.LastEdit)
}

// writersStory returns the story in an issue or a pull request, or nil unless writers wrote it and last edited its title and body.
func (v *verification) writersStory(ctx context.Context, number int, title string, author app.User, lastEdit func(context.Context, int) (app.Edit, error)) (*prd.Story, error) {
	if writer, err := v.run.inbox.CanWrite(ctx, author); err != nil || !writer {
		return nil, err
	}
	edit, err := lastEdit(ctx, number)
	if err != nil {
		return nil, err
	}
	renamer, renamed, err := v.run.hub.LastRename(ctx, number)
	if err != nil {
		return nil, err
	}
	for _, change := range []app.Edit{edit, {Editor: renamer, At: renamed}} {
		if change.At.IsZero() {
			continue
		}
		if writer, err := v.run.inbox.CanWrite(ctx, change.Editor); err != nil || !writer {
			return nil, err
		}
	}
	return new(verify.StoryFrom(fmt.Sprintf("PR-%d", v.pull.Number), v.cfg.Redactor.String(title), v.cfg.Redactor.String(edit.Body))), nil
}
