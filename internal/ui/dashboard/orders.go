package dashboard

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"ralph/internal/record"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
	"ralph/internal/ui/runview"
)

const (
	maxOrderText = 8000
	// orderPatience is how long an order may go unanswered before the page doubts that it will be.
	orderPatience = time.Minute
)

// order queues the order that the request's path names.
func (d *Dashboard) order(r *http.Request) (trigger.Event, error) {
	verb := mux.Vars(r)["order"]
	run, err := d.board.Get(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return trigger.Event{}, err
	}
	e := trigger.Event{Kind: trigger.OrderKind(verb), Repo: run.Repo, Number: run.Issue, Delivery: rand.Text(), At: time.Now()}
	if err := readOrderForm(r, &e); err != nil {
		return e, err
	}
	if err := d.cfg.Enqueue(r.Context(), e); err != nil {
		return e, err
	}
	d.cfg.Log.WithFields(logrus.Fields{"repository": run.Repo.FullName(), "issue": run.Issue, "order": e.Kind, "address": r.RemoteAddr}).
		Info("an operator gave an order")
	return e, nil
}

// readOrderForm gives e the form's text, and the time of the proposal that its page showed.
func readOrderForm(r *http.Request, e *trigger.Event) (err error) {
	isForm := strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	if r.ParseForm() != nil || !isForm && r.ContentLength > 0 && e.Kind != trigger.OperatorStop && e.Kind != trigger.OperatorRetry {
		return refusal{http.StatusBadRequest, "The body must be a form of at most 64 KB, as in text=US-001."}
	}
	e.Text = strings.TrimSpace(strings.ReplaceAll(r.PostFormValue("text"), "\r\n", "\n"))
	switch {
	case len(e.Text) > maxOrderText:
		return refusal{http.StatusBadRequest, fmt.Sprintf("The text has %d bytes; shorten it to %d.", len(e.Text), maxOrderText)}
	case e.Text == "" && (r.PostFormValue("required") != "" || e.Kind == trigger.OperatorPlan):
		return refusal{http.StatusBadRequest, "The text is empty. Go back, and write an answer."}
	}
	e.Text = strings.TrimSpace(r.PostFormValue("allow") + " " + e.Text)
	if seen := r.PostFormValue("seen"); seen != "" {
		if e.At, err = time.Parse(time.RFC3339, seen); err != nil {
			return refusal{http.StatusBadRequest, "seen must be the proposal's time, as in 2026-03-02T09:14:00Z."}
		}
	}
	return nil
}

func (d *Dashboard) pressButton(w http.ResponseWriter, r *http.Request, _ visitor) error {
	e, err := d.order(r)
	if err == nil {
		query := url.Values{"order": {e.Delivery}, "at": {strconv.FormatInt(time.Now().Unix(), 10)}}
		redirect(w, r, "runs/"+mux.Vars(r)["id"]+"?"+query.Encode())
	}
	return err
}

// asked is how the order stands that led to a page.
type asked struct {
	// Refusal is markdown. With none, the order waits for a worker, and is Late if it has for too long.
	Refusal string
	Late    bool
}

// askedOf returns nil when the query names no order, or one that has had its effect.
func askedOf(query url.Values, run runview.Detail) *asked {
	answer := run.Answer(query.Get("order"))
	switch {
	case !query.Has("order") || answer != nil && answer.Refusal == "":
		return nil
	case answer != nil:
		return &asked{Refusal: answer.Refusal}
	}
	at, _ := strconv.ParseInt(query.Get("at"), 10, 64) // an order with no time is late
	return &asked{Late: time.Since(time.Unix(at, 0)) > orderPatience}
}

// controls are the orders that a page offers.
type controls struct {
	// Path leads to the run, and CSRF is the session's.
	Path, CSRF        string
	CanStop, CanRetry bool
	Needs             []needView
	Proposal          *runview.Proposal
	// Field is nil unless words would help. There is one, because a retry is the whole run's.
	Field *field
	// AwaitsAnswer makes every retry send the field, since one without the answer pays to be asked again.
	AwaitsAnswer bool
}

type needView struct {
	report.Need
	Buttons []button
}

type button struct{ Verb, Text, Label string }

type field struct {
	Verb, Label, Button string
	Required            bool
	// Shared is set when the words go to several stories.
	Shared bool
}

func controlsOf(run runview.Detail, f frame) controls {
	c := controls{Path: f.Root + "runs/" + run.ID, CSRF: f.CSRF, Proposal: run.Proposal}
	c.CanStop = run.State == record.Running || run.State == record.Parked
	c.CanRetry = (run.Group() == record.Blocked || run.Group() == record.Parked) && len(run.Needs) == 0
	for _, need := range run.Needs {
		c.add(need)
	}
	return c
}

func (c *controls) add(need report.Need) {
	view, plainRetry := needView{Need: need}, report.Action{Verb: "retry"}
	// Where a retry may come with words or without, the field's button does for both.
	optional := slices.Contains(need.Actions, plainRetry) && slices.ContainsFunc(need.Actions, func(a report.Action) bool { return a.Asks != "" })
	for _, a := range need.Actions {
		switch {
		case a.Asks != "":
			c.ask(a, need, optional)
		case a != plainRetry || !optional:
			view.Buttons = append(view.Buttons, button{a.Verb, a.Text, buttonLabel(a)})
		}
		if a.Verb == "retry" && a.Text != "" {
			c.ask(report.Action{Verb: "retry", Asks: "How to do without those files"}, need, false)
		}
	}
	c.Needs = append(c.Needs, view)
}

// ask adds a need to the field. A question decides how the field is labelled.
func (c *controls) ask(a report.Action, need report.Need, optional bool) {
	f := field{Verb: a.Verb, Label: a.Asks, Button: "Send", Required: !optional, Shared: c.Field != nil}
	if optional {
		f.Label, f.Button = a.Asks+" (optional)", "Retry"
	}
	if c.Field == nil || need.Question != "" {
		c.Field = &f
	}
	c.Field.Shared, c.AwaitsAnswer = f.Shared, c.AwaitsAnswer || a.Asks == report.AsksAnswer
}

func buttonLabel(a report.Action) string {
	if a.Verb == "retry" && a.Text != "" {
		return "Allow these files and retry"
	}
	labels := map[string]string{"retry": "Retry", "accept": "Accept", "skip": "Skip this story", "approve": "Approve the plan", "update": "Merge the base in"}
	return cmp.Or(labels[a.Verb], a.Verb)
}
