package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/run/publish"
	"ralph/internal/run/store"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
)

const askForLabel = "The issue was last edited by someone without write access, so Ralph did not read it. " +
	"Check it, then take the `ralph` label off and put it on again."

// intake starts a run from its issue, and trusts only text that someone with write access has written or seen.
type intake struct {
	issue    int
	hub      *app.Repo
	store    *store.Store
	inbox    *inbox.Inbox
	redactor *redact.Redactor
	log      logrus.FieldLogger
}

// applyLabel starts a run, or starts it again, when a writer has put the label on.
func (in *intake) applyLabel(ctx context.Context, e trigger.Event, gh *hubstate.State) error {
	if !gh.Issue.Open || !hubstate.HasLabel(gh.Issue, trigger.Label) {
		return nil
	}
	labelling, delivered, err := in.labelling(ctx, e)
	if err != nil || labelling == nil {
		return err
	}
	body := in.redactor.String(e.Body)
	wanted := func(rec *record.Record) bool {
		request := rec.State.Request
		return request.Issue == 0 || isNew(labelling, request) || delivered && correctsSweep(e, body, rec)
	}
	if in.store.Record() != nil && !wanted(in.store.Record()) {
		return nil
	}
	if can, err := in.inbox.CanWrite(ctx, labelling.Actor); err != nil || !can {
		in.log.WithField("sender", labelling.Actor.Login).Debug("no write access is known for whoever put the label on")
		return err
	}
	title, vouched := cmp.Or(e.Title, gh.Issue.Title), delivered
	if !delivered {
		if title, body, vouched, err = in.presentText(ctx, *gh, labelling.At); err != nil {
			return err
		}
	}
	in.log.WithField("sender", labelling.Actor.Login).Info("the issue was labelled")
	afresh := in.startsAfresh(labelling, *gh)
	if afresh {
		gh.Pull = nil
	}
	return in.store.Update(ctx, func(rec *record.Record) error {
		if !wanted(rec) {
			return record.ErrUnchanged
		}
		if _, commit := in.store.Latest(); afresh {
			rec.Restart(commit)
		}
		request := rec.State.Request
		request.Issue, request.Title, request.Requester = in.issue, in.redactor.String(title), labelling.Actor.Login
		request.LabelEvent, request.LabelledAt = labelling.ID, labelling.At
		if delivered {
			markHandled(rec, "delivery:"+e.Delivery)
		}
		if !vouched {
			rec.State.HaltWith(halt.New(record.HaltEdited, askForLabel))
			return nil
		}
		goOn(rec, body, "", nil)
		return nil
	})
}

// correctsSweep reports whether the sweep got to a labelling before its delivery, which alone has the body that was labelled.
func correctsSweep(e trigger.Event, body string, rec *record.Record) bool {
	request := rec.State.Request
	return body != request.Body && !e.At.Before(request.LabelledAt) && !handled(rec, "delivery:"+e.Delivery) && !hasHadCommand(rec)
}

// presentText returns the issue as it is now, for a labelling that no webhook delivered.
func (in *intake) presentText(ctx context.Context, gh hubstate.State, labelled time.Time) (title, body string, vouched bool, err error) {
	if body, vouched, err = in.vouchedIssue(ctx, labelled); !vouched {
		// The title may be the edit, and would reach a prompt.
		return fmt.Sprintf("Issue %d", in.issue), body, false, err
	}
	return gh.Issue.Title, body, true, err
}

// startsAfresh reports whether the label was put on again after the run's pull request was closed.
func (in *intake) startsAfresh(l *app.Labelling, gh hubstate.State) bool {
	return gh.Pull != nil && !gh.Pull.Open && isNew(l, in.store.Record().State.Request)
}

// labelling returns the last time that the label was put on, and whether e is that labelling's own delivery.
func (in *intake) labelling(ctx context.Context, e trigger.Event) (l *app.Labelling, delivered bool, err error) {
	l, err = in.hub.LastLabelling(ctx, in.issue, trigger.Label)
	if err != nil && !errors.Is(err, app.ErrNotFound) {
		return nil, false, err
	}
	if e.Kind != trigger.Labelled {
		return l, false, nil
	}
	if l == nil || l.At.Before(e.At.Add(-time.Minute)) {
		// GitHub does not list this labelling yet.
		l = &app.Labelling{Actor: app.User{Login: e.Sender}, At: e.At}
		if l.At.IsZero() && in.store.Record() == nil {
			l.At = time.Now().UTC().Truncate(time.Second)
		}
	}
	return l, strings.EqualFold(l.Actor.Login, e.Sender), nil
}

// vouchedIssue is vouchedBody for callers that also take the title as it is now.
func (in *intake) vouchedIssue(ctx context.Context, seen time.Time) (body string, vouched bool, err error) {
	by, at, err := in.hub.LastRename(ctx, in.issue)
	if err != nil {
		return "", false, err
	}
	if !at.IsZero() && !at.Before(seen) {
		if can, err := in.inbox.CanWrite(ctx, by); err != nil || !can {
			return "", false, err
		}
	}
	return in.vouchedBody(ctx, seen)
}

