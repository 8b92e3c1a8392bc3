package spend

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const (
	keyPrefix       = "ralph:v1:spend:"
	runKeyPrefix    = "ralph:v1:run-spend:"
	reservationsKey = "ralph:v1:reservations"
)

// raiseScript takes a lifetime in seconds, then pairs of writer and total. It returns all of the day's totals.
var raiseScript = redis.NewScript(`
for i = 2, #ARGV, 2 do
	if tonumber(ARGV[i + 1]) > tonumber(redis.call("HGET", KEYS[1], ARGV[i]) or "0") then
		redis.call("HSET", KEYS[1], ARGV[i], ARGV[i + 1])
		redis.call("EXPIRE", KEYS[1], ARGV[1])
	end
end
return redis.call("HGETALL", KEYS[1])`)

// exchange merges known into Redis and returns what Redis then holds: nothing, when it does not answer.
func (l *Ledger) exchange(ctx context.Context, date string, known totals) totals {
	args := []any{int64((keptDays * day).Seconds())}
	for writer, micros := range known {
		args = append(args, writer, micros)
	}
	pairs, err := raiseScript.Run(ctx, l.rdb, []string{l.prefix + date}, args...).StringSlice()
	if err != nil {
		return nil
	}
	shared := totals{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if micros, err := strconv.ParseInt(pairs[i+1], 10, 64); err == nil {
			shared[pairs[i]] = micros
		}
	}
	return shared
}
