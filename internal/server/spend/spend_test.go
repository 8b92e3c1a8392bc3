package spend

import (
	"context"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"ralph/internal/test/testenv"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, network, addr string) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Network: network, Addr: addr, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func embedded(t *testing.T) *redis.Client { return connect(t, "tcp", miniredis.RunT(t).Addr()) }

func realRedis(t *testing.T) *redis.Client {
	// A test's own directory can be too long a path for a socket.
	dir, err := os.MkdirTemp("", "redis")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "s")
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "redis-server"), "--port", "0", "--unixsocket", socket)
	cmd.Dir, cmd.Env = dir, testenv.Clean(t)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for range 3000 {
		if _, err := os.Stat(socket); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return connect(t, "unix", socket)
}

func open(t *testing.T, dir string, rdb *redis.Client) *Ledger {
	t.Helper()
	l, err := Open(dir, rdb)
	must(t, err)
	l.now = func() time.Time { return noon }
	return l
}

func wantToday(t *testing.T, l *Ledger, want float64) {
	t.Helper()
	if got, err := l.Today(t.Context()); got != want || err != nil {
		t.Errorf("today is %v (%v), want %v", got, err, want)
	}
}

func TestWorkersCountOnceThroughFlushesAndLostDisks(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *redis.Client{"embedded": embedded, "redis": realRedis} {
		t.Run(name, func(t *testing.T) {
			rdb, shared, own := start(t), t.TempDir(), t.TempDir()
			workers := []*Ledger{open(t, shared, rdb), open(t, shared, rdb), open(t, own, rdb)}
			var wg sync.WaitGroup
			for _, l := range slices.Repeat(workers, 5) {
				wg.Go(func() {
					if err := l.Add(t.Context(), Item{}, 0.1); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			for _, l := range workers {
				wantToday(t, l, 1.5)
			}

			must(t, rdb.FlushAll(t.Context()).Err())
			must(t, os.RemoveAll(own))
			wantToday(t, open(t, shared, rdb), 1.5)
			wantToday(t, open(t, own, rdb), 1.5)
		})
	}
}

func TestSpendSurvivesRestartsOnTheEmbeddedQueue(t *testing.T) {
	dir := t.TempDir()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 3 {
		must(t, open(t, dir, embedded(t)).Add(ended, Item{}, 2.25))
	}
	wantToday(t, open(t, dir, embedded(t)), 6.75)
}

func TestAnOutageLosesNothing(t *testing.T) {
	server := miniredis.RunT(t)
	rdb := connect(t, "tcp", server.Addr())
	l := open(t, t.TempDir(), rdb)
	server.SetError("ERR unavailable")
	must(t, l.Add(t.Context(), Item{}, 3))
	wantToday(t, l, 3)
	server.SetError("")
	wantToday(t, l, 3)
	wantToday(t, open(t, t.TempDir(), rdb), 3)
}

func TestSpendCountsWhenTheDiskRefusesIt(t *testing.T) {
	rdb := embedded(t)
	l := open(t, t.TempDir(), rdb)
	must(t, os.MkdirAll(filepath.Join(l.dir, "2026-03-01", l.writer+".tmp"), 0o700))
	if l.Add(t.Context(), Item{}, 3) == nil {
		t.Error("no error from a file that cannot be written")
	}
	wantToday(t, open(t, t.TempDir(), rdb), 3)
	wantToday(t, l, 3)
}

func TestDaysAreUTCAndOldOnesGo(t *testing.T) {
	l := open(t, t.TempDir(), embedded(t))
	must(t, l.Add(t.Context(), Item{}, 1))
	l.now = func() time.Time { return noon.Add(12 * time.Hour).In(time.FixedZone("west", -8*3600)) }
	must(t, l.Add(t.Context(), Item{}, 2))
	midnight := noon.Truncate(day)
	days, err := l.Days(t.Context(), 3)
	if want := []Day{{Date: midnight.Add(-day)}, {Date: midnight, USD: 1}, {Date: midnight.Add(day), USD: 2}}; err != nil ||
		!slices.EqualFunc(days, want, func(a, b Day) bool { return a.Date.Equal(b.Date) && a.USD == b.USD }) {
		t.Errorf("got %v (%v), want %v", days, err, want)
	}

	l.now = func() time.Time { return noon.Add(keptDays * day) }
	must(t, l.Add(t.Context(), Item{}, 4))
	left, err := os.ReadDir(l.dir)
	if err != nil || len(left) != 2 || left[0].Name() != "2026-03-02" {
		t.Errorf("kept %v (%v)", left, err)
	}
	if ttl := l.rdb.TTL(t.Context(), keyPrefix+"2026-03-01").Val(); ttl <= 0 {
		t.Errorf("the day's key has lifetime %v", ttl)
	}
}

func TestBadInputIsAnError(t *testing.T) {
	l := open(t, t.TempDir(), embedded(t))
	must(t, l.Add(t.Context(), Item{}, 1))
	for _, usd := range []float64{-1, math.NaN(), math.Inf(1)} {
		if l.Add(t.Context(), Item{}, usd) == nil {
			t.Errorf("added %v", usd)
		}
	}
	wantToday(t, l, 1)
	path := filepath.Join(l.dir, "2026-03-01", "other.json")
	for _, text := range []string{"{", `{"version":2}`} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := l.Today(t.Context()); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("reading %s: %v", text, err)
		}
	}
}
