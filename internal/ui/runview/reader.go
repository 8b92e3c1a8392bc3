package runview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// ErrUnknown means that a run is not on the board.
var ErrUnknown = errors.New("the run is not on the board")

// Reader reads what every worker has written.
type Reader struct {
	Redis redis.UniversalClient
	// Disk is the Writer's.
	Disk *Disk
}

// Query selects runs. Empty fields match all, and letter case does not matter.
type Query struct {
	State record.Phase
	// Repo is owner/name, and Text a part of "owner/name#issue title".
	Repo, Text    string
	Offset, Limit int
	// Grouped takes a run's Group for its state, and puts the runs that go on by themselves first.
	Grouped bool
}

// List is a part of the runs that match a query, newest first.
type List struct {
	Runs  []Run
	Total int
	// States counts the runs that match all of the query but its State.
	States map[record.Phase]int
	// Repos names every repository on the board.
	Repos []string
	// Needy are the runs that need a person and match the query's Repo and Text, last changed first.
	Needy []Run
}

// List returns the runs that q selects.
func (r Reader) List(ctx context.Context, q Query) (List, error) {
	all, err := r.All(ctx)
	if err != nil {
		return List{}, err
	}
	list := List{States: map[record.Phase]int{}}
	matches, repos, text := []Run{}, map[string]bool{}, strings.ToLower(q.Text)
	for _, run := range all {
		name := run.Repo.FullName()
		repos[name] = true
		if q.Repo != "" && !strings.EqualFold(q.Repo, name) || !holds(strings.ToLower(fmt.Sprintf("%s#%d %s", name, run.Issue, run.Title)), text) {
			continue
		}
		if run.NeedsPerson {
			list.Needy = append(list.Needy, run)
		}
		state := run.State
		if q.Grouped || q.State == Closed {
			state = run.Group()
		}
		if list.States[state]++; q.State == "" || q.State == state {
			matches = append(matches, run)
		}
	}
	slices.SortFunc(list.Needy, func(a, b Run) int { return cmp.Or(b.Updated.Compare(a.Updated), strings.Compare(b.ID, a.ID)) })
	slices.SortFunc(matches, func(a, b Run) int {
		return cmp.Or(q.rank(a)-q.rank(b), b.Started.Compare(a.Started), strings.Compare(b.ID, a.ID))
	})
	rest := matches[min(q.Offset, len(matches)):]
	list.Runs, list.Total, list.Repos = rest[:min(q.Limit, len(rest))], len(matches), slices.Sorted(maps.Keys(repos))
	return list, r.addDoing(ctx, list.Runs)
}

// All returns every run, in no order and without Doing.
func (r Reader) All(ctx context.Context) ([]Run, error) {
	stored, err := r.Redis.HVals(ctx, runsKey).Result()
	if err != nil {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	return slices.DeleteFunc(decode[Run](stored...), func(run Run) bool { return time.Since(run.Updated) > Kept }), nil
}

var endsInIssue = regexp.MustCompile(`#\d+$`)

// holds reports whether part is in text. An issue's number has to be whole.
func holds(text, part string) bool {
	if endsInIssue.MatchString(part) {
		return strings.Contains(text+" ", part+" ")
	}
	return strings.Contains(text, part)
}

func (q Query) rank(run Run) int {
	switch {
	case !q.Grouped || run.State == record.Running && !run.Queued:
		return 0
	case run.State == record.Running:
		return 1
	case run.Group() == record.Parked:
		return 2
	default:
		return 3
	}
}

func (r Reader) addDoing(ctx context.Context, runs []Run) error {
	if len(runs) == 0 {
		return nil
	}
	keys := make([]string, len(runs))
	for i, run := range runs {
		keys[i] = doingKey + run.ID
	}
	stored, err := r.Redis.MGet(ctx, keys...).Result()
	if err != nil {
		return fmt.Errorf("listing runs: %w", err)
	}
	for i, value := range stored {
		text, _ := value.(string)
		runs[i].setDoing(text)
	}
	return nil
}

func (r *Run) setDoing(stored string) {
	if doing := decode[Doing](stored); len(doing) > 0 && r.State == record.Running {
		r.Doing, r.Queued = &doing[0], false
	}
}

// Get returns one run, or ErrUnknown.
func (r Reader) Get(ctx context.Context, id string) (Detail, error) {
	pipe := r.Redis.TxPipeline()
	run, facts, doing := pipe.HGet(ctx, runsKey, id), pipe.Get(ctx, detailKey+id), pipe.Get(ctx, doingKey+id)
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return Detail{}, fmt.Errorf("reading run %s: %w", id, err)
	}
	var d Detail
	if json.Unmarshal([]byte(run.Val()), &d.Run) != nil || json.Unmarshal([]byte(facts.Val()), &d.Facts) != nil {
		return Detail{}, ErrUnknown
	}
	stored, err := listsOf(r.Disk, r.Redis).read(ctx, id, runTimeline, runLog, runOrders)
	if err != nil {
		return Detail{}, fmt.Errorf("reading run %s: %w", id, err)
	}
	d.Timeline, d.Log = fold(decode[entry](stored[runTimeline]...)), decode[Line](stored[runLog]...)
	for _, o := range decode[event.Order](stored[runOrders]...) {
		if d.Answer(o.ID) == nil {
			d.Orders = append(d.Orders, o)
		}
	}
	d.setDoing(doing.Val())
	d.settle()
	return d, nil
}

// Answer returns what came of an order, or nil if no worker has said.
func (d *Detail) Answer(order string) *event.Order {
	if i := slices.IndexFunc(d.Orders, func(o event.Order) bool { return o.ID == order }); i >= 0 {
		return &d.Orders[i]
	}
	return nil
}

// settle ends the steps that the record shows to be over, though no event said so, and marks the stories in progress.
func (d *Detail) settle() {
	passed, active := map[string]bool{}, map[string]bool{}
	for _, s := range d.Stories {
		passed[s.ID] = s.Status == string(prd.Done)
	}
	for _, a := range d.Timeline {
		switch s := a.last(); {
		case s == nil || s.Status != Active:
		case passed[a.Story] || d.State == record.Done:
			s.Status = Ended
		case d.State != record.Running || d.Queued:
			s.Status = Interrupted
		default:
			active[a.Story] = true
		}
	}
	for i, s := range d.Stories {
		if active[s.ID] {
			d.Stories[i].Standing, d.Stories[i].Active = "in progress", true
		}
	}
}

// decode leaves out what it cannot read, so that one bad value does not hide the rest.
func decode[T any](stored ...string) []T {
	items := make([]T, 0, len(stored))
	for _, text := range stored {
		var item T
		if json.Unmarshal([]byte(text), &item) == nil {
			items = append(items, item)
		}
	}
	return items
}
