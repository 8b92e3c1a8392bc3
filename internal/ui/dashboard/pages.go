package dashboard

import (
	"cmp"
	"net/http"

	"github.com/gorilla/mux"

	"ralph/internal/record"
	"ralph/internal/server/hold"
	"ralph/internal/ui/metrics"
	"ralph/internal/ui/runview"
)

// frame is what surrounds every page.
type frame struct {
	PageTitle, Root, Version string
	// CSRF is empty unless the visitor has signed in.
	CSRF string
	// Live is set on a page that keeps itself current.
	Live bool
}

func (d *Dashboard) frame(r *http.Request, v visitor, title string) frame {
	return frame{PageTitle: title, Root: root(r), Version: d.cfg.Version, CSRF: v.csrf}
}

type errorView struct {
	frame
	Message string
}

type runsView struct {
	frame
	runview.List
	Filter filter
	Tabs   []tab
	Depths metrics.Depths
	Holds  []hold.Hold
	// Chart is nil when the spend is not known.
	Chart *chart
	// Newer and Older are the addresses of the neighbouring pages, if there are any.
	Newer, Older string
	First, Last  int
}

// tab is a link to the runs in one state.
type tab struct {
	Name, Link string
	Count      int
	Current    bool
}

func (d *Dashboard) runsPage(w http.ResponseWriter, r *http.Request, v visitor) error {
	f, list, err := d.list(r)
	if err != nil {
		return err
	}
	view := runsView{frame: d.frame(r, v, "Runs"), List: list, Filter: f, Tabs: tabs(f, list.States), Chart: d.chart(r.Context())}
	if view.Depths, err = d.cfg.Depths(r.Context()); err != nil {
		return err
	}
	if view.Holds, err = (hold.Holds{Redis: d.cfg.Redis}).List(r.Context()); err != nil {
		return err
	}
	view.Live, view.First, view.Last = true, (f.Page-1)*f.PerPage+1, min(f.Page*f.PerPage, list.Total)
	if f.Page > 1 {
		view.Newer = "./" + f.at(f.Page-1).search()
	}
	if view.Last < list.Total {
		view.Older = "./" + f.at(f.Page+1).search()
	}
	d.render(w, http.StatusOK, "runs", view)
	return nil
}

func tabs(f filter, counts map[record.Phase]int) []tab {
	to := func(state record.Phase) tab {
		linked := f.at(1)
		linked.State = state
		return tab{Name: cmp.Or(string(state), "all"), Link: "./" + linked.search(), Count: counts[state], Current: f.State == state}
	}
	tabs := []tab{to("")}
	for _, state := range states {
		tabs = append(tabs, to(state))
		tabs[0].Count += counts[state]
	}
	return tabs
}

type runView struct {
	frame
	runview.Detail
	// Titles maps each story's id to its title.
	Titles            map[string]string
	CanStop, CanRetry bool
	// Asked is the order that was given and has had no effect yet.
	Asked string
}

func (d *Dashboard) runPage(w http.ResponseWriter, r *http.Request, v visitor) error {
	run, err := d.board.Get(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return err
	}
	view := runView{
		frame: d.frame(r, v, cmp.Or(run.Title, run.Repo.FullName())), Detail: run, Titles: map[string]string{},
		CanStop: canStop(run.State), CanRetry: canRetry(run.State),
	}
	view.Live = true
	for _, s := range run.Stories {
		view.Titles[s.ID] = s.Title
	}
	if asked := r.URL.Query().Get("asked"); asked == "stop" && view.CanStop || asked == "retry" && view.CanRetry {
		view.Asked = asked
	}
	d.render(w, http.StatusOK, "run", view)
	return nil
}

func (d *Dashboard) pressButton(w http.ResponseWriter, r *http.Request, _ visitor) error {
	err := d.order(r)
	if err == nil {
		redirect(w, r, "runs/"+mux.Vars(r)["id"]+"?asked="+mux.Vars(r)["order"])
	}
	return err
}
