package spend

import (
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestWorkersTogetherNeverPassTheLimit(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *redis.Client{"embedded": embedded, "real": realRedis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb := start(t)
			var workers sync.WaitGroup
			for range 3 {
				l := open(t, t.TempDir(), rdb)
				for range 3 {
					workers.Go(func() { spendAllThatIsReserved(t, l) })
				}
			}
			workers.Wait()
			days, err := open(t, t.TempDir(), rdb).Days(t.Context(), 1)
			must(t, err)
			if got := days[0]; got.USD != 10 || math.Abs(got.Items[Item{"1-2", "review"}]-10) > 1e-9 {
				t.Errorf("the day has %+v, want exactly its $10", got)
			}
		})
	}
}

func spendAllThatIsReserved(t *testing.T, l *Ledger) {
	for {
		r, err := l.Reserve(t.Context(), 10, 1, 3)
		if err == nil {
			err = r.Spend(t.Context(), Item{"1-2", "review"}, r.USD)
			r.Release(t.Context())
		}
		if err != nil {
			if !errors.Is(err, ErrSpent) {
				t.Error(err)
			}
			return
		}
	}
}

func TestADeadWorkersReservationLapses(t *testing.T) {
	rdb := embedded(t)
	must(t, rdb.HSet(t.Context(), reservationsKey, "dead", "10000000 1").Err())
	r, err := open(t, t.TempDir(), rdb).Reserve(t.Context(), 10, 10, 10)
	must(t, err)
	defer r.Release(t.Context())
	if r.USD != 10 {
		t.Errorf("$%g was set aside, want all $10", r.USD)
	}
}

func TestARunsTotalOutlivesItsWorkerAndIsNoPartOfTheDay(t *testing.T) {
	rdb := embedded(t)
	first, second := open(t, t.TempDir(), rdb), open(t, t.TempDir(), rdb)
	must(t, first.RaiseRunTotal(t.Context(), "run", 4))
	must(t, first.RaiseRunTotal(t.Context(), "run", 3))
	second.runs.now = func() time.Time { return time.Now().Add(2 * day) }
	total, err := second.RunTotal(t.Context(), "run", time.Now().Add(-time.Hour))
	must(t, err)
	if today, _ := first.Today(t.Context()); total != 4 || today != 0 {
		t.Errorf("the run has $%g and the day $%g, want $4 and nothing", total, today)
	}
}
