package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/gorilla/mux"

	"ralph/internal/record"
	"ralph/internal/server/hold"
	"ralph/internal/ui/metrics"
	"ralph/internal/ui/report"
	"ralph/internal/ui/runview"
)

// maxNeedy is how many runs that need a person come before the list of all.
const maxNeedy = 10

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
	// MoreNeedy counts the runs that Needy leaves out.
	MoreNeedy int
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
	f, list, err := d.list(r, true)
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
	// A held provider is shown once, and not again for each of its runs.
	view.Needy = slices.DeleteFunc(view.Needy, func(run runview.Run) bool {
		return slices.ContainsFunc(view.Holds, func(h hold.Hold) bool { return h.Provider == run.Provider })
	})
	view.MoreNeedy = max(0, len(view.Needy)-maxNeedy)
	view.Needy = view.Needy[:len(view.Needy)-view.MoreNeedy]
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
	Titles   map[string]string
	Controls controls
	Asked    *asked
}

func (d *Dashboard) runPage(w http.ResponseWriter, r *http.Request, v visitor) error {
	run, err := d.board.Get(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return err
	}
	view := runView{frame: d.frame(r, v, cmp.Or(run.Title, run.Repo.FullName())), Detail: run, Titles: map[string]string{}}
	view.Live, view.Controls, view.Asked = true, controlsOf(run, view.frame), askedOf(r.URL.Query(), run)
	for _, s := range run.Stories {
		view.Titles[s.ID] = s.Title
	}
	d.render(w, http.StatusOK, "run", view)
	return nil
}

type storyView struct {
	frame
	runview.StoryDetail
	Run runview.Run
	// Needed is set when the run's page offers something to do about the story.
	Needed bool
}

// story returns the story that the request's query names, and its run. An id may hold anything, so it is not in the path.
func (d *Dashboard) story(r *http.Request) (run runview.Detail, story runview.StoryDetail, err error) {
	if run, err = d.board.Get(r.Context(), mux.Vars(r)["id"]); err == nil {
		story, err = d.board.Story(r.Context(), run, r.URL.Query().Get("id"))
	}
	return run, story, err
}

func (d *Dashboard) storyPage(w http.ResponseWriter, r *http.Request, v visitor) error {
	run, story, err := d.story(r)
	if err != nil {
		return err
	}
	view := storyView{frame: d.frame(r, v, story.ID+" "+story.Title), StoryDetail: story, Run: run.Run}
	view.Live, view.Needed = true, slices.ContainsFunc(run.Needs, func(n report.Need) bool { return n.Story == story.ID })
	d.render(w, http.StatusOK, "story", view)
	return nil
}
