package agent

import (
	"context"
	"fmt"
	"sync"

	"ralph/internal/agent/modelproxy"
	"ralph/internal/record"
)

// leastAmount is the smallest amount that is not taken for a rounding error.
const leastAmount = 1e-12

// errReservationUsed is how a request is denied once the session's reservation is gone.
const errReservationUsed = modelproxy.Denial("the session has used its share of Ralph's budget")

// A tally is what one source says that a session used.
type tally struct {
	tokens    tokens
	usd       float64
	estimated bool
}

func (t tally) plus(o tally) tally {
	return tally{t.tokens.Plus(o.tokens), t.usd + o.usd, t.estimated || o.estimated}
}

// A meter counts what one session spends, and holds it to its reservation. It is safe for concurrent use.
//
// It has two sources: the replies that pass through Ralph, and what the agent says in its event stream. They are added
// up only when the agent's own requests do not pass through Ralph.
type meter struct {
	agent  string
	prices Prices
	budget float64
	spent  func(usd float64)

	mu sync.Mutex
	sources
	// reported is the sum of what spent was told, which is never taken back. estimated is set if a part is an estimate.
	reported  float64
	estimated bool
	// inFlight has the most that each request in flight may cost, and ended is closed and replaced when one ends.
	inFlight map[*meteredReply]float64
	ended    chan struct{}
	denied   bool
}

type sources struct {
	replies, stream tally
	// agentUSD is the agent's own figure for its stream; zero when it gives none.
	agentUSD float64
	// answered is set once a provider has accepted a request that passed through Ralph.
	answered bool
	// separate is set when the stream shows an answer that did not pass through Ralph.
	separate bool
}

func (s sources) total() tally {
	own := s.stream
	if s.agentUSD > 0 {
		own.usd, own.estimated = s.agentUSD, false
	}
	switch {
	case s.separate, s.replies.tokens == tokens{}:
		return s.replies.plus(own)
	case s.agentUSD > s.replies.usd:
		// The agent knows of charges that tokens do not show, such as for web searches.
		return tally{tokens: s.replies.tokens, usd: s.agentUSD}
	}
	return s.replies
}

func (h Host) newMeter(agent string, s Session) *meter {
	return &meter{
		agent: agent, prices: h.Prices, budget: s.BudgetUSD, spent: s.Spent,
		inFlight: map[*meteredReply]float64{}, ended: make(chan struct{}),
	}
}

// price takes the dearest known rates for a model that has none, so that the budget still holds.
func (m *meter) price(model string, t tokens, prompt int64) tally {
	if t = t.Beyond(tokens{}); t == (tokens{}) {
		return tally{}
	}
	if checkModel(model) != nil {
		model = ""
	}
	p, known := m.prices.lookup(m.agent, model, prompt)
	if !known {
		p = m.prices.dearest()
	}
	return tally{tokens: t, usd: p.of(t), estimated: !known}
}

// update changes the sources, and reports what that adds to the session's cost.
func (m *meter) update(change func(*sources)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.sources)
	if t := m.total(); t.usd-m.reported > leastAmount {
		more := t.usd - m.reported
		m.estimated = m.estimated || t.estimated
		if m.reported += more; m.spent != nil {
			m.spent(more)
		}
	}
}

// heard notes that the stream shows an answer from a model.
func (m *meter) heard() {
	m.update(func(s *sources) { s.separate = s.separate || !s.answered })
}

// add counts tokens from the stream, with the agent's own figure for them if it gives one.
func (m *meter) add(model string, t tokens, usd float64) {
	more := m.price(model, t, 0)
	m.update(func(s *sources) { s.stream, s.agentUSD = s.stream.plus(more), s.agentUSD+max(usd, 0) })
}

// settle takes the totals at the end of a stream in place of what was added up from it.
func (m *meter) settle(byModel map[string]tokens, usd float64) {
	var sum tally
	for model, t := range byModel {
		sum = sum.plus(m.price(model, t, 0))
	}
	m.update(func(s *sources) {
		if s.agentUSD = max(s.agentUSD, usd); sum.tokens != (tokens{}) {
			s.stream = sum
		}
	})
}

// Admit lets a request go when the reservation would outlast all others in flight, whatever they cost. Only the
// last one that it admits can then go over.
func (m *meter) Admit(ctx context.Context, model string, most tokens) (modelproxy.Reply, error) {
	reply, usd := &meteredReply{meter: m, model: model}, m.price(model, most, most.Prompt()).usd
	for {
		ended, err := m.tryAdmit(reply, usd)
		if ended == nil {
			return reply, err
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryAdmit returns a channel when the request has to wait for another to end.
func (m *meter) tryAdmit(reply *meteredReply, usd float64) (<-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.covers(m.reported) {
		m.denied = true
		return nil, errReservationUsed
	}
	committed := m.reported
	for _, most := range m.inFlight {
		committed += most
	}
	if !m.covers(committed) {
		return m.ended, nil
	}
	m.inFlight[reply] = usd
	return nil, nil
}

// covers reports whether some of the reservation is left after usd.
func (m *meter) covers(usd float64) bool { return m.budget == 0 || usd < m.budget-leastAmount }

// A meteredReply is one request that passes through Ralph.
type meteredReply struct {
	meter   *meter
	model   string
	counted tally
}

func (r *meteredReply) Used(total tokens, estimated bool) {
	now := r.meter.price(r.model, total, total.Prompt())
	more := tally{total.Beyond(r.counted.tokens), now.usd - r.counted.usd, estimated || now.estimated}
	r.counted = now
	r.meter.update(func(s *sources) { s.replies, s.answered = s.replies.plus(more), true })
}

func (r *meteredReply) End() {
	m := r.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.inFlight, r)
	close(m.ended)
	m.ended = make(chan struct{})
}

// A reading is a meter's state at one moment.
type reading struct {
	spend record.Spend
	// answered is set if any source saw a model answer.
	answered bool
	// usedUp is set when the reservation is gone, and denied once a request was turned away for that.
	usedUp, denied bool
	// unguarded is set when nothing keeps the agent from making further requests.
	unguarded bool
}

// read takes a session that showed no usage as unpriced, never as free.
func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.total()
	r := reading{usedUp: !m.covers(m.reported), denied: m.denied, unguarded: m.separate, spend: record.Spend{
		USD: m.reported, Sessions: 1,
		InputTokens: t.tokens.Prompt() - t.tokens.CacheRead, CachedTokens: t.tokens.CacheRead, OutputTokens: t.tokens.Output,
	}}
	counted := t != tally{}
	r.answered = counted || m.answered || m.separate
	if !counted {
		r.spend.Unpriced = 1
	}
	if m.estimated {
		r.spend.Estimated = 1
	}
	return r
}

// outOfBudget marks the result of a session that was ended for its reservation.
func (m *meter) outOfBudget(r Result) Result {
	r.OutOfBudget, r.Failure = true, fmt.Sprintf("the session used the $%.2f that it was given of the budget", max(m.budget, 0))
	return r
}
