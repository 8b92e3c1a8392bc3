package runview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/prd"
	"ralph/internal/record"
)

// ErrUnknown means that a run is not on the board.
var ErrUnknown = errors.New("the run is not on the board")

// Reader reads what every worker has written.
type Reader struct{ Redis redis.UniversalClient }

// Query selects runs. Empty fields match all, and letter case does not matter.
type Query struct {
	State record.Phase
	// Repo is owner/name, and Text a part of "owner/name#issue title".
	Repo, Text    string
	Offset, Limit int
}

// List is a part of the runs that match a query, newest first.
type List struct {
	Runs  []Run
	Total int
	// States counts the runs that match all of the query but its State.
	States map[record.Phase]int
	// Repos names every repository on the board.
	Repos []string
}

// List returns the runs that q selects.
func (r Reader) List(ctx context.Context, q Query) (List, error) {
	stored, err := r.Redis.HVals(ctx, runsKey).Result()
	if err != nil {
		return List{}, fmt.Errorf("listing runs: %w", err)
	}
	list := List{States: map[record.Phase]int{}}
	matches, repos, text := []Run{}, map[string]bool{}, strings.ToLower(q.Text)
	for _, run := range decode[Run](stored...) {
		if time.Since(run.Updated) > Kept {
			continue
		}
		name := run.Repo.FullName()
		repos[name] = true
		if q.Repo != "" && !strings.EqualFold(q.Repo, name) ||
			!strings.Contains(strings.ToLower(fmt.Sprintf("%s#%d %s", name, run.Issue, run.Title)), text) {
			continue
		}
		if list.States[run.State]++; q.State == "" || q.State == run.State {
			matches = append(matches, run)
		}
	}
	slices.SortFunc(matches, func(a, b Run) int { return cmp.Or(b.Started.Compare(a.Started), strings.Compare(b.ID, a.ID)) })
	rest := matches[min(q.Offset, len(matches)):]
	list.Runs, list.Total, list.Repos = rest[:min(q.Limit, len(rest))], len(matches), slices.Sorted(maps.Keys(repos))
	return list, r.addDoing(ctx, list.Runs)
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
	timeline, log := pipe.ZRange(ctx, timelineKey+id, 0, -1), pipe.ZRange(ctx, logKey+id, 0, -1)
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return Detail{}, fmt.Errorf("reading run %s: %w", id, err)
	}
	d := Detail{Timeline: fold(decode[entry](timeline.Val()...)), Log: decode[Line](log.Val()...)}
	if json.Unmarshal([]byte(run.Val()), &d.Run) != nil || json.Unmarshal([]byte(facts.Val()), &d.Facts) != nil {
		return Detail{}, ErrUnknown
	}
	d.setDoing(doing.Val())
	d.settle()
	return d, nil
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
