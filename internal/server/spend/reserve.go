package spend

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A reservation is renewed this often, and lapses this long after its worker has died.
	renewEvery = 3 * time.Second
	lapseAfter = 15 * time.Second
	askEvery   = 300 * time.Millisecond
	// A session gets a quarter of what is left of the day's budget, so that others can start beside it, or
	// fairMicros if that is more.
	sharesOfDay = 4
	fairMicros  = 5 * microsPerUSD
	// nothingMicros is too little to buy one reply.
	nothingMicros = 1000
)

// ErrSpent means that nothing is left of the day's budget.
var ErrSpent = errors.New("the daily budget is spent")

// reserveScript takes a reservation's name, its millionths of a dollar, its lifetime in seconds, and the day's limit.
// It stores the reservation if that fits, or whatever it is when the limit is negative. It returns whether it did, what
// is spent, and what others hold.
var reserveScript = redis.NewScript(`
local now, spent, held = tonumber(redis.call("TIME")[1]), 0, 0
for _, micros in ipairs(redis.call("HVALS", KEYS[1])) do
	spent = spent + tonumber(micros)
end
local all = redis.call("HGETALL", KEYS[2])
for i = 1, #all, 2 do
	local micros, lapses = string.match(all[i + 1], "(%d+) (%d+)")
	if tonumber(lapses) < now then
		redis.call("HDEL", KEYS[2], all[i])
	elseif all[i] ~= ARGV[1] then
		held = held + tonumber(micros)
	end
end
local wanted, limit = tonumber(ARGV[2]), tonumber(ARGV[4])
if limit >= 0 and (wanted == 0 or spent + held + wanted > limit) then
	return {0, spent, held}
end
redis.call("HSET", KEYS[2], ARGV[1], ARGV[2] .. " " .. string.format("%d", now + tonumber(ARGV[3])))
return {1, spent, held}`)

// Reservation is money of the day's budget that no other session can get, on any worker. It is safe for concurrent use.
type Reservation struct {
	// USD is how much was set aside.
	USD    float64
	ledger *Ledger
	name   string
	// stop ends the renewals, and renewing waits for that.
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

// Reserve sets aside up to mostUSD of a daily limit, or all of it when the limit is zero. While others hold what is left,
// it waits for leastUSD. It returns ErrSpent when nothing is left.
func (l *Ledger) Reserve(ctx context.Context, limitUSD, leastUSD, mostUSD float64) (*Reservation, error) {
	r := &Reservation{USD: mostUSD, ledger: l, name: rand.Text()}
	if limitUSD == 0 {
		return r, nil
	}
	for {
		micros, err := l.tryReserve(ctx, r.name, toMicros(limitUSD), toMicros(leastUSD), toMicros(mostUSD))
		if err != nil {
			return nil, err
		}
		if micros > 0 {
			r.USD = float64(micros) / microsPerUSD
			ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
			r.renewing.Go(func() { r.renew(ctx) })
			return r, nil
		}
		select {
		case <-time.After(askEvery):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// tryReserve returns what it has set aside, or zero when the caller has to wait. While Redis is away, it knows only of
// this process's reservations.
func (l *Ledger) tryReserve(ctx context.Context, name string, limit, least, most int64) (int64, error) {
	l.reserving.Lock()
	defer l.reserving.Unlock()
	// What is held is read before what is spent, so that money which moves between the two is never missed.
	held := l.heldHere()
	today, err := l.Today(ctx)
	if err != nil {
		return 0, err
	}
	spent := toMicros(today)
	shared, away := l.askRedis(ctx, name, 0, limit)
	if away == nil {
		spent, held = max(spent, shared.spent), max(held, shared.held)
	}
	free := limit - spent - held
	switch {
	case limit-spent < nothingMicros:
		return 0, ErrSpent
	case held > 0 && free < least:
		return 0, nil
	}
	micros := min(most, free, max(least, fairMicros, free/sharesOfDay))
	if away == nil {
		if shared, away = l.askRedis(ctx, name, micros, limit); away == nil && !shared.stored {
			return 0, nil
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved[name] = micros
	return micros, nil
}

func (l *Ledger) heldHere() (micros int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, left := range l.reserved {
		micros += left
	}
	return micros
}

// sharedDay is what reserveScript returns.
type sharedDay struct {
	stored      bool
	spent, held int64
}

func (l *Ledger) askRedis(ctx context.Context, name string, micros, limit int64) (sharedDay, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	keys := []string{l.prefix + l.today().Format(time.DateOnly), reservationsKey}
	answer, err := reserveScript.Run(ctx, l.rdb, keys, name, micros, int(lapseAfter.Seconds()), limit).Int64Slice()
	if err != nil {
		return sharedDay{}, err
	}
	return sharedDay{answer[0] == 1, answer[1], answer[2]}, nil
}

// renew keeps what is left of the reservation in Redis, also after a flush, until ctx ends.
func (r *Reservation) renew(ctx context.Context) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.ledger.mu.Lock()
			left := r.ledger.reserved[r.name]
			r.ledger.mu.Unlock()
			_, _ = r.ledger.askRedis(ctx, r.name, left, -1) // the next tick tries again
		case <-ctx.Done():
			return
		}
	}
}

// Spend is Ledger.Add for money that comes out of the reservation. It may pass it.
func (r *Reservation) Spend(ctx context.Context, item Item, usd float64) error {
	l := r.ledger
	err := l.Add(ctx, item, usd)
	l.mu.Lock()
	defer l.mu.Unlock()
	if left, held := l.reserved[r.name]; held {
		l.reserved[r.name] = max(0, left-toMicros(usd))
	}
	return err
}

// Release gives back what was not spent.
func (r *Reservation) Release(ctx context.Context) {
	if r.stop == nil {
		return
	}
	r.stop()
	r.renewing.Wait()
	l := r.ledger
	l.mu.Lock()
	delete(l.reserved, r.name)
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	l.rdb.HDel(ctx, reservationsKey, r.name) // otherwise it lapses
}