// vouchedBody returns the issue's text, unless someone without write access has edited it since a writer saw it.
func (in *intake) vouchedBody(ctx context.Context, seen time.Time) (body string, vouched bool, err error) {
	edit, err := in.hub.LastEdit(ctx, in.issue)
	if err != nil {
		return "", false, err
	}
	if vouched = edit.At.IsZero() || edit.At.Before(seen); !vouched {
		vouched, err = in.inbox.CanWrite(ctx, edit.Editor)
	}
	return in.redactor.String(edit.Body), vouched, err
}

// goOn lets a run go on from a body that a writer has vouched for.
func goOn(rec *record.Record, body, hint string, allow []string) {
	request := rec.State.Request
	changed := body != request.Body
	request.Body, request.Edit = body, nil
	issue, err := prd.FromIssue(request.Title, body)
	if strings.TrimSpace(prd.StripComments(body)) == "" {
		// Its sub-issues may say it all.
		request.Unlisted = true
		rec.Retry(hint, allow)
		return
	}
	// What was approved stands in for the text that it was planned from, until an edit brings a list of stories.
	if p := request.Proposal; p == nil || p.ApprovedBy == "" || changed && !issue.Ticket {
		if err == nil {
			err = cmp.Or(freeIDs(rec, issue.PRD), sameView(rec, issue))
		}
		if err != nil {
			rec.State.HaltWith(invalidPRD(err))
			return
		}
		// An issue that has no list of stories may list other issues, which only a worker can read.
		if request.Unlisted = issue.Kind == prd.KindProse || issue.Ticket; !request.Unlisted || request.Epic == nil {
			request.Epic = nil
			adopt(rec, issue, changed, hint)
		} else {
			rec.State.Unfinish()
		}
	}
	rec.Retry(hint, allow)
}

// adopt makes the run do what an issue says.
func adopt(rec *record.Record, issue prd.Issue, changed bool, hint string) {
	request := rec.State.Request
	if planning := request.Planning; planning != nil && !planning.Check && issue.Kind != prd.KindProse {
		request.Planning = nil
	}
	rec.State.EndLoop()
	request.Base = issue.PRD.BaseBranch
	switch issue.Kind {
	case prd.KindStories:
		request.Source, request.Proposal = "", nil
		rec.State.Warnings = issue.Warnings
		rec.Adopt(issue.PRD, record.RecordWins)
	case prd.KindSource:
		request.Source, request.View, request.Unread, request.Proposal = issue.Path, issue.View, true, nil
		rec.State.Unfinish()
	case prd.KindLoop:
		rec.State.StartLoop(issue.Path, issue.Args, changed)
	case prd.KindProse:
		if len(rec.PRD.Stories) == 0 {
			askForPlan(rec, hint)
		}
	}
}

// sameView refuses another view of a source once work has begun, since its stories would inherit passes by their ids.
func sameView(rec *record.Record, issue prd.Issue) error {
	if request := rec.State.Request; issue.Kind == prd.KindSource && request.Source != "" && issue.View != request.View && rec.State.Branch.Name != "" {
		return errors.New(`"group" and "tag" cannot change once work has begun; put them back, or say /ralph restart`)
	}
	return nil
}

// freeIDs refuses a story that has taken the id of one of Ralph's own, and would inherit its pass.
func freeIDs(rec *record.Record, p prd.PRD) error {
	for _, s := range p.Stories {
		if rec.Story(s.ID).Origin != "" && !slices.Equal(rec.PRD.Story(s.ID).Criteria, s.Criteria) {
			return fmt.Errorf("the id %s belongs to a story that Ralph added to this run; give yours another", s.ID)
		}
	}
	return nil
}

func invalidPRD(err error) *record.Halt {
	h := halt.New(record.HaltInvalidPRD, "The PRD cannot be used, so no session was started. Correct it in the issue.")
	h.Output = err.Error()
	var invalid *prd.Error
	if errors.As(err, &invalid) {
		h.Output = strings.Join(invalid.Problems, "\n")
	}
	return h
}

// hasHadCommand reports whether a person has given the run a command, which no old delivery may overrule.
func hasHadCommand(rec *record.Record) bool {
	return slices.ContainsFunc(rec.State.Request.Handled, func(key string) bool {
		return !strings.HasPrefix(key, "delivery:") && !strings.HasPrefix(key, publish.ToldPrefix)
	})
}

func handled(rec *record.Record, key string) bool {
	return slices.Contains(rec.State.Request.Handled, key)
}

func markHandled(rec *record.Record, key string) {
	if !handled(rec, key) {
		rec.State.Request.Handled = append(rec.State.Request.Handled, key)
	}
}
