package runview

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// snapshot is what the board keeps of a record.
type snapshot struct {
	run   Run
	facts Facts
	// seen is when the record was observed.
	seen time.Time
}

// line redacts before it cuts, since half a secret would not be recognised.
func (w *Writer) line(s string, limit int) string {
	return cut.Truncate(w.cfg.Redactor.String(escape.OneLine(w.cfg.Redactor.String(s))), limit)
}

// output keeps the end of what a command printed, where the failure usually is.
func (w *Writer) output(s string) string {
	s = strings.TrimSpace(w.cfg.Redactor.String(escape.Terminal(s)))
	if len(s) > outputBytes {
		s = "…" + cut.End(s, outputBytes)
	}
	return s
}

func (w *Writer) snapshot(t trigger.Target, rec *record.Record, now time.Time) snapshot {
	state := rec.State
	request := cmp.Or(state.Request, &record.Request{})
	run := Run{
		ID: t.Key(), Repo: t.Repo, Issue: t.Issue, PullRequest: request.PullRequest, RepoURL: repoURL(w.cfg.APIURL, t.Repo),
		Title: w.line(request.Title, nameBytes), State: rec.Phase(), Queued: rec.Phase() == record.Running && !state.Health.Working,
		Spend: state.Spend, Seconds: state.Seconds, Started: state.Started.UTC(),
	}
	run.Passed, run.Total = report.Progress(rec)
	facts := Facts{
		Headline: report.Headline(rec), Requester: w.line(request.Requester, nameBytes), Branch: w.line(state.Branch.Name, nameBytes),
		Stories: w.stories(rec), MoreStories: max(0, len(rec.PRD.Stories)-maxStories),
	}
	// A run at rest takes its time from the record, so that looking at it again changes nothing.
	if h := state.Halt; h != nil {
		facts.Halt = &record.Halt{
			Reason: record.HaltReason(w.line(string(h.Reason), nameBytes)), Message: w.line(h.Message, outputBytes),
			Output: w.output(h.Output), By: w.line(h.By, nameBytes), At: h.At, Until: h.Until,
		}
		run.Reason, run.Updated = facts.Halt.Reason, h.At.UTC()
	} else if state.Finish != nil {
		run.Updated = state.Finish.At.UTC()
	}
	if run.Updated.IsZero() || run.Updated.After(now) {
		run.Updated = now
	}
	return snapshot{run: run, facts: facts, seen: now}
}

func (w *Writer) stories(rec *record.Record) []Story {
	stories := make([]Story, min(len(rec.PRD.Stories), maxStories))
	for i := range stories {
		s := rec.PRD.Stories[i]
		state := rec.Story(s.ID)
		note := cmp.Or(state.Unconfirmed, s.BlockedReason)
		if state.Block != nil {
			note = state.Block.Reason + " " + state.Block.Question
		}
		stories[i] = Story{
			ID: w.line(s.ID, nameBytes), Title: w.line(s.Title, nameBytes), Status: string(s.Status),
			Standing: w.line(report.Standing(rec, s), nameBytes), Note: w.line(note, textBytes), Attempts: state.Attempts, Spend: state.Spend,
		}
	}
	return stories
}

// repoURL returns a repository's page, given that the API is at api.HOST or at HOST/api/v3.
func repoURL(api string, repo trigger.Repo) string {
	u, err := url.Parse(cmp.Or(api, "https://api.github.com"))
	if err != nil {
		return ""
	}
	host, hosted := strings.CutPrefix(u.Host, "api.")
	if strings.Trim(u.Path, "/") == "api/v3" {
		host = u.Host
	} else if !hosted {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: host, Path: repo.FullName()}).String()
}
