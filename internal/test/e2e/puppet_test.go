package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// session is one run of the agent.
type session struct {
	Role, Story, Prompt, Dir string
	Attempt, PID             int
	Env                      []string
	// Nth counts the sessions with this role and story, from 1.
	Nth   int
	Began time.Time
}

func (s session) is(role, story string) bool { return s.Role == role && s.Story == story }

// puppet tells the agent what to do, and remembers its sessions.
type puppet struct {
	url string

	mu     sync.Mutex
	script func(session) string
	seen   []session
}

func newPuppet(t testing.TB) *puppet {
	p := &puppet{script: func(session) string { return "" }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var s session
		if err := json.NewDecoder(r.Body).Decode(&s); err != nil {
			return // the agent was killed
		}
		p.mu.Lock()
		s.Nth, s.Began = 1+len(filter(p.seen, s.Role, s.Story)), time.Now()
		p.seen = append(p.seen, s)
		script := p.script
		p.mu.Unlock()
		_, _ = io.WriteString(w, cmp.Or(script(s), honest(s)))
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// agent sets the function that returns each session's shell script, which runs with -e; "" means honest work.
// The session waits for it, so it is also where a test acts in the middle of one.
func (p *puppet) agent(script func(session) string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script = script
}

// sessions returns the sessions so far with that role and story; "" matches any.
func (p *puppet) sessions(role, story string) []session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return filter(p.seen, role, story)
}

func filter(all []session, role, story string) []session {
	return slices.DeleteFunc(slices.Clone(all), func(s session) bool {
		return role != "" && s.Role != role || story != "" && s.Story != story
	})
}

// honest is an implementer who writes a function with its test, and a reviewer who cites it.
func honest(s session) string {
	if s.Role == "review" {
		return approve("src/" + s.Story + ".sh:1")
	}
	return implement(s.Story)
}

func implement(story string) string {
	return fmt.Sprintf("echo 'echo %[1]s' > src/%[1]s.sh\necho '[ \"$(sh src/%[1]s.sh)\" = %[1]s ]' > tests/%[1]s_test.sh\n", story)
}

// say prints a final message.
func say(message string) string { return "cat <<'MESSAGE'\n" + message + "\nMESSAGE\n" }

func approve(evidence string) string {
	return say(fmt.Sprintf(`{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": %q}], "findings": []}`, evidence))
}

func reject(story, finding string) string {
	return say(fmt.Sprintf(`{"verdict": "fail", "criteria": [{"index": 1, "met": true, "evidence": "src/%[1]s.sh:1"}],
		"findings": [{"severity": "blocker", "file": "src/%[1]s.sh", "line": 1, "title": %[2]q, "detail": "It matters."}]}`, story, finding))
}
