package webhook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	// Skipping the fields that Ralph does not read takes encoding/json as long as all the rest of a delivery.
	"github.com/segmentio/encoding/json"

	"ralph/internal/trigger"
)

// payload holds the few fields that Ralph reads, of every event. The rest may take any shape.
type payload struct {
	Changes struct {
		Base *struct{} `json:"base"`
	} `json:"changes"`
	Action       string      `json:"action"`
	Sender       user        `json:"sender"`
	Repository   *repository `json:"repository"`
	Installation struct {
		ID      int64 `json:"id"`
		Account user  `json:"account"`
	} `json:"installation"`
	Removed []repository `json:"repositories_removed"`

	Issue   issue   `json:"issue"`
	Label   label   `json:"label"`
	Comment comment `json:"comment"`
	Pull    pull    `json:"pull_request"`

	CheckRun        checkRun `json:"check_run"`
	CheckSuite      check    `json:"check_suite"`
	WorkflowRun     check    `json:"workflow_run"`
	RequestedAction struct {
		Identifier string `json:"identifier"`
	} `json:"requested_action"`
}

type user struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

type repository struct {
	ID       int64  `json:"id"`
	Name     string `json:"name"`
	FullName string `json:"full_name"`
	Owner    user   `json:"owner"`
}

type label struct {
	Name string `json:"name"`
}

type issue struct {
	Number int    `json:"number"`
	User   user   `json:"user"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	// Labels is nil when the payload does not say.
	Labels    []label   `json:"labels"`
	UpdatedAt string    `json:"updated_at"`
	Pull      *struct{} `json:"pull_request"`
}

type comment struct {
	ID        int64   `json:"id"`
	Body      *string `json:"body"`
	User      user    `json:"user"`
	CreatedAt string  `json:"created_at"`
}

type pull struct {
	Number int  `json:"number"`
	User   user `json:"user"`
	Head   struct {
		Ref  string `json:"ref"`
		Repo struct {
			ID int64 `json:"id"`
		} `json:"repo"`
	} `json:"head"`
	Base struct {
		Repo struct {
			ID int64 `json:"id"`
		} `json:"repo"`
	} `json:"base"`
}

type check struct {
	Conclusion string `json:"conclusion"`
	Pulls      []pull `json:"pull_requests"`
}

type checkRun struct {
	check
	Name  string `json:"name"`
	Suite check  `json:"check_suite"`
}

// decode reads a JSON or form body. JSON sent under a form's content type, as curl does, is read as JSON.
func decode(contentType string, body []byte) (*payload, error) {
	form := strings.HasPrefix(strings.ToLower(contentType), "application/x-www-form-urlencoded")
	if form && !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		values, err := url.ParseQuery(string(body))
		if err != nil || !values.Has("payload") {
			return nil, errors.New(`reading the form: it needs a field "payload" that holds the JSON`)
		}
		body = []byte(values.Get("payload"))
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return nil, fmt.Errorf("reading the payload: %w", err)
	}
	return &p, nil
}

// repo returns the payload's repository, or only its installation and account when it has none.
func (p *payload) repo() trigger.Repo {
	if p.Repository == nil {
		return p.identify(repository{})
	}
	return p.identify(*p.Repository)
}

func (p *payload) identify(r repository) trigger.Repo {
	owner, name, _ := strings.Cut(r.FullName, "/")
	return trigger.Repo{
		Installation: p.Installation.ID,
		ID:           r.ID,
		Owner:        cmp.Or(r.Owner.Login, owner, p.Installation.Account.Login),
		Name:         cmp.Or(r.Name, name),
	}
}

// A user of whom the payload says too little is neither a bot nor a person.
func (u user) bot() bool    { return u.Type == "Bot" || strings.HasSuffix(u.Login, "[bot]") }
func (u user) person() bool { return u.Type != "" && !u.bot() }

func (u user) is(other user) bool { return u.Login != "" && u.Login == other.Login }

func (i issue) blocked() bool {
	return slices.ContainsFunc(i.Labels, func(l label) bool { return strings.EqualFold(l.Name, blockedLabel) })
}

func (l label) ralph() bool { return strings.EqualFold(l.Name, trigger.Label) }

func (i issue) labelled() bool { return slices.ContainsFunc(i.Labels, label.ralph) }

// timestamp returns the zero time for one that is missing or malformed.
func timestamp(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}
