// Package spend counts what an installation spends each day, across workers and restarts.
//
// Each process that opens the ledger is a writer with a random name, and with totals that only grow. Totals are kept
// both on disk and in Redis, and copies merge by taking the larger, so either store restores the other and nothing
// is counted twice.
package spend

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// keptDays is how far back the ledger goes.
	keptDays = 90
	day      = 24 * time.Hour

	microsPerUSD = 1e6
	// maxUSD keeps sums exact, also in Redis's scripts.
	maxUSD       = 1e6
	redisTimeout = 2 * time.Second
)

// Day is the spend of one UTC day.
type Day struct {
	Date time.Time
	USD  float64
	// Items adds up to USD. The zero Item has what earlier releases recorded.
	Items map[Item]float64
}

// Item is what money was spent on: the sessions of one role, in the run with that key.
type Item struct{ Run, Role string }

// totals has the spend of one day, in millionths of a dollar, under names of the form WRITER/RUN/ROLE.
type totals map[string]int64

// raise merges other into t, and returns the entries that this changed.
func (t totals) raise(other totals) totals {
	raised := totals{}
	for writer, micros := range other {
		if micros > t[writer] {
			t[writer], raised[writer] = micros, micros
		}
	}
	return raised
}

func (t totals) usd() float64 {
	var sum int64
	for _, micros := range t {
		sum += micros
	}
	return float64(sum) / microsPerUSD
}

func (t totals) items() map[Item]float64 {
	items := map[Item]float64{}
	for name, micros := range t {
		_, rest, _ := strings.Cut(name, "/")
		run, role, _ := strings.Cut(rest, "/")
		items[Item{run, role}] += float64(micros) / microsPerUSD
	}
	return items
}

func toMicros(usd float64) int64 { return int64(math.Round(min(usd, maxUSD) * microsPerUSD)) }

// Ledger is safe for concurrent use. While Redis is away it answers from the disk, without an error, and it catches
// up at the next call.
type Ledger struct {
	// dir and prefix are where the totals are kept on disk and in Redis.
	dir, prefix string
	// runs keeps the totals of RunTotal, which are no part of any day's.
	runs *Ledger
	// doubts counts sessions, under names of the form WRITER/RUN/ROLE/KIND.
	doubts *Ledger
	rdb    redis.UniversalClient
	writer string
	now    func() time.Time

	mu sync.Mutex
	// mine holds this writer's file for each date: its own total, and those that it has seen only in Redis.
	mine map[string]totals
	// reserved has the millionths of a dollar that are left of each of this process's reservations.
	reserved map[string]int64
	// reserving lets one reservation be made at a time.
	reserving sync.Mutex
}

// Open returns a ledger that keeps its files in dir/spend. Several processes may share dir.
func Open(dir string, rdb redis.UniversalClient) (*Ledger, error) {
	at := func(folder, prefix string) *Ledger {
		return &Ledger{
			dir: filepath.Join(dir, folder), prefix: prefix, rdb: rdb, writer: rand.Text(), now: time.Now,
			mine: map[string]totals{}, reserved: map[string]int64{},
		}
	}
	l := at("spend", keyPrefix)
	l.runs, l.doubts = at("run-spend", runKeyPrefix), at("doubts", doubtKeyPrefix)
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, fmt.Errorf("opening the ledger: %w", err)
	}
	return l, nil
}

// Add counts spend against today, even when ctx has ended. After an error from the disk the amount still counts, so
// it must not be added again.
func (l *Ledger) Add(ctx context.Context, item Item, usd float64) error {
	if math.IsNaN(usd) || usd < 0 || usd > maxUSD {
		return fmt.Errorf("recording spend: %v is not an amount from 0 to %.0f dollars", usd, maxUSD)
	}
	if usd == 0 {
		return nil
	}
	return l.write(ctx, l.writer+"/"+item.Run+"/"+item.Role, func(micros int64) int64 { return micros + toMicros(usd) })
}

// write changes one of today's totals, on disk and in Redis.
func (l *Ledger) write(ctx context.Context, name string, raise func(micros int64) int64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	date := l.today().Format(time.DateOnly)
	l.mu.Lock()
	mine := l.file(date)
	mine[name] = raise(mine[name])
	saveErr := l.save(date)
	own := maps.Clone(mine)
	l.mu.Unlock()
	if saveErr != nil {
		l.exchange(ctx, date, own)
		return fmt.Errorf("recording spend: %w", saveErr)
	}
	_, err := l.reconcile(ctx, date)
	return err
}

// RaiseRunTotal notes all that a run has ever spent, unless more is noted already.
func (l *Ledger) RaiseRunTotal(ctx context.Context, run string, usd float64) error {
	return l.runs.write(ctx, run, func(micros int64) int64 { return max(micros, toMicros(usd)) })
}

// RunTotal returns the last total that was noted for a run since a time, or zero.
func (l *Ledger) RunTotal(ctx context.Context, run string, since time.Time) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	for age := range keptDays {
		date := l.runs.today().AddDate(0, 0, -age)
		known, err := l.runs.reconcile(ctx, date.Format(time.DateOnly))
		if err != nil || known[run] > 0 || date.Before(since) {
			return float64(known[run]) / microsPerUSD, err
		}
	}
	return 0, nil
}

// Today returns what all workers have spent since midnight UTC.
func (l *Ledger) Today(ctx context.Context) (float64, error) {
	days, err := l.Days(ctx, 1)
	if err != nil {
		return 0, err
	}
	return days[0].USD, nil
}

// Days returns the last n days, at most 90, oldest first and ending with today.
func (l *Ledger) Days(ctx context.Context, n int) ([]Day, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	today := l.today()
	days := make([]Day, max(0, min(n, keptDays)))
	for age := range days {
		date := today.AddDate(0, 0, -age)
		known, err := l.reconcile(ctx, date.Format(time.DateOnly))
		if err != nil {
			return nil, err
		}
		days[len(days)-1-age] = Day{Date: date, USD: known.usd(), Items: known.items()}
	}
	return days, nil
}

func (l *Ledger) today() time.Time { return l.now().UTC().Truncate(day) }

// reconcile gives the disk and Redis what only the other has, and returns all of it.
func (l *Ledger) reconcile(ctx context.Context, date string) (totals, error) {
	known, err := l.load(date)
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	l.mu.Lock()
	unsaved := known.raise(l.mine[date])
	l.mu.Unlock()

	unsaved.raise(known.raise(l.exchange(ctx, date, known)))
	if len(unsaved) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.file(date).raise(unsaved)
		// The answer is right without this copy, and the next call tries again.
		_ = l.save(date)
	}
	return known, nil
}

// file returns this writer's totals for a date. The caller holds mu.
func (l *Ledger) file(date string) totals {
	if l.mine[date] == nil {
		l.prune()
		l.mine[date] = totals{}
	}
	return l.mine[date]
}
