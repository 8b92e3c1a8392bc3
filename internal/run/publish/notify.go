package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/remote"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

const (
	notifyTimeout = 5 * time.Second
	notifyTries   = 3
	// newsFor keeps an upgrade from telling people of every run that has long been blocked.
	newsFor = 24 * time.Hour
)

// ToldPrefix starts the keys, among those that a record has handled, of the causes that a person has been told of.
const ToldPrefix = "told:"

// notification is what RALPH_NOTIFY_URL gets.
type notification struct {
	// Text is what Slack shows.
	Text string `json:"text"`
	// Event is "ready" or "needs_person".
	Event       string            `json:"event"`
	Reason      record.HaltReason `json:"reason,omitempty"`
	Repository  string            `json:"repository"`
	Issue       int               `json:"issue"`
	PullRequest int               `json:"pull_request,omitempty"`
	URL         string            `json:"url"`
}

// askForPerson posts one new comment for each cause that a run needs a person for, since an edit notifies nobody.
func (p *Publisher) askForPerson(ctx context.Context, gh hubstate.State) error {
	rec := p.Store.Record()
	notice, needed := report.NoticeOf(rec)
	key := ToldPrefix + notice.Key
	if !needed || !gh.Issue.Open || time.Since(rec.State.Halt.At) > newsFor || slices.Contains(rec.State.Request.Handled, key) {
		return nil
	}
	if err := p.tell(ctx, rec, notice); err != nil {
		return err
	}
	return p.Store.Update(ctx, func(rec *record.Record) error {
		rec.State.Request.Handled = append(rec.State.Request.Handled, key)
		return nil
	})
}

func (p *Publisher) tell(ctx context.Context, rec *record.Record, notice report.Notice) error {
	if err := hubstate.Optional(p.Hub.CommentOnce(ctx, p.Target.Issue, p.Redactor.String(notice.Comment))); err != nil {
		return err
	}
	p.notify(ctx, rec, notification{
		Event: "needs_person", Reason: rec.State.Halt.Reason, URL: fmt.Sprintf("%s/issues/%d", p.Info.HTMLURL, p.Target.Issue),
	}, "needs a person", notice.Text)
	return nil
}

func (p *Publisher) notifyReady(ctx context.Context, rec *record.Record) {
	p.notify(ctx, rec, notification{
		Event: "ready", URL: fmt.Sprintf("%s/pull/%d", p.Info.HTMLURL, rec.State.Request.PullRequest),
	}, "is ready for review", report.Headline(rec))
}

// slackText keeps Slack from reading a mention or a link in someone's words.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// notify completes a notification and sends it. A failure is only logged, since GitHub has the same news.
func (p *Publisher) notify(ctx context.Context, rec *record.Record, n notification, state, details string) {
	if p.NotifyURL == "" {
		return
	}
	n.Repository, n.Issue, n.PullRequest = p.Target.Repo.FullName(), p.Target.Issue, rec.State.Request.PullRequest
	n.Text = fmt.Sprintf("%s#%d %s: %s\n%s", n.Repository, n.Issue, state, escape.Plain(rec.State.Request.Title), details)
	n.Text = slackText.Replace(p.Redactor.String(n.Text)) + "\n" + n.URL
	body, err := json.Marshal(n)
	for try := 1; body != nil; try++ {
		if err = p.post(ctx, body); err == nil || try == notifyTries || remote.BackOff(ctx, try) != nil {
			break
		}
	}
	if err != nil {
		p.Log.WithError(err).Warn("RALPH_NOTIFY_URL did not take a notification")
	}
}

func (p *Publisher) post(ctx context.Context, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.NotifyURL, bytes.NewReader(body))
	if err != nil {
		return errors.New("it is not a valid address")
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the address, which is a secret
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered with the status %d", resp.StatusCode)
	}
	return nil
}
