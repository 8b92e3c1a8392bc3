// Package publish shows a run on GitHub: its status comment, labels, pull request, check runs and replies to reviews.
package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/remote"
	"ralph/internal/run/store"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

const (
	checkTimeout = time.Minute
	// creatorLead is how long from a run's start only the worker that created its record may make the status comment.
	creatorLead = 8 * time.Second
)

// Publisher makes one run's issue and pull request show its record. Publishing twice changes nothing.
type Publisher struct {
	Hub      *app.Repo
	Info     app.Info
	Self     app.Identity
	Target   trigger.Target
	Store    *store.Store
	Redactor *redact.Redactor
	Log      logrus.FieldLogger
	// Observe is told of each record that is published.
	Observe func(trigger.Target, event.Event)
	// DashboardURL is empty when there is no dashboard to link to.
	DashboardURL string
	// NotifyURL may be empty.
	NotifyURL string
	// HasWebhook reports whether the press of a button can reach Ralph.
	HasWebhook func(context.Context) (bool, error)
}

// Links returns the addresses that a report on the run refers to.
func (p *Publisher) Links() report.Links {
	_, commit := p.Store.Latest()
	links := report.Links{Repo: p.Info.HTMLURL, Record: commit, RecordRef: p.Store.RecordRef(), RecordFellBack: p.Store.FellBack()}
	if p.DashboardURL != "" {
		links.Dashboard = fmt.Sprintf("%s/runs/%s", p.DashboardURL, p.Target.Key())
	}
	return links
}

// Publish makes the issue and the pull request show the record. The caller holds the run's lock.
func (p *Publisher) Publish(ctx context.Context, gh hubstate.State) error {
	rec, commit := p.Store.Latest()
	closed := !gh.Issue.Open || gh.Pull != nil && !gh.Pull.Open
	p.Observe(p.Target, event.Event{Kind: event.Saved, Record: rec, Hosted: event.Hosted{Commit: commit, Closed: closed}})
	if gh.Issue.Number == 0 {
		return nil
	}
	if _, err := p.publishStatus(ctx, report.Status(rec, p.Links(), nil)); err != nil {
		return err
	}
	// The notice points at the status, and the status links to the record that notes the notice.
	if err := p.askForPerson(ctx, gh); err != nil {
		return err
	}
	if told := p.Store.Record(); told != rec {
		if _, err := p.publishStatus(ctx, report.Status(told, p.Links(), nil)); err != nil {
			return err
		}
		rec = told
	}
	if gh.Pull != nil && gh.Pull.Open {
		if err := p.publishPull(ctx, rec, gh); err != nil {
			return err
		}
	}
	// The label goes last, so a wrong label shows that publishing was cut short.
	err := p.publishLabel(ctx, gh.Issue, hubstate.LabelFor(rec))
	if err == nil && rec.Phase() == record.Done && !hubstate.HasLabel(gh.Issue, hubstate.LabelDone) && gh.Pull != nil && gh.Pull.Open {
		p.notifyReady(ctx, rec)
	}
	return err
}

// PublishRefusal says why not even the record could be pushed.
func (p *Publisher) PublishRefusal(ctx context.Context, gh hubstate.State, refused *record.RefusedError) error {
	p.Log.WithField("output", refused.Output).Error(refused.Reason)
	rec := &record.Record{State: record.State{Request: &record.Request{Issue: p.Target.Issue}}}
	if saved, _ := p.Store.Latest(); saved != nil {
		rec = saved.Clone()
	}
	rec.State.HaltWith(&record.Halt{Reason: record.HaltPreflight, Message: refused.Reason, Output: refused.Output})
	p.Observe(p.Target, event.Event{Kind: event.Saved, Record: rec, Hosted: event.Hosted{Closed: !gh.Issue.Open}})
	if _, err := p.publishStatus(ctx, report.Status(rec, p.Links(), nil)); err != nil {
		return err
	}
	// The record cannot note the notice, so the label stands for that.
	if notice, needed := report.NoticeOf(rec); needed && !hubstate.HasLabel(gh.Issue, hubstate.LabelBlocked) {
		if err := p.tell(ctx, rec, notice); err != nil {
			return err
		}
	}
	return p.publishLabel(ctx, gh.Issue, hubstate.LabelBlocked)
}

// ObserveNoRecord ends, on the dashboard, a run whose first record was refused, once its issue is closed.
func (p *Publisher) ObserveNoRecord(gh hubstate.State) {
	if h := gh.Halt(); !gh.Issue.Open && hubstate.HasLabel(gh.Issue, hubstate.LabelBlocked) {
		rec := &record.Record{State: record.State{Request: &record.Request{Issue: p.Target.Issue, Title: gh.Issue.Title}}}
		rec.State.HaltWith(h)
		p.Observe(p.Target, event.Event{Kind: event.Saved, Record: rec})
	}
}

