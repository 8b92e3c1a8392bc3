package fakehub

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	primaryMessage   = "API rate limit exceeded for this account."
	secondaryMessage = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
)

type budgets struct {
	mu     sync.Mutex
	limit  int
	window time.Duration
	spent  map[budgetKey]budget

	contentLimit  int
	contentWindow time.Duration
	created       map[budgetKey]budget
}

type budgetKey struct {
	installation *installation
	login        string
	resource     string
}

type budget struct {
	used  int
	reset time.Time
}

// SetRateLimit gives each installation and person a fresh primary budget, with another for GraphQL. It starts at
// 5,000 requests an hour. An answer of 304 is free.
func (h *Hub) SetRateLimit(requests int, window time.Duration) {
	h.budgets.mu.Lock()
	defer h.budgets.mu.Unlock()
	h.budgets.limit, h.budgets.window, h.budgets.spent = requests, window, map[budgetKey]budget{}
}

// charge takes n requests from the caller's budget if it has them, and sets the rate-limit headers.
func (c *call) charge(n int) bool {
	if c.grant == nil {
		return true
	}
	all := &c.hub.budgets
	all.mu.Lock()
	defer all.mu.Unlock()
	key := budgetKey{c.grant.installation, c.grant.login, resourceOf(c.req)}
	b := all.spent[key]
	if !time.Now().Before(b.reset) {
		b = budget{reset: resetAfter(all.window)}
	}
	allowed := b.used+n <= all.limit
	if allowed {
		b.used = max(0, b.used+n)
	}
	all.spent[key] = b
	b.describe(c.header, all.limit, key.resource)
	return allowed
}

// SetContentLimit gives each installation and person a fresh budget of requests that create content: any POST but a
// GraphQL query or one for git's objects and refs. It starts at 500 an hour.
func (h *Hub) SetContentLimit(requests int, window time.Duration) {
	h.budgets.mu.Lock()
	defer h.budgets.mu.Unlock()
	h.budgets.contentLimit, h.budgets.contentWindow, h.budgets.created = requests, window, map[budgetKey]budget{}
}

// chargeContent takes a request that creates content from the caller's budget for those, or says when to try again.
func (c *call) chargeContent() bool {
	entry := entryOf(c.req)
	if entry.Method != http.MethodPost || strings.Contains(entry.Route, "/git/") || entry.Path == "/graphql" && !strings.Contains(entry.Body, `"mutation`) {
		return true
	}
	all := &c.hub.budgets
	all.mu.Lock()
	defer all.mu.Unlock()
	key := budgetKey{installation: c.grant.installation, login: c.grant.login}
	b := all.created[key]
	if !time.Now().Before(b.reset) {
		b = budget{reset: resetAfter(all.contentWindow)}
	}
	if b.used >= all.contentLimit {
		c.header.Set("Retry-After", strconv.Itoa(int(time.Until(b.reset)/time.Second)+1))
		return false
	}
	b.used++
	all.created[key] = b
	return true
}

func resourceOf(r *http.Request) string {
	if entryOf(r).Path == "/graphql" {
		return "graphql"
	}
	return "core"
}

// resetAfter rounds up, because the header holds whole seconds.
func resetAfter(d time.Duration) time.Time {
	return time.Now().Add(d + time.Second - 1).Truncate(time.Second)
}

func (b budget) describe(header http.Header, limit int, resource string) {
	header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(limit-b.used))
	header.Set("X-RateLimit-Used", strconv.Itoa(b.used))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(b.reset.Unix(), 10))
	header.Set("X-RateLimit-Resource", resource)
}
