package loop

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
)

const (
	// leastReservationUSD is the least that a session starts with while other sessions hold the rest.
	leastReservationUSD = 1
	// nothingUSD is too little to buy one reply.
	nothingUSD = 0.001
	// maxRefills bounds how often a story's sessions may use up a reservation. Each is twice the last, so few do.
	maxRefills = 20
)

// errReservationUsed means that a session ended for want of money, and that the step may be taken again with more.
var errReservationUsed = errors.New("the session used up its reservation")

// DailyBudget is a limit on spending that several runs share.
type DailyBudget interface {
	// Reserve sets aside up to mostUSD. While others hold what is left, it waits for leastUSD. It returns a halt once
	// the day's budget is spent.
	Reserve(ctx context.Context, leastUSD, mostUSD float64) (DailyReservation, *record.Halt, error)
}

// DailyReservation is money of the day's that no other session can get. It is safe for concurrent use.
type DailyReservation interface {
	USD() float64
	// Spend writes down an amount as it is spent, also past the reservation.
	Spend(ctx context.Context, step event.Step, usd float64)
	Release(ctx context.Context)
}

// SpendLog keeps a run's total spend while sessions go on, since the record only learns of it when they end.
type SpendLog interface {
	// Total returns the largest total that has been written, or zero.
	Total(ctx context.Context) float64
	Write(ctx context.Context, totalUSD float64)
}

// budget shares what a run may spend among its sessions. It is safe for concurrent use.
type budget struct {
	*Options
	recorder *recorder

	mu sync.Mutex
	// lanes is how many stories are being worked on.
	lanes int
	held  map[*reservation]bool
	// released is closed, and replaced, whenever a reservation is given back.
	released chan struct{}
	// totalUSD is all that the run has ever spent, with the sessions in flight.
	totalUSD float64
}

// reservation is the money that one step may spend.
type reservation struct {
	budget *budget
	usd    float64
	// day is nil where there is no daily budget.
	day DailyReservation
	// spentUSD is guarded by the budget's mutex.
	spentUSD float64
}

// newBudget counts what a killed worker spent and never recorded.
func newBudget(ctx context.Context, opts *Options, recorder *recorder) (*budget, error) {
	b := &budget{Options: opts, recorder: recorder, held: map[*reservation]bool{}, released: make(chan struct{})}
	rec, _, err := recorder.load(ctx)
	if err != nil {
		return nil, err
	}
	if opts.SpendLog != nil {
		if total := opts.SpendLog.Total(ctx); rec.CatchUpSpend(total) {
			recorder.hold(func(rec *record.Record) { rec.CatchUpSpend(total) })
		}
	}
	b.totalUSD = rec.State.Spend.USD
	return b, nil
}

// plannedStories counts the stories that the limits grow with. Those that Ralph added do not raise them.
func plannedStories(rec *record.Record) (n int) {
	for _, s := range rec.PRD.Stories {
		if rec.Story(s.ID).Origin == "" {
			n++
		}
	}
	return n
}

// budgetUSD returns what a run may spend between retries.
func (o *Options) budgetUSD(rec *record.Record) float64 {
	return o.Config.Limits.Budget(plannedStories(rec))
}

// spent returns the pause of a run whose budget is spent, or nil.
func (o *Options) spent(rec *record.Record) error {
	if used, limit := rec.State.Allowance.USD, o.budgetUSD(rec); used > limit-nothingUSD {
		return paused(record.HaltBudget, fmt.Sprintf("The run has spent $%.2f of its $%.2f budget (`budget.usd`).", used, limit), "")
	}
	return nil
}

// spentError is spent for the latest record.
func (b *budget) spentError(ctx context.Context) error {
	rec, _, err := b.recorder.load(ctx)
	if err != nil {
		return err
	}
	return b.spent(rec)
}

func (b *budget) setLanes(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lanes = n
}

// reserve sets aside a lane's share of what is left, of the run's budget and of the day's. It waits while other sessions
// hold too much of either, unless stop is closed.
func (b *budget) reserve(ctx context.Context, stop <-chan struct{}, leastUSD float64) (*reservation, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-stop:
			cancel(trigger.ErrDraining)
		case <-ctx.Done():
		}
	}()
	leastUSD = max(leastUSD, leastReservationUSD)
	for {
		r, released, err := b.take(ctx, leastUSD)
		if err != nil {
			return nil, err
		}
		if r != nil {
			return r, r.reserveDay(ctx, leastUSD)
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// take returns a reservation, or else a channel that is closed when it is worth asking again.
func (b *budget) take(ctx context.Context, leastUSD float64) (*reservation, <-chan struct{}, error) {
	// If a session ends while the record is read, its cost may be in neither, so the caller has to ask again.
	b.mu.Lock()
	released := b.released
	b.mu.Unlock()
	rec, _, err := b.recorder.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := b.spent(rec); err != nil {
		return nil, nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	free := b.budgetUSD(rec) - rec.State.Allowance.USD - b.heldUSD()
	if released != b.released || free < leastUSD && len(b.held) > 0 {
		return nil, released, nil
	}
	r := &reservation{budget: b, usd: min(free, max(leastUSD, free/float64(max(1, b.lanes-len(b.held)))))}
	b.held[r] = true
	return r, nil, nil
}

func (b *budget) heldUSD() (usd float64) {
	for r := range b.held {
		usd += max(r.usd, r.spentUSD)
	}
	return usd
}

// reserveDay lowers the reservation to what the day's budget can give. After an error it has been released.
func (r *reservation) reserveDay(ctx context.Context, leastUSD float64) error {
	if r.budget.DailyBudget == nil {
		return nil
	}
	day, halt, err := r.budget.DailyBudget.Reserve(ctx, min(leastUSD, r.usd), r.usd)
	if halt != nil {
		err = &pause{*halt}
	}
	if err != nil {
		r.release(ctx)
		return err
	}
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.day, r.usd = day, day.USD()
	return nil
}

// spend writes down an amount at once, where it outlives this process.
func (r *reservation) spend(ctx context.Context, step event.Step, usd float64) {
	b := r.budget
	b.mu.Lock()
	r.spentUSD, b.totalUSD = r.spentUSD+usd, b.totalUSD+usd
	total := b.totalUSD
	b.mu.Unlock()
	if r.day != nil {
		r.day.Spend(ctx, step, usd)
	}
	if b.SpendLog != nil {
		b.SpendLog.Write(context.WithoutCancel(ctx), total)
	}
}

// release gives back what was not spent. The recorder must already have what was.
func (r *reservation) release(ctx context.Context) {
	if r.day != nil {
		r.day.Release(ctx)
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.held, r)
	close(b.released)
	b.released = make(chan struct{})
}
