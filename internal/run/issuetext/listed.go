package issuetext

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/inbox"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/textfile"
)

const (
	maxListed      = 100
	maxDescription = 20000
)

// reference is an issue that another lists. Its repo is empty for the same repository.
type reference struct {
	repo   string
	number int
	ticked bool
}

func references(body string) (found []reference) {
	for _, l := range textfile.Lines(prd.StripComments(body)) {
		if m := prd.IssueBox.FindStringSubmatch(l.Text); m != nil && l.Role == textfile.Plain {
			number, _ := strconv.Atoi(m[4]) // at most nine digits
			found = append(found, reference{repo: m[2] + m[3], number: number, ticked: m[1] != " "})
		}
	}
	return found
}

// Listed returns the stories of the issues that body lists, and then of the issue's other sub-issues, in their order.
// An issue that only has sub-issues, and acceptance criteria of its own, is the last story. The epic is nil if the
// issue is to be built from its own text alone.
func (r *Reader) Listed(ctx context.Context, request *record.Request, branch string) (stories prd.PRD, epic *record.Epic, err error) {
	listed := references(request.Body)
	listsOwn := slices.ContainsFunc(listed, func(ref reference) bool { return r.isOwn(ref) && ref.number != r.Number })
	subIssues, err := r.Hub.SubIssues(ctx, r.Number)
	if err != nil {
		return stories, nil, err
	}
	for _, sub := range subIssues {
		listed = append(listed, reference{repo: sub.Repo, number: sub.Number})
	}
	e := &epicReader{Reader: r, inbox: r.newInbox(branch), Epic: record.Epic{Issues: map[string]int{}}}
	seen := map[reference]bool{{number: r.Number}: true}
	for _, ref := range listed {
		if r.isOwn(ref) {
			ref.repo = ""
		}
		key := reference{repo: strings.ToLower(ref.repo), number: ref.number}
		if seen[key] {
			continue
		}
		if seen[key] = true; len(seen) > maxListed+1 {
			e.Withheld = append(e.Withheld, fmt.Sprintf("The issues from #%d on are not built: Ralph takes the first %d.", ref.number, maxListed))
			break
		}
		if err := e.add(ctx, ref); err != nil {
			return stories, nil, err
		}
	}
	own, err := prd.FromIssue(request.Title, request.Body)
	noneOpen := !slices.ContainsFunc(e.stories, func(s prd.Story) bool { return s.Status == prd.Todo })
	switch {
	case len(e.stories)+len(e.Withheld) == 0, err == nil && !listsOwn && noneOpen && own.Kind == prd.KindProse:
		return stories, nil, nil
	case err == nil && !listsOwn && own.Ticket && (noneOpen || ownCriteria.MatchString(request.Body)):
		last := own.PRD.Stories[0]
		last.Priority = len(e.stories) + 1
		e.stories = append(e.stories, last)
	}
	return prd.PRD{Stories: e.stories}, &e.Epic, nil
}

// ownCriteria tells a ticket from an epic, whose "Definition of done" its sub-issues are to meet.
var ownCriteria = regexp.MustCompile(`(?i)acceptance criteria`)

func (r *Reader) isOwn(ref reference) bool {
	return ref.repo == "" || strings.EqualFold(ref.repo, r.Info.Owner+"/"+r.Info.Name)
}

// epicReader gathers the stories of the issues that one lists.
type epicReader struct {
	*Reader
	inbox *inbox.Inbox
	record.Epic
	stories []prd.Story
}

func (e *epicReader) withhold(ref reference, why string) {
	e.Withheld = append(e.Withheld, fmt.Sprintf("%s#%d is not built, because %s.", ref.repo, ref.number, why))
}

