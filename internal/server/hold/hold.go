// Package hold keeps an installation's runs away from a model's provider that cannot serve.
//
// The first refusal makes a hold, and every other run of that provider waits for it. Whenever its time is up, one run
// may try. A refusal costs nothing and lengthens the hold; an answer lifts it. Holds live in Redis alone: losing one costs
// another refusal.
package hold

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/record"
	"ralph/internal/trigger"
)

const (
	holdsKey   = "ralph:v1:holds"
	waitingKey = "ralph:v1:holds:waiting"
	// The wait between tries starts at firstWait and doubles up to longestWait.
	firstWait   = 15 * time.Second
	longestWait = 30 * time.Minute
	// forgetAfter is how long past its time a hold is still shown, when no run is left to try.
	forgetAfter = time.Hour
	timeout     = 2 * time.Second
	maxRaces    = 10
)

// Hold is why one provider's runs wait. Its At is when the hold began, and its Until the next try.
type Hold struct {
	record.Halt
	Tries int `json:"tries"`
}

// wait sets the next try, no earlier than the provider has asked for.
func (h *Hold) wait(now, asked time.Time) {
	h.Until = now.Add(min(firstWait<<min(h.Tries, 10), longestWait))
	if asked.After(h.Until) {
		h.Until = asked
	}
}

// waiter is a run that is woken when its provider's hold is lifted.
type waiter struct {
	Provider string         `json:"provider"`
	Run      trigger.Target `json:"run"`
}

// Holds is the installation's holds. It is safe for concurrent use.
type Holds struct{ Redis redis.UniversalClient }

// List returns the holds, by provider.
func (s Holds) List(ctx context.Context) ([]Hold, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all, err := s.Redis.HGetAll(ctx, holdsKey).Result()
	var holds []Hold
	for _, provider := range slices.Sorted(maps.Keys(all)) {
		if h := decode(all[provider]); h != nil {
			holds = append(holds, *h)
		}
	}
	return holds, err
}

// decode returns nil for a hold that is missing, unreadable or forgotten.
func decode(text string) *Hold {
	var h Hold
	if json.Unmarshal([]byte(text), &h) != nil || time.Since(h.Until) > forgetAfter {
		return nil
	}
	return &h
}

// update stores what change returns in place of a provider's hold, which may be nil. A nil result changes nothing.
func (s Holds) update(ctx context.Context, provider string, change func(*Hold) *Hold) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for range maxRaces {
		err = s.Redis.Watch(ctx, func(tx *redis.Tx) error {
			text, err := tx.HGet(ctx, holdsKey, provider).Result()
			if err != nil && !errors.Is(err, redis.Nil) {
				return err
			}
			changed := change(decode(text))
			if changed == nil {
				return nil
			}
			encoded, _ := json.Marshal(changed) // strings and times always encode
			_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.HSet(ctx, holdsKey, provider, encoded).Err() })
			return err
		}, holdsKey)
		if !errors.Is(err, redis.TxFailedErr) {
			break
		}
	}
	return err
}

// Put holds the halt's provider, and returns the halt with the time of the next try. It reports whether the cause is new.
// The halt has a time even after an error.
func (s Holds) Put(ctx context.Context, halt record.Halt) (_ record.Halt, isNew bool, err error) {
	now := time.Now().UTC()
	held := Hold{Halt: halt}
	held.wait(now, halt.Until)
	err = s.update(ctx, halt.Provider, func(old *Hold) *Hold {
		held = Hold{Halt: halt}
		if held.At, isNew = now, old == nil || old.Reason != halt.Reason || old.Credit != halt.Credit; old != nil {
			held.At, held.Tries = old.At, old.Tries
		}
		held.wait(now, halt.Until)
		return &held
	})
	halt.Until = held.Until
	return halt, isNew, err
}

// Ask returns the hold that a run has to wait for, or nil. With trying, there is one, and this run is to try the
// provider: its time is up, or the run insists.
func (s Holds) Ask(ctx context.Context, provider string, insist bool) (wait *Hold, trying bool, err error) {
	err = s.update(ctx, provider, func(h *Hold) *Hold {
		now := time.Now().UTC()
		if wait, trying = h, h != nil && (insist || !h.Until.After(now)); !trying {
			return nil
		}
		h.Tries++
		h.wait(now, h.Until)
		wait = nil
		return h
	})
	if err != nil {
		return nil, false, err
	}
	return wait, trying, nil
}

// Wait notes that a run waits for a provider.
func (s Holds) Wait(ctx context.Context, provider string, run trigger.Target) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	encoded, _ := json.Marshal(waiter{provider, run}) // strings and numbers always encode
	return s.Redis.HSet(ctx, waitingKey, run.Key(), encoded).Err()
}

// StopWaiting takes a run off the list, and reports whether it was on it.
func (s Holds) StopWaiting(ctx context.Context, run trigger.Target) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	n, err := s.Redis.HDel(ctx, waitingKey, run.Key()).Result()
	return n > 0, err
}

// Lift ends a provider's hold, and returns the runs that waited for it.
func (s Holds) Lift(ctx context.Context, provider string) (runs []trigger.Target, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := s.Redis.HDel(ctx, holdsKey, provider).Err(); err != nil {
		return nil, err
	}
	all, err := s.Redis.HGetAll(ctx, waitingKey).Result()
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		var w waiter
		if json.Unmarshal([]byte(all[key]), &w) == nil && w.Provider == provider {
			runs, keys = append(runs, w.Run), append(keys, key)
		}
	}
	if len(keys) > 0 {
		err = s.Redis.HDel(ctx, waitingKey, keys...).Err()
	}
	return runs, err
}
