package app

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// writeWindow is a little over a minute, because GitHub counts by arrival and we by departure.
	writeWindow = 61 * time.Second
	// creationsPerHour is GitHub's limit on requests that create content.
	creationsPerHour = 500
	// blindHold is GitHub's advice for a limit that comes with no time. It doubles while the limit persists.
	blindHold = time.Minute
	maxHold   = time.Hour + time.Minute
)

// limits holds back one installation's calls: all of them while GitHub says so, and writes to a steady pace.
type limits struct {
	mu        sync.Mutex
	heldUntil time.Time
	lastBlind time.Duration
	// writes paces all writes by the minute, and creations those that create content by the hour.
	writes, creations turns
	remaining         int
	reset             time.Time
}

// turns allows so many requests in any window. A token bucket would let a burst and a window's refill add up.
type turns struct {
	most   int
	window time.Duration
	// given are in order.
	given []time.Time
}

// next returns the first turn that is not before earliest.
func (t *turns) next(earliest time.Time) time.Time {
	for len(t.given) > 0 && time.Since(t.given[0]) >= t.window {
		t.given = t.given[1:]
	}
	if len(t.given) < t.most {
		return earliest
	}
	return later(earliest, t.given[len(t.given)-t.most].Add(t.window))
}

// newLimits takes a server that allows more writes a minute than GitHub to allow as many more an hour.
func newLimits(writesPerMinute int) *limits {
	perHour := creationsPerHour * max(writesPerMinute, defaultWritesPerMinute) / defaultWritesPerMinute
	return &limits{
		writes:    turns{most: max(writesPerMinute-1, 1), window: writeWindow},
		creations: turns{most: perHour - 1, window: maxHold},
	}
}

// admit waits until a request may be sent. If that is after deadline, it returns a *RateLimitError at once.
func (l *limits) admit(ctx context.Context, req call, deadline time.Time) error {
	for {
		turn, ok := l.reserve(req, deadline)
		if !ok {
			return &RateLimitError{Until: turn}
		}
		if err := sleep(ctx, time.Until(turn)); err != nil || !l.held() {
			return err
		}
	}
}

// reserve returns a request's turn, and whether it is worth waiting for. Writes take turns in order of arrival,
// so that a busy run cannot starve another.
func (l *limits) reserve(req call, deadline time.Time) (turn time.Time, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var paces []*turns
	if req.writes() {
		paces = append(paces, &l.writes)
	}
	if req.createsContent() {
		paces = append(paces, &l.creations)
	}
	now := time.Now()
	turn = later(now, l.heldUntil)
	for _, pace := range paces {
		turn = pace.next(turn)
	}
	if turn.After(later(now, deadline)) {
		return turn, false
	}
	for _, pace := range paces {
		at, _ := slices.BinarySearchFunc(pace.given, turn, time.Time.Compare)
		pace.given = slices.Insert(pace.given, at, turn)
	}
	return turn, true
}

func (l *limits) held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.heldUntil)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// observe notes what an answer says of the primary limit, and holds calls back once it is used up.
func (l *limits) observe(h http.Header) (remaining int, ok bool) {
	remaining, err := strconv.Atoi(h.Get("X-RateLimit-Remaining"))
	if resource := h.Get("X-RateLimit-Resource"); err != nil || (resource != "" && resource != "core") {
		return 0, false
	}
	wait, known := untilReset(h)
	if !known {
		wait = maxHold
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remaining, l.reset = remaining, time.Now().Add(min(wait, maxHold))
	if remaining == 0 && known && h.Get("Retry-After") == "" {
		l.hold(wait)
	}
	return remaining, true
}

func (l *limits) left() (int, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !time.Now().Before(l.reset) {
		return 0, false
	}
	return l.remaining, true
}

// refused holds calls back for as long as a refusal's headers ask, and returns until when.
func (l *limits) refused(h http.Header) time.Time {
	wait, known := retryAfter(h)
	if !known && h.Get("X-RateLimit-Remaining") == "0" {
		wait, known = untilReset(h)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch since := time.Since(l.heldUntil); {
	case known:
		l.hold(max(wait, time.Second))
	case since < 0:
		// The request was under way when another was refused.
	case since < blindHold && l.lastBlind > 0:
		l.lastBlind = min(2*l.lastBlind, maxHold)
		l.hold(l.lastBlind)
	default:
		l.lastBlind = blindHold
		l.hold(blindHold)
	}
	return l.heldUntil
}

func (l *limits) hold(d time.Duration) {
	l.heldUntil = later(l.heldUntil, time.Now().Add(min(d, maxHold)))
}

// isLimit tells a rate limit from a missing permission, which is a 403 too.
func isLimit(e *statusError, h http.Header) bool {
	if e.status != http.StatusForbidden {
		return e.status == http.StatusTooManyRequests || (e.status == http.StatusUnprocessableEntity && e.says("submitted too quickly"))
	}
	return h.Get("Retry-After") != "" || h.Get("X-RateLimit-Remaining") == "0" || e.says("rate limit") || e.says("abuse detection")
}

func retryAfter(h http.Header) (time.Duration, bool) {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	at, err := http.ParseTime(value)
	return at.Sub(serverTime(h)), err == nil
}

func untilReset(h http.Header) (time.Duration, bool) {
	seconds, err := strconv.ParseInt(h.Get("X-RateLimit-Reset"), 10, 64)
	return time.Unix(seconds, 0).Sub(serverTime(h)), err == nil
}

// serverTime returns when an answer was sent by the server's clock, which may differ from ours.
func serverTime(h http.Header) time.Time {
	if at, err := http.ParseTime(h.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}