func (e *epicReader) add(ctx context.Context, ref reference) error {
	id := fmt.Sprintf("ISSUE-%d", ref.number)
	if ref.repo != "" {
		if !ref.ticked {
			e.withhold(ref, "it is in another repository")
		}
		return nil
	}
	issue, err := e.Hub.Issue(ctx, ref.number)
	switch {
	case errors.Is(err, app.ErrNotFound):
		e.withhold(ref, "there is no such issue")
		return nil
	case err != nil || issue.Pull:
		return err
	case ref.ticked || !issue.Open:
		// Its words have not been vetted, so not even its title is used.
		e.keep(ref, prd.Story{ID: id, Title: fmt.Sprintf("#%d, which is closed or ticked", ref.number), Status: prd.Skipped})
		return nil
	}
	text, err := e.vet(ctx, issue)
	if err != nil || text.Withheld != "" {
		e.withhold(ref, text.Withheld)
		return err
	}
	comments, notes, err := e.comments(ctx, e.inbox, ref.number)
	if err != nil {
		return err
	}
	body := e.Redactor.String(text.Body)
	stories, why := storiesOf(id, e.Redactor.String(issue.Title), body)
	if why != "" {
		e.withhold(ref, why)
	}
	e.Notes, e.Attachments = append(e.Notes, notes...), append(e.Attachments, e.addresses(prd.StripComments(body)+"\n"+comments)...)
	if len(references(body)) > 0 {
		e.Notes = append(e.Notes, fmt.Sprintf("The issues that #%d lists were not read: Ralph goes one level down.", ref.number))
	}
	for _, s := range stories {
		if s.Description = cut.Truncate(strings.TrimSpace(s.Description+"\n\n"+comments), maxDescription); text.Role != inbox.Writer {
			// Only a person opens a protected path.
			s.Files = nil
		}
		e.keep(ref, s)
	}
	return nil
}

func (e *epicReader) keep(ref reference, s prd.Story) {
	s.Priority = len(e.stories) + 1
	e.stories, e.Issues[s.ID] = append(e.stories, s), ref.number
}

// vet applies the rule on who wrote an issue to its title as well.
func (e *epicReader) vet(ctx context.Context, issue app.Issue) (inbox.Text, error) {
	edit, err := e.Hub.LastEdit(ctx, issue.Number)
	if err != nil {
		return inbox.Text{}, err
	}
	renamer, renamed, err := e.Hub.LastRename(ctx, issue.Number)
	if err != nil {
		return inbox.Text{}, err
	}
	if title, err := e.inbox.Judge(ctx, issue.Author, app.Edit{Editor: renamer, At: renamed}); err != nil || title.Withheld != "" {
		return title, err
	}
	return e.inbox.Judge(ctx, issue.Author, edit)
}

// storiesOf returns an issue's stories under ids that start with id, or why it has none.
func storiesOf(id, title, body string) (stories []prd.Story, whyNot string) {
	title = cut.Truncate(escape.OneLine(title), 200)
	issue, err := prd.FromIssue(title, body)
	switch {
	case strings.TrimSpace(prd.StripComments(body)) == "", err == nil && issue.Kind == prd.KindProse:
		return []prd.Story{{ID: id, Title: title, Description: issue.Prose, Status: prd.Todo}}, ""
	case err != nil:
		return nil, "its stories cannot be read: " + cut.Truncate(err.Error(), 200)
	case issue.Kind != prd.KindStories:
		return nil, "it only points at files in the repository"
	}
	stories = issue.PRD.Stories
	slices.SortStableFunc(stories, func(a, b prd.Story) int { return a.Priority - b.Priority })
	for i := range stories {
		s := &stories[i]
		s.Description = strings.Join(slices.DeleteFunc([]string{s.Description, issue.PRD.Description, issue.Prose}, func(t string) bool { return t == "" }), "\n\n")
		if s.ID = id + "-" + s.ID; len(stories) == 1 {
			s.ID = id
		}
		for j, needed := range s.DependsOn {
			s.DependsOn[j] = id + "-" + needed
		}
		// Declaring that it needs nothing would let it overtake the issues before it.
		if len(s.DependsOn) == 0 {
			s.DependsOn = nil
		}
	}
	return stories, ""
}
