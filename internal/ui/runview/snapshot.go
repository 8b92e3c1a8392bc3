package runview

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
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
	// rec is the record itself, and commit holds it.
	rec    *record.Record
	commit string
}

// line redacts before it cuts, since half a secret would not be recognised.
func (w *Writer) line(s string, limit int) string {
	return cut.Truncate(w.cfg.Redactor.String(escape.OneLine(w.cfg.Redactor.String(s))), limit)
}

// text keeps a text's lines. Of one that is too long it keeps the start and the end, where a failure usually is.
func (w *Writer) text(s string, limit int) string {
	s = strings.TrimSpace(w.cfg.Redactor.String(escape.Terminal(s)))
	if len(s) > limit {
		s = cut.Start(s, limit/2) + "\n…\n" + cut.End(s, limit/2)
	}
	return s
}

func (w *Writer) lines(texts []string) (kept []string) {
	for _, text := range cut.List(texts, maxItems) {
		kept = append(kept, w.line(text, outputBytes))
	}
	return kept
}

func (w *Writer) snapshot(t trigger.Target, e event.Event, now time.Time) snapshot {
	rec := e.Record
	state := rec.State
	request := cmp.Or(state.Request, &record.Request{})
	run := Run{
		ID: t.Key(), Repo: t.Repo, Issue: t.Issue, PullRequest: request.PullRequest, RepoURL: repoURL(w.cfg.APIURL, t.Repo),
		Title: w.line(request.Title, nameBytes), State: rec.Phase(), Queued: rec.Phase() == record.Running && !state.Health.Working,
		Spend: state.Spend, Seconds: state.Seconds, Started: state.Started.UTC(),
	}
	if w.cfg.WebURL != "" {
		run.RepoURL = w.cfg.WebURL + "/" + t.Repo.FullName()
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
			Output: w.text(h.Output, 4*outputBytes), By: w.line(h.By, nameBytes), At: h.At, Until: h.Until,
		}
		run.Reason, run.Updated = facts.Halt.Reason, h.At.UTC()
		if run.Closed = e.Hosted.Closed || state.HaltedFor(record.HaltClosed, record.HaltMerged); !run.Closed {
			facts.Needs, facts.Proposal = w.needs(rec), w.proposal(rec)
		}
		if run.State == record.Parked {
			run.Provider = w.line(h.Provider, nameBytes)
		}
		run.explain(facts)
	} else if state.Finish != nil {
		run.Updated = state.Finish.At.UTC()
	}
	if run.Updated.IsZero() || run.Updated.After(now) {
		run.Updated = now
	}
	return snapshot{run: run, facts: facts, seen: now, rec: rec, commit: e.Hosted.Commit}
}

// explain gives a halted run the words for its row in a list.
func (r *Run) explain(f Facts) {
	cause := f.Halt.Message
	if r.NeedsPerson = len(f.Needs) > 0; r.NeedsPerson {
		n := f.Needs[0]
		line, _, _ := strings.Cut(cmp.Or(n.Question, n.Output), "\n")
		cause, r.Excerpt = strings.TrimPrefix(n.Story+n.Check+": "+n.Cause, ": "), cut.Truncate(escape.OneLine(line), nameBytes)
	}
	if r.Cause = cut.Truncate(cause, textBytes); len(f.Needs) > 1 {
		r.Cause += fmt.Sprintf(" (and %d more)", len(f.Needs)-1)
	}
}

func (w *Writer) needs(rec *record.Record) []report.Need {
	needs := first(report.Needs(rec), maxItems)
	for i := range needs {
		n := &needs[i]
		n.Story, n.Check, n.Cause = w.line(n.Story, nameBytes), w.line(n.Check, nameBytes), w.line(n.Cause, outputBytes)
		// Only a story has a page with the rest.
		room := wholeBytes
		if n.Story != "" {
			room = outputBytes
		}
		n.Question, n.Output = w.text(n.Question, wholeBytes), w.text(n.Output, room)
		for j, action := range n.Actions {
			n.Actions[j].Text = w.cfg.Redactor.String(action.Text)
		}
	}
	return needs
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

func (w *Writer) proposal(rec *record.Record) *Proposal {
	if !rec.State.HaltedFor(record.HaltProposal) || rec.State.Request == nil || rec.State.Request.Proposal == nil {
		return nil
	}
	p := rec.State.Request.Proposal
	plan, err := prd.Unmarshal([]byte(p.PRD))
	if err != nil {
		return nil // it has only questions
	}
	var titles []string
	for _, s := range plan.Stories {
		titles = append(titles, s.ID+" "+s.Title)
	}
	return &Proposal{At: p.At, PRD: w.text(p.PRD, 2*report.MaxProposal), Stories: w.lines(titles), Assumptions: w.lines(p.Assumptions)}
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
