package runview

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// list names a sequence of JSON values that belongs to a run, of which only the newest are kept.
type list struct {
	name string
	// story is empty for a list of the whole run.
	story string
	most  int
	// kept is how long Redis holds the list after its last change.
	kept time.Duration
}

var (
	runTimeline = list{name: "timeline", most: maxEntries, kept: Kept}
	runLog      = list{name: "log", most: maxLines, kept: logKept}
	runOrders   = list{name: "orders", most: 40, kept: logKept}
)

func storyFacts(id string) list    { return list{"story", id, 1, Kept} }
func storyDiff(id string) list     { return list{"story-diff", id, 1, storyKept} }
func storyTimeline(id string) list { return list{"story-timeline", id, 150, storyKept} }
func storyLog(id string) list      { return list{"story-log", id, 1000, storyKept} }

// suffix tells one story's list from another's, and is safe in a key and in a file's name.
func (l list) suffix() string {
	if l.story == "" {
		return ""
	}
	return fmt.Sprintf("-%.8x", sha256.Sum256([]byte(l.story)))
}

// item is a list's value. Items are sorted by time and then by text, so writing one twice is harmless.
type item struct {
	at   time.Time
	data []byte
}

// additions are items that have yet to be stored, oldest first.
type additions map[list][]item

// add leaves out a value that JSON cannot hold, such as one with a cost that is not a number.
func (a additions) add(l list, at time.Time, value any) {
	if data, err := json.Marshal(value); err == nil {
		a[l] = newest(append(a[l], item{at, data}), l.most)
	}
}

// listStore keeps the lists of every run.
type listStore interface {
	append(ctx context.Context, run string, added additions) error
	read(ctx context.Context, run string, lists ...list) (map[list][]string, error)
}

// redisLists keeps each list in a sorted set, or in a string if it has room for one value.
type redisLists struct{ rdb redis.UniversalClient }

func (l list) key(run string) string { return prefix + l.name + ":" + run + l.suffix() }

func (s redisLists) append(ctx context.Context, run string, added additions) error {
	_, err := s.rdb.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for l, items := range added {
			key := l.key(run)
			if l.most == 1 {
				pipe.Set(ctx, key, items[0].data, l.kept)
				continue
			}
			members := make([]redis.Z, len(items))
			for i, it := range items {
				members[i] = redis.Z{Score: float64(it.at.UnixMicro()), Member: it.data}
			}
			pipe.ZAdd(ctx, key, members...)
			pipe.ZRemRangeByRank(ctx, key, 0, int64(-l.most-1))
			pipe.Expire(ctx, key, l.kept)
		}
		return nil
	})
	return err
}

func (s redisLists) read(ctx context.Context, run string, lists ...list) (map[list][]string, error) {
	pipe, answers := s.rdb.TxPipeline(), map[list]func() []string{}
	for _, l := range lists {
		if l.most == 1 {
			value := pipe.Get(ctx, l.key(run))
			answers[l] = func() []string { return []string{value.Val()} }
		} else {
			answers[l] = pipe.ZRange(ctx, l.key(run), 0, -1).Val
		}
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	values := map[list][]string{}
	for l, answer := range answers {
		values[l] = answer()
	}
	return values, nil
}
