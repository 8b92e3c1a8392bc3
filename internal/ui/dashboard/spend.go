package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/internal/record/event"
	"ralph/internal/server/spend"
	"ralph/internal/ui/runview"
)

// amount is money, with the sessions that make it uncertain.
type amount struct {
	USD       float64 `json:"usd"`
	Unpriced  int     `json:"unpriced,omitempty"`
	Estimated int     `json:"estimated,omitempty"`
	// cents is USD as it is shown, rounded so that rows add up to their total.
	cents int64
}

func (a *amount) add(other amount) {
	a.USD, a.cents = a.USD+other.USD, a.cents+other.cents
	a.Unpriced, a.Estimated = a.Unpriced+other.Unpriced, a.Estimated+other.Estimated
}

// String never shows as zero what is not.
func (a amount) String() string {
	text := fmt.Sprintf("$%d.%02d", a.cents/100, a.cents%100)
	switch {
	case a.USD == 0 && a.Unpriced > 0:
		return "unknown"
	case a.USD > 0 && a.cents == 0:
		text = "under $0.01"
	}
	if a.Estimated > 0 {
		text += " (estimated)"
	}
	if a.Unpriced > 0 {
		text += " + unknown"
	}
	return text
}

// day is one day's spend. Its runs add up to it, and so do its roles.
type day struct {
	Date string `json:"date"`
	amount
	Runs  []runSpend  `json:"runs"`
	Roles []roleSpend `json:"roles"`
}

type runSpend struct {
	// ID is empty for what an earlier release recorded.
	ID string `json:"id"`
	amount
	Roles []roleSpend `json:"roles"`
	// Title is set for a run on the dashboard, and Place is its repository and number, if they are known.
	Title string `json:"title,omitempty"`
	Place string `json:"place,omitempty"`
}

type roleSpend struct {
	Role event.Step `json:"role"`
	amount
}

// Name says who spent the money.
func (r roleSpend) Name() string {
	names := map[event.Step]string{"": "not recorded", event.Session: "implementer", event.Review: "reviewer", event.Acceptance: "tester", event.Plan: "planner"}
	return cmp.Or(names[r.Role], string(r.Role))
}

// Of returns what a run spent on the day, or "".
func (d day) Of(run string) string {
	if i := slices.IndexFunc(d.Runs, func(r runSpend) bool { return r.ID == run }); i >= 0 {
		return d.Runs[i].String()
	}
	return ""
}

// itemise lists a day's spend, dearest first.
func itemise(spent spend.Day, doubts map[spend.Item]spend.Doubt) day {
	items := slices.Concat(slices.Collect(maps.Keys(spent.Items)), slices.Collect(maps.Keys(doubts)))
	slices.SortFunc(items, func(a, b spend.Item) int {
		return cmp.Or(strings.Compare(a.Run, b.Run), strings.Compare(a.Role, b.Role))
	})
	d := day{Date: spent.Date.Format(time.DateOnly), Runs: []runSpend{}, Roles: []roleSpend{}}
	for _, item := range slices.Compact(items) {
		a := amount{USD: spent.Items[item], Unpriced: doubts[item].Unpriced, Estimated: doubts[item].Estimated}
		// Rounding the running total keeps each row within a cent, and loses none.
		a.cents = int64(math.Round((d.USD+a.USD)*100)) - d.cents
		d.add(a)
		if len(d.Runs) == 0 || d.Runs[len(d.Runs)-1].ID != item.Run {
			d.Runs = append(d.Runs, runSpend{ID: item.Run})
		}
		run, role := &d.Runs[len(d.Runs)-1], roleSpend{event.Step(item.Role), a}
		run.add(a)
		run.Roles = append(run.Roles, role)
		if i := slices.IndexFunc(d.Roles, func(r roleSpend) bool { return r.Role == role.Role }); i >= 0 {
			d.Roles[i].add(a)
		} else {
			d.Roles = append(d.Roles, role)
		}
	}
	slices.SortStableFunc(d.Runs, func(a, b runSpend) int { return cmp.Compare(b.USD, a.USD) })
	slices.SortStableFunc(d.Roles, func(a, b roleSpend) int { return cmp.Compare(b.USD, a.USD) })
	return d
}

// namedChart returns the chart with the names of today's runs.
func (d *Dashboard) namedChart(ctx context.Context) (chart, error) {
	shared := d.chart(ctx)
	if shared == nil {
		return chart{}, refusal{http.StatusServiceUnavailable, "The spend cannot be read; the server's log says why."}
	}
	all, err := d.board.All(ctx)
	runs, repos := map[string]runview.Run{}, map[string]string{}
	for _, run := range all {
		runs[run.ID], repos[strconv.FormatInt(run.Repo.ID, 10)] = run, run.Repo.FullName()
	}
	c := *shared
	c.Today.Runs = slices.Clone(c.Today.Runs)
	for i, row := range c.Today.Runs {
		if run, listed := runs[row.ID]; listed {
			row.Title = cmp.Or(run.Title, "Untitled")
		}
		if repo, number, ok := strings.Cut(row.ID, "-"); ok {
			row.Place = cmp.Or(repos[repo], "repository "+repo+" ") + "#" + number
		}
		c.Today.Runs[i] = row
	}
	return c, err
}

type spendView struct {
	frame
	Chart chart
}

func (d *Dashboard) spendPage(w http.ResponseWriter, r *http.Request, v visitor) error {
	c, err := d.namedChart(r.Context())
	if err != nil {
		return err
	}
	view := spendView{frame: d.frame(r, v, "Spend"), Chart: c}
	view.Live = true
	d.render(w, http.StatusOK, "spend", view)
	return nil
}
