package runview

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/record"
)

// news is how recent the state of a run that is not on the board must be to count as a change. An older one is only
// being found again.
const news = time.Minute

// stale is saveScript's answer to a snapshot that a newer one has overtaken.
const stale = "stale"

// saveScript stores a snapshot, drops the runs that are too old or too many, and returns the state that it replaced.
// Its test for a stale snapshot is that of olderThan.
var saveScript = redis.NewScript(`
local index, runs, detail = KEYS[1], KEYS[2], KEYS[3]
local id, run, facts, updated, oldest, ttl, most = unpack(ARGV, 1, 7)
local before = ''
local stored = redis.call('HGET', runs, id)
if stored then
  local old, new = cjson.decode(stored), cjson.decode(run)
  if old.started == new.started and old.seconds > new.seconds then return 'stale' end
  before = old.state
end
redis.call('HSET', runs, id, run)
redis.call('ZADD', index, updated, id)
redis.call('SET', detail, facts, 'EX', ttl)
redis.call('EXPIRE', runs, ttl)
redis.call('EXPIRE', index, ttl)
local excess = math.max(redis.call('ZCARD', index) - tonumber(most), redis.call('ZCOUNT', index, '-inf', oldest))
if excess > 0 then
  for _, gone in ipairs(redis.call('ZRANGE', index, 0, math.min(excess, 100) - 1)) do
    redis.call('ZREM', index, gone)
    redis.call('HDEL', runs, gone)
    for i = 8, #ARGV do redis.call('DEL', ARGV[i] .. gone) end
  end
end
return before
`)

// olderThan tells a record that a short job read from one that the run's worker has saved since: a run's time worked
// only grows.
func (s snapshot) olderThan(other snapshot) bool {
	return s.run.Started.Equal(other.run.Started) && s.run.Seconds < other.run.Seconds
}

// logLine is a Line as it is stored. Order sorts those of the same time.
type logLine struct {
	Order string `json:"order"`
	Line
}

// store writes a batch. After an error, what is left in b can be stored again.
func (w *Writer) store(ctx context.Context, id string, b *batch) error {
	if s, ok := w.driven.Get(id); ok && len(b.snapshots) == 0 {
		known, err := w.cfg.Redis.HExists(ctx, runsKey, id).Result()
		if err == nil && !known {
			w.addPages(b.lists, s)
			_, err = w.save(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	for len(b.snapshots) > 0 {
		s := b.snapshots[0]
		before, err := w.save(ctx, s)
		if err != nil {
			return err
		}
		b.snapshots = b.snapshots[1:]
		if before != stale {
			w.addPages(b.lists, s)
		}
		if s.changes(before) {
			b.lists.add(runTimeline, s.seen, w.stateEntry(s))
			if w.cfg.OnChange != nil {
				w.cfg.OnChange(s.run)
			}
		}
	}
	if err := w.storeDoing(ctx, id, b); err != nil {
		return err
	}
	return listsOf(w.cfg.Disk, w.cfg.Redis).append(ctx, id, b.lists)
}

// changes reports whether the run has just entered the snapshot's state.
func (s snapshot) changes(before string) bool {
	switch {
	case before != "":
		return before != stale && before != string(s.run.State)
	case s.run.State == record.Running:
		return s.seen.Sub(s.run.Started) < news
	default:
		return s.seen.Sub(s.run.Updated) < news
	}
}

func (w *Writer) save(ctx context.Context, s snapshot) (before string, err error) {
	id := s.run.ID
	if s.run.State == record.Running {
		w.driven.Add(id, s)
	} else {
		w.driven.Remove(id)
	}
	run, facts, err := summary{s.run, s.facts}.encode()
	if err != nil {
		// Trying again would not help, and would hold up other runs.
		w.cfg.Log.WithError(err).WithField("run", id).Warn("the run cannot be shown on the dashboard")
		return stale, nil
	}
	return saveScript.Run(ctx, w.cfg.Redis, []string{indexKey, runsKey, detailKey + id},
		id, run, facts, s.run.Updated.UnixMilli(), time.Now().Add(-Kept).UnixMilli(), int64(Kept.Seconds()), maxRuns,
		detailKey, timelineKey, logKey, ordersKey, doingKey,
	).Text()
}

func (s summary) encode() (run, facts []byte, err error) {
	run, runErr := json.Marshal(s.Run)
	facts, factsErr := json.Marshal(s.Facts)
	return run, facts, errors.Join(runErr, factsErr)
}

// addPages adds what is made from a saved record and not kept with its snapshot. The work is done here, once for each
// batch, to keep it off the run's goroutine.
func (w *Writer) addPages(to additions, s snapshot) {
	for id, facts := range w.storyFacts(s) {
		to.add(storyFacts(id), s.seen, facts)
	}
	if w.cfg.Disk != nil {
		to.add(runSummary, s.seen, summary{s.run, s.facts})
	}
}

func (w *Writer) storeDoing(ctx context.Context, id string, b *batch) error {
	if b.idle {
		return w.cfg.Redis.Del(ctx, doingKey+id).Err()
	}
	if b.doing == nil {
		return nil
	}
	doing, err := json.Marshal(b.doing)
	return errors.Join(err, w.cfg.Redis.Set(ctx, doingKey+id, doing, logKept).Err())
}
