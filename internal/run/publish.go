package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/ui/report"
)

const checkTimeout = time.Minute

func (v *visit) links() report.Links {
	_, commit := v.store.latest()
	links := report.Links{Repo: v.info.HTMLURL, Record: commit, RecordRef: v.store.ref}
	if v.DashboardURL != "" {
		links.Dashboard = fmt.Sprintf("%s/runs/%s", v.DashboardURL, v.target.Key())
	}
	return links
}

// optional drops the error of a nicety that GitHub will not grant.
func optional(err error) error {
	if errors.Is(err, app.ErrNotFound) || errors.Is(err, app.ErrForbidden) {
		return nil
	}
	return err
}

// publish makes the issue and the pull request show the record. The caller holds the run's lock.
func (v *visit) publish(ctx context.Context, f facts, live []report.Live) error {
	rec, _ := v.store.latest()
	v.Observe(v.target, event.Event{Kind: event.Saved, Record: rec})
	if f.issue.Number == 0 {
		return nil
	}
	if _, err := v.publishStatus(ctx, report.Status(rec, v.links(), live)); err != nil {
		return err
	}
	if f.pull != nil && f.pull.Open {
		if err := v.publishPull(ctx, rec, f); err != nil {
			return err
		}
	}
	// The label goes last: while it differs, the rest is known to be unfinished.
	return v.publishLabel(ctx, f.issue, stateLabel(rec))
}

// publishRefusal says why not even the record could be pushed.
func (v *visit) publishRefusal(ctx context.Context, f facts, refused *record.RefusedError) error {
	v.log.WithField("output", refused.Output).Error(refused.Reason)
	rec := &record.Record{State: record.State{Request: &record.Request{Issue: v.target.Issue}}}
	if saved, _ := v.store.latest(); saved != nil {
		rec = saved.Clone()
	}
	rec.State.HaltWith(&record.Halt{Reason: record.HaltPreflight, Message: refused.Reason, Output: refused.Output})
	v.Observe(v.target, event.Event{Kind: event.Saved, Record: rec})
	if _, err := v.publishStatus(ctx, report.Status(rec, v.links(), nil)); err != nil {
		return err
	}
	return v.publishLabel(ctx, f.issue, labelBlocked)
}

// publishStatus leaves the issue with exactly one status comment of Ralph's, holding body, and returns its id.
func (v *visit) publishStatus(ctx context.Context, body string) (int64, error) {
	body = v.Redactor.String(body)
	comments, err := v.statusComments(ctx)
	if err != nil {
		return 0, err
	}
	var id int64
	for _, c := range comments {
		switch {
		case c.Author.Login != v.self.Login || !strings.Contains(c.Body, report.StatusMarker):
		case id != 0:
			// Two workers that share no lock can each have made one.
			err = optional(v.hub.DeleteComment(ctx, c.ID))
		case c.Body != body:
			id, err = c.ID, v.hub.EditComment(ctx, c.ID, body)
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
	created, err := v.hub.CreateComment(ctx, v.target.Issue, report.StatusMarker, body)
	return created.ID, err
}

func (v *visit) publishPull(ctx context.Context, rec *record.Record, f facts) error {
	if v.Redactor.String(report.Description(rec, v.links(), f.pull.Body)) != f.pull.Body {
		if err := v.publishDescription(ctx, rec); err != nil {
			return err
		}
	}
	// While a worker is at it, the check runs are that worker's to make.
	if rec.Phase() != record.Running || !rec.State.Health.Working {
		if err := v.writeCheck(ctx, rec, false); err != nil {
			return err
		}
	}
	if err := v.answerThreads(ctx, rec); err != nil {
		return err
	}
	// Only a change of state touches the draft flag, so a person's own choice stands.
	done, wasDone := rec.Phase() == record.Done, hasLabel(f.issue, labelDone)
	if done == wasDone {
		return nil
	}
	if done {
		if err := v.hub.RequestReview(ctx, f.pull.Number, rec.State.Request.Requester); err != nil {
			return err
		}
	}
	if f.pull.Draft == done {
		return v.hub.SetDraft(ctx, *f.pull, !done)
	}
	return nil
}

func (v *visit) publishDescription(ctx context.Context, rec *record.Record) error {
	// GitHub has no conditional edit, so a person's own is only safe if the body is read at the last moment.
	pull, err := v.hub.Pull(ctx, rec.State.Request.PullRequest)
	if err != nil || !pull.Open {
		return err
	}
	body := v.Redactor.String(report.Description(rec, v.links(), pull.Body))
	if body == pull.Body {
		return nil
	}
	return v.hub.EditPull(ctx, pull.Number, body)
}

// writeCheck gives rec's head its check run; first says that it has none. The caller holds the run's lock.
func (v *visit) writeCheck(ctx context.Context, rec *record.Record, first bool) error {
	// A request that is cut short may still make the check run, after the next one has looked and found none.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	links := v.links()
	run := report.Check(rec, links)
	check := app.Check{
		HeadSHA: rec.State.Branch.Head, Title: run.Title, Summary: v.Redactor.String(run.Summary), Conclusion: run.Conclusion,
		DetailsURL: links.Dashboard, Retry: rec.Phase() == record.Blocked, First: first,
	}
	for _, a := range run.Annotations {
		check.Annotations = append(check.Annotations, app.Annotation{
			Path: a.Path, Line: a.Line, Level: a.Level, Title: v.Redactor.String(a.Title), Message: v.Redactor.String(a.Message),
		})
	}
	return v.hub.PublishCheck(ctx, check)
}

func (v *visit) publishLabel(ctx context.Context, issue app.Issue, want string) error {
	var add, remove []string
	for _, label := range []string{labelRunning, labelBlocked, labelDone} {
		switch has := hasLabel(issue, label); {
		case label == want && !has:
			add = append(add, label)
		case label != want && has:
			remove = append(remove, label)
		}
	}
	if len(add)+len(remove) == 0 {
		return nil
	}
	return v.hub.SetLabels(ctx, issue.Number, add, remove)
}
