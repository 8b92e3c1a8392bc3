package dashboard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"
)

const (
	cookieName  = "ralph_session"
	sessionKey  = "ralph:web:v1:session:"
	sessionLife = 12 * time.Hour
	linkLife    = 2 * time.Minute
	maxLinks    = 16
	// An address may be wrong maxWrong times, and then once in every wrongGap.
	maxWrong   = 10
	wrongGap   = time.Minute
	maxClients = 10000
)

var (
	errSignedOut  = refusal{http.StatusUnauthorized, "Send RALPH_ADMIN_TOKEN as a bearer token, or sign in."}
	errWrongToken = refusal{http.StatusUnauthorized, "That is not the admin token."}
	errTooMany    = refusal{http.StatusTooManyRequests, "Too many wrong tokens came from this address. Try again in a minute."}
	errForged     = refusal{http.StatusForbidden, "The form is out of date. Go back, reload the page and try again."}
)

// visitor is someone who has been admitted. Both fields are empty for the holder of a bearer token.
type visitor struct{ session, csrf string }

// client is whose wrong tokens are counted together. The form and the header are counted apart, so that a program
// with an old token does not lock out the people at its address.
type client struct {
	network netip.Prefix
	bearer  bool
}

// guard decides who is let in. Sessions are in Redis, where every process finds them, under names that depend on the
// token: changing it ends them all, and reading Redis reveals none.
type guard struct {
	token string
	redis redis.UniversalClient
	now   func() time.Time

	mu    sync.Mutex
	wrong *simplelru.LRU[client, *rate.Limiter]
	// links maps each unused sign-in code to when it expires.
	links *simplelru.LRU[string, time.Time]
}

func newGuard(token string, rdb redis.UniversalClient) *guard {
	g := &guard{token: token, redis: rdb, now: time.Now}
	// Only a size below one is an error.
	g.wrong, _ = simplelru.NewLRU[client, *rate.Limiter](maxClients, nil)
	g.links, _ = simplelru.NewLRU[string, time.Time](maxLinks, nil)
	return g
}

func (g *guard) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	mac.Write([]byte(purpose + ":" + text))
	return hex.EncodeToString(mac.Sum(nil))
}

// admit returns who is asking. A change that rests on the cookie must also carry the session's CSRF token.
func (g *guard) admit(r *http.Request) (visitor, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return visitor{}, g.check(client{networkOf(r), true}, token)
	}
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return visitor{}, errSignedOut
	}
	v := visitor{session: sessionKey + g.sign("session", cookie.Value), csrf: g.sign("csrf", cookie.Value)}
	switch n, err := g.redis.Exists(r.Context(), v.session).Result(); {
	case err != nil:
		return visitor{}, fmt.Errorf("looking up a session: %w", err)
	case n == 0:
		return visitor{}, errSignedOut
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead && !hmac.Equal([]byte(r.PostFormValue("csrf")), []byte(v.csrf)) {
		return v, errForged
	}
	return v, nil
}

// check compares a token with the admin's. It refuses a client that was wrong too often even the right one, or
// guessing could go on.
func (g *guard) check(c client, token string) error {
	if token = strings.TrimSpace(token); token == "" {
		return errSignedOut
	}
	right := hmac.Equal([]byte(g.sign("token", token)), []byte(g.sign("token", g.token)))
	g.mu.Lock()
	defer g.mu.Unlock()
	tries, known := g.wrong.Get(c)
	switch {
	case known && tries.TokensAt(g.now()) < 1:
		return errTooMany
	case right:
		return nil
	case !known:
		tries = rate.NewLimiter(rate.Every(wrongGap), maxWrong)
		g.wrong.Add(c, tries)
	}
	tries.AllowN(g.now(), 1)
	return errWrongToken
}

// networkOf returns the peer's address; of an IPv6 one, the /64 that a single machine commonly has.
// X-Forwarded-For is not read, because a guesser could put a new address in it for every try.
func networkOf(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // peers with no address count as one
	addr := peer.Addr().Unmap()
	network, _ := addr.Prefix(min(addr.BitLen(), 64))
	return network
}

// startSession returns the value of a new session's cookie.
func (g *guard) startSession(ctx context.Context) (string, error) {
	id := rand.Text()
	if err := g.redis.Set(ctx, sessionKey+g.sign("session", id), "", sessionLife).Err(); err != nil {
		return "", fmt.Errorf("starting a session: %w", err)
	}
	return id, nil
}

func (g *guard) endSession(ctx context.Context, v visitor) error {
	if v.session == "" {
		return nil
	}
	if err := g.redis.Del(ctx, v.session).Err(); err != nil {
		return fmt.Errorf("ending a session: %w", err)
	}
	return nil
}

func (g *guard) mintCode() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	code := rand.Text()
	g.links.Add(code, g.now().Add(linkLife))
	return code
}

func (g *guard) redeemCode(code string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	until, _ := g.links.Peek(code)
	return g.links.Remove(code) && g.now().Before(until)
}
