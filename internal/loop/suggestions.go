package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/internal/text/textfile"
)

// nextSuggestions returns the suggestions to apply together, since one may need another.
func nextSuggestions(waiting []record.Thread) []record.Thread {
	suggested := only(waiting, func(t record.Thread) bool { return t.Topic.Suggestion != nil })
	if i := slices.IndexFunc(suggested, func(t record.Thread) bool { return t.Alone }); i >= 0 {
		return suggested[i : i+1]
	}
	return suggested[:min(len(suggested), maxThreads)]
}

// fileSuggestions makes a story of the suggestions that fit the branch, and tells the others why not.
func (s *scheduler) fileSuggestions(tx *record.Tx, id string, suggested []record.Thread) error {
	tree, err := s.Repo.TreeOf(tx.Tip)
	if err != nil {
		return err
	}
	story, state := prd.Story{ID: id}, record.Story{Origin: record.FromSuggestion}
	var paths []string
	for _, t := range suggested {
		tree, err = applySuggestion(s.Repo, tree, t.Topic)
		if unfit, ok := errors.AsType[*failure](err); ok {
			t.Reply = unfit.refusal()
			tx.Settle(t)
			continue
		}
		if err != nil {
			return err
		}
		story.Title = fmt.Sprintf("Apply %s's suggestion to %s", t.Topic.Author(), t.Topic.Code)
		story.Criteria = append(story.Criteria, fmt.Sprintf("%s is as %s suggested", t.Topic.Code, t.Topic.Author()))
		t.Criterion, t.Reply = len(story.Criteria), record.Reply{Outcome: record.Changed}
		state.Threads, paths = append(state.Threads, t), append(paths, t.Topic.Code.Path)
	}
	if len(paths) > 1 {
		story.Title = fmt.Sprintf("Apply %d suggestions to %s", len(paths), cut.Names(slices.Compact(slices.Sorted(slices.Values(paths))), 2))
	}
	if len(paths) > 0 {
		tx.AddFeedback(story, state)
	}
	return nil
}

// refusal words a failure for the thread of a suggestion.
func (f *failure) refusal() record.Reply {
	return record.Reply{Outcome: record.Refused, Reason: "The suggestion was not applied. " + f.reason, Output: f.output}
}

// applySuggestions is the whole of a story of suggestions. If the guards or the gates object, the story is dropped.
func (a *attempt) applySuggestions(ctx context.Context, lander *lander) error {
	err := a.checkSuggestions(ctx)
	if err == nil {
		err = lander.land(ctx, a)
	}
	failed, isFailure := errors.AsType[*failure](err)
	if !isFailure || ctx.Err() != nil {
		return err
	}
	if err := diskFault(a.work.lane.Site, failed.output); err != nil {
		return err
	}
	failed.reason, failed.output = a.Redactor.String(failed.reason), a.Redactor.String(failed.output)
	err = a.recorder.update(ctx, func(tx *record.Tx) error {
		if err := a.stillWanted(tx.Record); err != nil {
			return err
		}
		tx.DropSuggestions(a.story.ID, failed.refusal())
		return nil
	})
	if err == nil {
		a.emit(a.event(event.Replied, "", "not applied: "+failed.reason))
	}
	return err
}

// checkSuggestions makes the suggestions the work. The formatter does not run, so that they land exactly as written.
func (a *attempt) checkSuggestions(ctx context.Context) (err error) {
	w, tree := a.work, a.work.diff.After
	for _, t := range a.threads() {
		if tree, err = applySuggestion(a.Repo, tree, t.Topic); err != nil {
			return err
		}
	}
	if err := w.lane.Restore(ctx, tree); err != nil {
		return err
	}
	violations, err := w.take(ctx, tree)
	if err != nil {
		return err
	}
	if len(violations) > 0 {
		return &failure{reason: "The guards do not allow it. If it is right, commit it yourself.", output: w.violated(tree, violations).output}
	}
	if err := w.verify(ctx, check.GatesOnly()...); err != nil {
		return err
	}
	for _, text := range a.story.Criteria {
		w.result.Criteria = append(w.result.Criteria, record.Criterion{Text: text, Standing: record.Verified, Process: true})
	}
	return nil
}

// applySuggestion returns tree with a suggestion applied. If that does not fit, it returns tree itself and a *failure.
func applySuggestion(repo *git.Repo, tree string, topic *record.Topic) (string, error) {
	code := *topic.Code
	lines, start, ok := findLines(repo, code, tree)
	info, err := repo.Tree(tree).Stat(code.Path)
	if !ok || err != nil || !info.Mode().IsRegular() {
		return tree, &failure{reason: "Its lines have changed since it was written. Suggest it again on the new lines, or say in a reply what you want."}
	}
	end := start + code.To - code.From + 1
	old, newline := strings.Join(lines[start:end], ""), textfile.Newline(lines[min(start, max(0, len(lines)-2))])
	var text string
	if suggested := topic.Suggestion.Lines; len(suggested) > 0 {
		// The file keeps its line endings, its byte order mark, and its lack of a last newline.
		if text = strings.Join(suggested, newline); strings.HasSuffix(old, "\n") {
			text += newline
		}
	}
	if mark := "\ufeff"; start == 0 && strings.HasPrefix(old, mark) {
		text = mark + strings.TrimPrefix(text, mark)
	}
	if text == old {
		return tree, &failure{reason: "The lines already are as it has them."}
	}
	edit := git.Edit{Path: code.Path, Content: []byte(strings.Join(lines[:start], "") + text + strings.Join(lines[end:], ""))}
	if info.Mode().Perm()&0o100 != 0 {
		edit.Mode = git.ModeExecutable
	}
	return repo.Edit(tree, []git.Edit{edit})
}

// findLines returns a file's lines as tree has them, and where among them a thread's own now start. It reports false if
// those have changed, or cannot be told from others like them.
func findLines(repo *git.Repo, code record.Code, tree string) (lines []string, start int, ok bool) {
	commented, err := repo.TreeOf(code.Commit)
	if err != nil || code.Removed {
		return nil, 0, false
	}
	then, thenErr := repo.Tree(commented).ReadFile(code.Path)
	now, nowErr := repo.Tree(tree).ReadFile(code.Path)
	if thenErr != nil || nowErr != nil {
		return nil, 0, false
	}
	lines = slices.Collect(strings.Lines(string(now)))
	start, ok = followLines(slices.Collect(strings.Lines(string(then))), lines, code.From-1, code.To)
	return lines, start, ok
}

// followLines returns where then[from:to] is in now.
func followLines(then, now []string, from, to int) (start int, ok bool) {
	if from < 0 || from >= to || to > len(then) {
		return 0, false
	}
	places := func(lines []string) (found []int) {
		for i := 0; i+to-from <= len(lines); i++ {
			if slices.Equal(lines[i:i+to-from], then[from:to]) {
				found = append(found, i)
			}
		}
		return found
	}
	shifted := from + len(now) - len(then)
	switch before, after := places(then), places(now); {
	case to <= len(now) && slices.Equal(then[:to], now[:to]):
		return from, true
	case shifted >= 0 && slices.Equal(then[from:], now[shifted:]):
		return shifted, true
	case len(before) == len(after):
		return after[slices.Index(before, from)], true
	default:
		return 0, false
	}
}
