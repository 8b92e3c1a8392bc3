package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gorilla/mux"

	"ralph/internal/record"
	"ralph/internal/server/hold"
	"ralph/internal/ui/runview"
)

const (
	defaultPerPage = 50
	maxPerPage     = 200
	maxPage        = 1000000
)

var states = []record.Phase{record.Running, record.Parked, record.Blocked, record.Done, runview.Closed}

// filter is the query of a list of runs, on the front page and in the API.
type filter struct {
	State         record.Phase
	Repo, Text    string
	Page, PerPage int
}

func parseFilter(query url.Values) (f filter, err error) {
	text := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	number := func(name string, fallback, most int) (int, error) {
		n, err := strconv.Atoi(cmp.Or(text(name), strconv.Itoa(fallback)))
		if err != nil || n < 1 || n > most {
			return 0, refusal{http.StatusBadRequest, fmt.Sprintf("%s is %.40q; use a whole number from 1 to %d.", name, text(name), most)}
		}
		return n, nil
	}
	f = filter{State: record.Phase(strings.ToLower(text("state"))), Repo: text("repo"), Text: text("q")}
	if f.State != "" && !slices.Contains(states, f.State) {
		return f, refusal{http.StatusBadRequest, fmt.Sprintf("state is %.40q; use running, parked, blocked, done or closed.", f.State)}
	}
	if f.Page, err = number("page", 1, maxPage); err != nil {
		return f, err
	}
	f.PerPage, err = number("per_page", defaultPerPage, maxPerPage)
	return f, err
}

// search returns the filter as the query of an address, with its question mark.
func (f filter) search() string {
	query := url.Values{}
	set := func(name, value, fallback string) {
		if value != fallback {
			query.Set(name, value)
		}
	}
	set("state", string(f.State), "")
	set("repo", f.Repo, "")
	set("q", f.Text, "")
	set("page", strconv.Itoa(f.Page), "1")
	set("per_page", strconv.Itoa(f.PerPage), strconv.Itoa(defaultPerPage))
	return (&url.URL{RawQuery: query.Encode()}).String()
}

func (f filter) at(page int) filter {
	f.Page = page
	return f
}

func (d *Dashboard) list(r *http.Request, grouped bool) (filter, runview.List, error) {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return f, runview.List{}, err
	}
	list, err := d.board.List(r.Context(), runview.Query{
		State: f.State, Repo: f.Repo, Text: f.Text, Offset: (f.Page - 1) * f.PerPage, Limit: f.PerPage, Grouped: grouped,
	})
	return f, list, err
}

type apiRuns struct {
	Runs    []runview.Run `json:"runs"`
	Total   int           `json:"total"`
	Page    int           `json:"page"`
	PerPage int           `json:"per_page"`
	// NextPage is left out of the last page.
	NextPage int `json:"next_page,omitempty"`
	// Holds are the providers that runs wait for.
	Holds []hold.Hold `json:"holds,omitempty"`
}

type apiOrder struct {
	Queued string `json:"queued"`
	// ID is that of the order's answer among the run's orders.
	ID string `json:"id"`
}

type apiError struct {
	Error string `json:"error"`
}

func (d *Dashboard) listRuns(w http.ResponseWriter, r *http.Request, _ visitor) error {
	f, list, err := d.list(r, false)
	if err != nil {
		return err
	}
	page := apiRuns{Runs: list.Runs, Total: list.Total, Page: f.Page, PerPage: f.PerPage}
	if page.Holds, err = (hold.Holds{Redis: d.cfg.Redis}).List(r.Context()); err != nil {
		return err
	}
	if f.Page*f.PerPage < list.Total {
		page.NextPage = f.Page + 1
		w.Header().Set("Link", fmt.Sprintf(`<runs%s>; rel="next"`, f.at(page.NextPage).search()))
	}
	writeJSON(w, http.StatusOK, page)
	return nil
}

func (d *Dashboard) getRun(w http.ResponseWriter, r *http.Request, _ visitor) error {
	run, err := d.board.Get(r.Context(), mux.Vars(r)["id"])
	if err == nil {
		writeJSON(w, http.StatusOK, run)
	}
	return err
}

func (d *Dashboard) getStory(w http.ResponseWriter, r *http.Request, _ visitor) error {
	_, story, err := d.story(r)
	if err == nil {
		writeJSON(w, http.StatusOK, story)
	}
	return err
}

func (d *Dashboard) getSpend(w http.ResponseWriter, r *http.Request, _ visitor) error {
	c, err := d.namedChart(r.Context())
	if err == nil {
		writeJSON(w, http.StatusOK, c.Today)
	}
	return err
}

func (d *Dashboard) postOrder(w http.ResponseWriter, r *http.Request, _ visitor) error {
	e, err := d.order(r)
	if err == nil {
		writeJSON(w, http.StatusAccepted, apiOrder{mux.Vars(r)["order"], e.Delivery})
	}
	return err
}

func writeJSON[T apiRuns | apiOrder | apiError | runview.Detail | runview.StoryDetail | day](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
