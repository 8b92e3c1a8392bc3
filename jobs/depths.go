package jobs

import (
	"context"
	"fmt"
	"slices"

	"github.com/hibiken/asynq"
)

// Depths counts the work of all workers.
type Depths struct {
	// Events wait for a slot or a retry, or are being handled.
	Events int
	// Ready runs wait for a slot, Scheduled ones for their time, and Running ones are being driven.
	Ready, Scheduled, Running int
}

// Depths returns the present counts.
func (q *Queue) Depths(ctx context.Context) (Depths, error) {
	d, err := q.depths(ctx)
	if err != nil {
		return Depths{}, fmt.Errorf("counting queued work: %w", err)
	}
	return d, nil
}

func (q *Queue) depths(ctx context.Context) (Depths, error) {
	events, err := query(ctx, q, EventQueue, func(i *asynq.Inspector) (*asynq.QueueInfo, error) { return i.GetQueueInfo(EventQueue) })
	if err != nil {
		return Depths{}, err
	}
	v1, err := q.readV1(ctx)
	if err != nil {
		return Depths{}, err
	}
	pipe := q.rdb.TxPipeline()
	waiting, running := pipe.HLen(ctx, payloadsKey), pipe.HKeys(ctx, runningKey)
	_, err = pipe.Exec(ctx)
	ready := int(waiting.Val())
	if err == nil && ready > 0 && len(running.Val()) > 0 {
		// A run that is woken while it is being driven does not wait for a slot.
		var woken []any
		woken, err = q.rdb.HMGet(ctx, payloadsKey, running.Val()...).Result()
		ready = max(0, ready-len(slices.DeleteFunc(woken, func(payload any) bool { return payload == nil })))
	}
	return Depths{
		Events: events.Pending + events.Active + events.Retry,
		Ready:  ready + len(v1.ready),
		// Only the wakes of parked runs are scheduled among the events.
		Scheduled: events.Scheduled + len(v1.parked),
		Running:   len(running.Val()) + len(v1.leased),
	}, err
}
