package jobs

import (
	"context"
	"time"
)

const (
	sweepLock = "sweep"
	// sweptKey lives for one interval from the start of a sweep. A flush takes it too, so a sweep follows at once.
	sweptKey     = keyPrefix + "swept"
	sweepTimeout = time.Hour
)

// sweepRegularly sweeps at start, and then whenever no worker has for an interval.
func (w *worker) sweepRegularly(ctx context.Context) {
	for !w.trySweep(ctx, true) {
		if !sleep(ctx, w.q.timing.beat) {
			return
		}
	}
	if w.PollInterval == 0 {
		return
	}
	for sleep(ctx, min(max(w.PollInterval/4, w.q.timing.beat/5), time.Second)) {
		if w.sweepDue(ctx) {
			w.trySweep(ctx, false)
		}
	}
}

func (w *worker) sweepDue(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	n, err := w.q.rdb.Exists(ctx, sweptKey).Result()
	return err == nil && n == 0
}

// trySweep reports whether it swept. It does not while another worker does, or Redis is unavailable.
func (w *worker) trySweep(ctx context.Context, evenIfRecent bool) bool {
	unlock, _ := w.q.tryLock(ctx, sweepLock)
	if unlock == nil {
		return false
	}
	defer unlock()
	if !evenIfRecent && !w.sweepDue(ctx) {
		return false
	}
	if w.q.rdb.Set(ctx, sweptKey, 1, max(w.PollInterval, time.Millisecond)).Err() != nil {
		return false
	}
	bounded, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	if err := recovering(func() error { return w.Handler.Sweep(bounded) }); err != nil && ctx.Err() == nil {
		w.q.log.WithError(err).Warn("the sweep did not finish")
	}
	return true
}
