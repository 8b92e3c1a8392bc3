package record

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"ralph/internal/prd"
)

func runOf(stories ...prd.Story) *Record {
	rec := &Record{}
	for i := range stories {
		if stories[i].Status == "" {
			stories[i].Status = prd.Todo
		}
	}
	rec.Adopt(prd.PRD{Stories: stories}, RecordWins)
	return rec
}

func TestTheLongestChainStartsFirstInParallel(t *testing.T) {
	rec := runOf(prd.Story{ID: "alone", Priority: 1}, prd.Story{ID: "head", Priority: 2}, prd.Story{ID: "tail", DependsOn: []string{"head"}})
	if serial, parallel := rec.Next(), rec.NextBeside(nil); serial != "alone" || parallel != "head" {
		t.Errorf("one lane picks %s and several pick %s", serial, parallel)
	}
}

func TestEveryGraphIsWorkedThroughInDependencyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded, to be repeatable
	for range 200 {
		stories := make([]prd.Story, 1+random.IntN(12))
		for i := range stories {
			stories[i] = prd.Story{ID: fmt.Sprint(i), Priority: random.IntN(3)}
			for range random.IntN(min(i, 3) + 1) {
				stories[i].DependsOn = append(stories[i].DependsOn, fmt.Sprint(random.IntN(i)))
			}
		}
		random.Shuffle(len(stories), func(i, j int) { stories[i], stories[j] = stories[j], stories[i] })
		rec := runOf(stories...)
		for range stories {
			id := next(rec, nil, random.IntN(2) == 0)
			if id == "" || slices.ContainsFunc(rec.PRD.Story(id).DependsOn, func(dep string) bool { return rec.PRD.Story(dep).Status != prd.Done }) {
				t.Fatalf("picked %q from %+v", id, rec.PRD.Stories)
			}
			rec.Pass(id)
		}
		if left := rec.Unfinished(); len(left) > 0 || rec.Next() != "" {
			t.Fatalf("after the last story: %v, %q", left, rec.Next())
		}
	}
}
