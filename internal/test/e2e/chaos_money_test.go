package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/server/spend"
)

// replyUSD is what the fleet's model charges for a reply of 1,000 tokens.
const replyUSD = 0.005

// payments is the fleet's scripted model. It knows what it has served, and which sessions have finished.
type payments struct {
	url string

	mu        sync.Mutex
	servedUSD float64
	// finished has the times at which the sessions of one run, story and role got their last reply.
	finished map[string][]time.Time
	// pending are the scripts of faults that wait for an implementing session.
	pending []string
	// cuts are the times at which a worker was ended or a run stopped; kills counts those that were kill -9.
	cuts  []time.Time
	kills int
}

func newPayments(t testing.TB) *payments {
	p := &payments{finished: map[string][]time.Time{}}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *payments) serve(w http.ResponseWriter, r *http.Request) {
	var request struct{ Messages []struct{ Content string } }
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		return // the worker was killed
	}
	w.Header().Set("Content-Type", "application/json")
	refuse := func(status int, message string) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"type": "error", "error": {"message": %q}}`, message)
	}
	asked, tokens := request.Messages[0].Content, 1000
	switch asked {
	case "limit":
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		refuse(http.StatusTooManyRequests, "No requests are left")
		return
	case "outage":
		refuse(529, "Overloaded")
		return
	case "credit":
		refuse(http.StatusBadRequest, "Your credit balance is too low")
		return
	case "dear":
		tokens *= 10000
	}
	p.mu.Lock()
	p.servedUSD += replyUSD * float64(tokens) / 1000
	if name, last := strings.CutPrefix(asked, "finish "); last {
		p.finished[name] = append(p.finished[name], time.Now())
	}
	p.mu.Unlock()
	fmt.Fprintf(w, `{"type": "message", "model": "claude-haiku-4-5", "usage": {"input_tokens": 0, "output_tokens": %d}}`, tokens)
}

var runName = regexp.MustCompile(`Run \d+`)

// The two halves of an implementing session's script. Each pays for one reply.
const (
	begin  = "puppet ask begin; echo half > src/half.txt; sleep 0.3\n"
	finish = "rm src/half.txt; work; last_reply\n"
)

// script is an honest session, unless a fault is waiting for one.
func (p *payments) script(s session) string {
	functions := fmt.Sprintf("work() {\n%s}\nlast_reply() { puppet ask 'finish %s %s %s'; }\n", honest(s), runName.FindString(s.Prompt), s.Story, s.Role)
	if s.Role == "review" {
		return functions + "work; last_reply"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	script := begin + finish
	if len(p.pending) > 0 {
		script, p.pending = p.pending[0], p.pending[1:]
	}
	return functions + script
}

// inSession returns a fault that gives the next implementing session a script.
func inSession(script string) func(*fleet) {
	return func(f *fleet) {
		f.money.mu.Lock()
		defer f.money.mu.Unlock()
		f.money.pending = append(f.money.pending, script)
	}
}

func (p *payments) waiting() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.pending)
}

func (p *payments) noteCut(killed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cuts = append(p.cuts, time.Now()); killed {
		p.kills++
	}
}

// wantNothingBoughtTwice allows only for a session that was cut off between its last reply and the saving of its work.
func (p *payments) wantNothingBoughtTwice(t testing.TB) (cutOff int) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, times := range p.finished {
		for _, at := range times[:len(times)-1] {
			if cutOff++; !slices.ContainsFunc(p.cuts, func(cut time.Time) bool { return cut.Sub(at).Abs() < 5*time.Second }) {
				t.Errorf("%s finished at %s and was bought again", name, at.Format(time.TimeOnly))
			}
		}
	}
	return cutOff
}

// wantLedger compares the ledger with what the model served. A kill may lose the reply in flight.
func (f *fleet) wantLedger() (ledgerUSD, servedUSD float64) {
	f.t.Helper()
	options, err := redis.ParseURL(f.redisURL)
	if err != nil {
		f.t.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()
	// Reading each disk gives Redis what it has lost, as a worker does once a minute.
	for _, disk := range slices.Concat(f.disks, f.disks) {
		ledger, err := spend.Open(disk+"/ledger", client)
		if err != nil {
			f.t.Fatal(err)
		}
		days, err := ledger.Days(f.t.Context(), 2)
		if err != nil {
			f.t.Fatal(err)
		}
		ledgerUSD = days[0].USD + days[1].USD
	}
	f.money.mu.Lock()
	defer f.money.mu.Unlock()
	if lost := f.money.servedUSD - ledgerUSD; lost < -1e-6 || lost > float64(f.money.kills)*replyUSD+1e-6 {
		f.t.Errorf("the ledger has $%.3f and the model served $%.3f, with %d kills", ledgerUSD, f.money.servedUSD, f.money.kills)
	}
	return ledgerUSD, f.money.servedUSD
}

// needsRetry finds the statuses of the faults after which a person has to say `/ralph retry`.
var needsRetry = regexp.MustCompile(`Which colour|The run was stopped|cannot start|refused the push|would refuse Ralph's pushes|budget\.usd|disk is full`)

// retryIfAsked acts as the person who looks after a blocked run, and reports whether its cause was a fault of the test's.
func (f *fleet) retryIfAsked(r run) bool {
	status := r.status()
	if strings.Contains(status, "Ralph is blocked") || strings.Contains(status, "Ralph has stopped") {
		if !needsRetry.MatchString(status) {
			return false
		}
		// The comment may be deleted before Ralph reads it.
		if key := r.repo.FullName() + strconv.Itoa(r.number); time.Since(f.retried[key]) > 15*time.Second {
			f.retried[key] = time.Now()
			r.repo.Comment("writer", r.number, "/ralph retry")
		}
	}
	return true
}
