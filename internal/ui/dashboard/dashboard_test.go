package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
	"ralph/internal/ui/runview"
)

const bearer = "Authorization: Bearer " + token

// ask makes a request, given as "METHOD PATH [FORM]", and checks its status. The header From sets the peer's address.
func ask(t *testing.T, h http.Handler, status int, request string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	parts := append(strings.Fields(request), "")
	r := httptest.NewRequestWithContext(t.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "From" {
			r.RemoteAddr = value
		}
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if w.Code != status {
		t.Fatalf("%s %v: status %d, want %d: %s", request, headers, w.Code, status, w.Body)
	}
	return w
}

func (s *site) ask(status int, request string, headers ...string) *httptest.ResponseRecorder {
	s.Helper()
	return ask(s.T, s.Dashboard, status, request, headers...)
}

// enter signs in, and returns the session's header and CSRF token.
func (s *site) enter() (cookie, csrf string) {
	cookie, _, _ = strings.Cut("Cookie: "+s.ask(303, "POST /signin token="+token).Header().Get("Set-Cookie"), ";")
	page := s.ask(200, "GET /", cookie).Body.String()
	return cookie, regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(page)[1]
}

func TestClosedWithoutTheToken(t *testing.T) {
	s := newSite(t)
	s.fill()
	cookie, _ := s.enter()
	for _, path := range []string{"/", shopPage, "/api/runs", "/api" + shopPage, "/metrics", "/spend", "/api/spend", shopPage + "/story?id=US-001", "/api" + shopPage + "/story?id=US-001"} {
		for _, header := range []string{"Accept: */*", "Authorization: Bearer wrong", "Authorization: Bearer ", "Cookie: " + cookieName + "=made-up"} {
			if w := s.ask(401, "GET "+path, header); strings.Contains(w.Body.String(), "acme") || w.Header().Get("WWW-Authenticate") == "" {
				t.Errorf("%s with %s: %v %s", path, header, w.Header(), w.Body)
			}
		}
		s.ask(200, "GET "+path, cookie)
		if policy := s.ask(200, "GET "+path, bearer).Header().Get("Content-Security-Policy"); policy != contentPolicy {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
	s.ask(401, "GET /?token="+token)
	s.ask(401, "GET /nowhere")
	s.ask(404, "GET /nowhere", bearer)
	s.ask(404, "GET /runs/1-1", bearer)
	s.ask(200, "GET /static/style.css")
	s.ask(404, "GET /static/frame.html")
}

func TestWorkerServesOnlyMetrics(t *testing.T) {
	h := MetricsOnly(newSite(t).cfg)
	ask(t, h, 401, "GET /metrics")
	ask(t, h, 200, "GET /metrics", bearer)
	ask(t, h, 404, "GET /", bearer)
	ask(t, h, 404, "POST /signin token="+token)
}

func TestSessionsAreSharedAndEnd(t *testing.T) {
	s := newSite(t)
	cookie, csrf := s.enter()
	ask(t, New(s.cfg), 200, "GET /", cookie)
	rotated := s.cfg
	rotated.Token = "another-token"
	ask(t, New(rotated), 401, "GET /", cookie)
	if _, value, _ := strings.Cut(cookie, "="); strings.Contains(s.redis.Dump(), value) {
		t.Error("Redis holds the cookie")
	}
	s.ask(303, "POST /signout csrf="+csrf, cookie)
	s.ask(401, "GET /", cookie)

	cookie, _ = s.enter()
	s.redis.FastForward(sessionLife)
	s.ask(401, "GET /", cookie)
}

func TestSignInCookieAndDestination(t *testing.T) {
	s := newSite(t)
	for next, want := range map[string]string{"runs/4-42": "./runs/4-42", "//elsewhere.example": "./", "https://elsewhere.example/runs/4-42": "./"} {
		header := s.ask(303, "POST /signin token="+token+"&next="+url.QueryEscape(next), "X-Forwarded-Proto: https").Header()
		if header.Get("Location") != want || !strings.HasSuffix(header.Get("Set-Cookie"), "; HttpOnly; Secure; SameSite=Lax") {
			t.Errorf("next=%s gave %v", next, header)
		}
	}
}

func TestWrongTokensAreLimited(t *testing.T) {
	s, now := newSite(t), time.Now()
	s.guard.now = func() time.Time { return now }
	for i := range maxWrong {
		s.ask(401, "POST /signin token=wrong", fmt.Sprintf("From: [2001:db8::%d]:%d", i, 1000+i))
	}
	const same = "From: [2001:db8::ffff]:1"
	s.ask(429, "POST /signin token="+token, same)
	s.ask(303, "POST /signin token="+token)
	s.ask(200, "GET /metrics", bearer, same)
	now = now.Add(wrongGap + time.Second)
	s.ask(303, "POST /signin token="+token, same)

	for range maxWrong {
		s.ask(401, "GET /api/runs", "Authorization: Bearer wrong")
	}
	s.ask(429, "GET /api/runs", bearer)
}

func TestSignInLinkWorksOnceAndBriefly(t *testing.T) {
	s := newSite(t)
	link := s.SignInLink(shopPage)
	ask(t, New(s.cfg), 401, "GET "+link)
	header := s.ask(303, "GET "+link).Header()
	cookie, _, _ := strings.Cut("Cookie: "+header.Get("Set-Cookie"), ";")
	if header.Get("Location") != "."+shopPage {
		t.Errorf("the link leads to %s", header.Get("Location"))
	}
	s.ask(200, "GET /", cookie)
	s.ask(401, "GET "+link)
	if set := s.ask(303, "GET /signin").Header().Get("Set-Cookie"); set != "" {
		t.Errorf("no code at all gave %s", set)
	}
	link = s.SignInLink("/")
	s.guard.now = func() time.Time { return time.Now().Add(linkLife) }
	s.ask(401, "GET "+link)
}

func TestOrdersNeedProofOfOrigin(t *testing.T) {
	s := newSite(t)
	s.fill()
	cookie, csrf := s.enter()
	_, othersCSRF := s.enter()
	stop := "POST " + shopPage + "/stop"
	s.ask(401, stop+" csrf="+csrf)
	s.ask(403, stop, cookie)
	s.ask(403, "POST /api"+shopPage+"/stop", cookie)
	s.ask(403, stop+" csrf="+othersCSRF, cookie)
	s.ask(403, stop+" csrf="+csrf, cookie, "Sec-Fetch-Site: same-site")
	s.ask(403, "POST /signin token="+token, "Origin: https://elsewhere.example")
	s.ask(405, "GET "+shopPage+"/stop", cookie)
	s.ask(404, "POST /api/runs/1-1/stop", bearer)
	s.ask(400, "POST "+shopPage+"/retry required=yes&text=+&csrf="+csrf, cookie)
	s.ask(400, "POST /api"+shopPage+"/retry text="+strings.Repeat("x", maxOrderText+1), bearer)
	if orders := s.queued(); len(orders) > 0 {
		t.Fatalf("refused requests queued %v", orders)
	}
	s.ask(303, stop+" csrf="+csrf, cookie)
	s.ask(202, "POST /api"+shopPage+"/retry", bearer)
	orders := s.queued()
	for i, kind := range []trigger.Kind{trigger.OperatorStop, trigger.OperatorRetry} {
		if e := orders[i]; e.Kind != kind || e.Repo != shop.Repo || e.Number != shop.Issue || e.Delivery == orders[1-i].Delivery {
			t.Errorf("order %d is %+v", i, e)
		}
	}
}

func TestAPIPages(t *testing.T) {
	s := newSite(t)
	if body := s.ask(200, "GET /api/runs", bearer).Body.String(); body != `{"runs":[],"total":0,"page":1,"per_page":50}`+"\n" {
		t.Errorf("an empty board gave %s", body)
	}
	s.fill()
	var issues []int
	for next := "runs?per_page=2"; next != ""; {
		var page apiRuns
		w := s.ask(200, "GET /api/"+next, bearer)
		if err := json.Unmarshal(w.Body.Bytes(), &page); err != nil || page.Total != 5 {
			t.Fatalf("%v: %s", err, w.Body)
		}
		for _, run := range page.Runs {
			issues = append(issues, run.Issue)
		}
		next, _, _ = strings.Cut(strings.TrimPrefix(w.Header().Get("Link"), "<"), ">")
	}
	if fmt.Sprint(issues) != "[118 42 112 9 37]" {
		t.Errorf("the pages hold %v", issues)
	}
	var run runview.Detail
	err := json.Unmarshal(s.ask(200, "GET /api"+shopPage, bearer).Body.Bytes(), &run)
	if err != nil || run.Passed != 2 || run.Spend.USD != 3.41 || len(run.Stories) != 4 || len(run.Timeline) != 5 || len(run.Log) == 0 {
		t.Errorf("%v: %+v", err, run)
	}
	for query, want := range map[string]string{"page=0": "page is", "page=99999999999999999999": "page is", "per_page=201": "1 to 200", "state=late": "use running"} {
		if body := s.ask(400, "GET /api/runs?"+query, bearer).Body.String(); !strings.Contains(body, want) {
			t.Errorf("%s gave %s", query, body)
		}
	}
	s.ask(200, "GET /?page=7&state=DONE", bearer)
}

func TestWithoutRedisOnlyMetricsAnswer(t *testing.T) {
	s := newSite(t)
	cookie, _ := s.enter()
	s.redis.SetError("ERR away")
	s.ask(503, "GET /", cookie)
	s.ask(503, "GET /api/runs", bearer)
	s.ask(503, "GET /api"+shopPage, bearer)
	s.ask(200, "GET /metrics", bearer)
}

func TestEachNeedOffersAnOrderThatHelps(t *testing.T) {
	s := newSite(t)
	s.fill()
	render := func(rec *record.Record) string {
		var page strings.Builder
		c := controls{Path: shopPage}
		for _, need := range report.Needs(rec) {
			c.add(need)
		}
		if err := templates.ExecuteTemplate(&page, "needs", c); err != nil {
			t.Fatal(err)
		}
		return page.String()
	}
	red := &record.Record{State: record.State{
		Halt: &record.Halt{Reason: record.HaltChecks, Output: "the job's log"},
		CI:   record.CI{Red: []record.RedCheck{{Name: "unit", Required: true, Cause: record.RedOnBase}}},
	}}
	asking := &record.Record{
		PRD: prd.PRD{Stories: []prd.Story{{ID: "A", Status: prd.Blocked}, {ID: "B", Status: prd.Blocked}}},
		State: record.State{Halt: &record.Halt{Reason: record.HaltBlocked}, Stories: map[string]*record.Story{
			"A": {Block: &record.Block{Question: "Which colour?"}}, "B": {Block: &record.Block{Allow: []string{"test.sh"}}},
		}},
	}
	pages := render(red) + render(asking)
	for _, want := range []string{"<strong>unit</strong>", "s log</pre>", "Mend it on the base", shopPage + "/update", `form="words" name="allow" value="--allow test.sh"`} {
		if !strings.Contains(pages, want) || strings.Contains(pages, "id=unit") {
			t.Fatalf("no %q, or a check is taken for a story, in %s", want, pages)
		}
	}
	s.ask(202, "POST /api"+shopPage+"/update", bearer)
	s.ask(202, "POST /api"+shopPage+"/retry allow=--allow+test.sh&text=Blue", bearer)
	if orders := s.queued(); orders[0].Kind != trigger.OperatorUpdate || orders[1].Text != "--allow test.sh Blue" {
		t.Errorf("the orders are %+v", orders)
	}
}