// publishStatus leaves the issue with exactly one status comment of Ralph's, holding body, and returns its id.
func (p *Publisher) publishStatus(ctx context.Context, body string) (int64, error) {
	body = p.Redactor.String(body)
	comments, err := p.statusComments(ctx)
	if err != nil {
		return 0, err
	}
	var id int64
	for _, c := range comments {
		switch {
		case !p.Self.Is(c.Author.Login) || !strings.Contains(c.Body, report.StatusMarker):
		case id != 0:
			// Two workers that share no lock can each have made one.
			err = hubstate.Optional(p.Hub.DeleteComment(ctx, c.ID))
		case c.Body != body:
			id, err = c.ID, p.Hub.EditComment(ctx, c.ID, body)
		default:
			id = c.ID
		}
		if err != nil {
			return 0, err
		}
	}
	if id != 0 {
		return id, nil
	}
	created, err := p.Hub.CreateComment(ctx, p.Target.Issue, report.StatusMarker, body)
	return created.ID, err
}

func (p *Publisher) publishPull(ctx context.Context, rec *record.Record, gh hubstate.State) error {
	if p.Redactor.String(report.Description(rec, p.Links(), gh.Pull.Body)) != gh.Pull.Body {
		if err := p.publishDescription(ctx, rec); err != nil {
			return err
		}
	}
	// The worker that drives a run makes its check runs.
	if rec.Phase() != record.Running || !rec.State.Health.Working {
		if err := p.writeCheck(ctx, rec, false); err != nil {
			return err
		}
	}
	if err := p.answerThreads(ctx, rec); err != nil {
		return err
	}
	// Only a change of state touches the draft flag, so a person's own choice stands.
	done, wasDone := rec.Phase() == record.Done, hubstate.HasLabel(gh.Issue, hubstate.LabelDone)
	if done == wasDone {
		return nil
	}
	if done {
		if err := p.Hub.RequestReview(ctx, gh.Pull.Number, rec.State.Request.Requester); err != nil {
			return err
		}
	}
	if gh.Pull.Draft == done {
		return p.Hub.SetDraft(ctx, *gh.Pull, !done)
	}
	return nil
}

func (p *Publisher) publishDescription(ctx context.Context, rec *record.Record) error {
	// GitHub has no conditional edit, so a person's own is only safe if the body is read at the last moment.
	pull, err := p.Hub.Pull(ctx, rec.State.Request.PullRequest)
	if err != nil || !pull.Open {
		return err
	}
	body := p.Redactor.String(report.Description(rec, p.Links(), pull.Body))
	if body == pull.Body {
		return nil
	}
	return p.Hub.EditPull(ctx, pull.Number, body)
}

// writeCheck gives rec's head its check run; first says that it has none. The caller holds the run's lock.
func (p *Publisher) writeCheck(ctx context.Context, rec *record.Record, first bool) error {
	// A request that is cut short may still make the check run, after the next one has looked and found none.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	links := p.Links()
	check := AppCheck(report.Check(rec, links), p.Redactor)
	check.HeadSHA, check.DetailsURL, check.First = rec.State.Branch.Head, links.Dashboard, first
	if retryHelps(rec) {
		var err error
		if check.Retry, err = p.HasWebhook(ctx); err != nil {
			return err
		}
	}
	return p.Hub.PublishCheck(ctx, check)
}

// retryHelps reports whether a retry with no hint can take the run any further.
func retryHelps(rec *record.Record) bool {
	if rec.State.HaltedFor(record.HaltChecks) {
		return slices.ContainsFunc(rec.State.CI.Red, func(c record.RedCheck) bool { return c.Cause == record.OutOfRounds })
	}
	return rec.Phase() == record.Blocked
}

// AppCheck returns what a check run shows, without secrets.
func AppCheck(run report.CheckRun, redactor *redact.Redactor) app.Check {
	check := app.Check{Title: run.Title, Summary: redactor.String(run.Summary), Conclusion: run.Conclusion}
	for _, a := range run.Annotations {
		check.Annotations = append(check.Annotations, app.Annotation{
			Path: a.Path, Line: a.Line, Level: a.Level, Title: redactor.String(a.Title), Message: redactor.String(a.Message),
		})
	}
	return check
}

func (p *Publisher) publishLabel(ctx context.Context, issue app.Issue, want string) error {
	var add, remove []string
	for _, label := range []string{hubstate.LabelRunning, hubstate.LabelBlocked, hubstate.LabelDone} {
		switch has := hubstate.HasLabel(issue, label); {
		case label == want && !has:
			add = append(add, label)
		case label != want && has:
			remove = append(remove, label)
		}
	}
	if len(add)+len(remove) == 0 {
		return nil
	}
	return p.Hub.SetLabels(ctx, issue.Number, add, remove)
}

// statusComments lists the issue's comments. Two servers that share no lock could each make a status comment, so at the
// start of a run, the one that did not create the record waits briefly for the other's comment.
func (p *Publisher) statusComments(ctx context.Context) ([]app.Comment, error) {
	isStatus := func(c app.Comment) bool {
		return p.Self.Is(c.Author.Login) && strings.Contains(c.Body, report.StatusMarker)
	}
	for {
		comments, err := p.Hub.Comments(ctx, p.Target.Issue)
		rec := p.Store.Record()
		if err != nil || rec == nil || p.Store.CreatedRecord() || slices.ContainsFunc(comments, isStatus) ||
			time.Since(rec.State.Started).Abs() > creatorLead {
			return comments, err
		}
		if err := remote.Sleep(ctx, creatorLead/20); err != nil {
			return nil, err
		}
	}
}
