package review

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

// scripted is a reviewer's command. Its nth call saves its prompt and runs the nth script.
const scripted = `n=$(($(cat calls 2>/dev/null) + 1)); echo $n > calls; cat > prompt$n; test "$RALPH_ROLE" = review && . ./script$n`

func says(message string) string { return "printf '%s\\n' " + proc.Quote(message) }

// bench runs real reviewer processes in a scratch checkout.
type bench struct {
	t        *testing.T
	req      Request
	host     agent.Host
	restores int
}

func newBench(t *testing.T, scripts ...string) *bench {
	b := &bench{t: t, req: request()}
	dir, redactor := t.TempDir(), redact.New()
	env := testenv.Clean(t)
	env[0] = "PATH=" + dir + ":" + os.Getenv("PATH")
	b.host = agent.Host{Environ: env, Redactor: redactor}
	b.req.Session = agent.Session{Timeout: time.Minute, Site: proc.Site{Dir: dir, Temp: t.TempDir(), Env: env, Redactor: redactor}}
	for i, script := range scripts {
		b.write(fmt.Sprint("script", i+1), script)
	}
	return b
}

func (b *bench) write(name, script string) {
	if err := os.WriteFile(filepath.Join(b.req.Session.Site.Dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(b.req.Session.Site.Dir, name))
	return string(data)
}

func (b *bench) panel(commands ...string) *Panel {
	var reviewers []config.Agent
	for _, command := range commands {
		reviewers = append(reviewers, config.Agent{Command: command})
	}
	p, err := New(b.host, reviewers)
	if err != nil {
		b.t.Fatal(err)
	}
	return p
}

// judge also checks that every session was counted, and followed by a restore.
func (b *bench) judge(sessions int, commands ...string) (Verdict, error) {
	b.t.Helper()
	v, err := b.panel(commands...).Judge(b.t.Context(), b.req, func() error { b.restores++; return nil })
	if v.Spend.Sessions != sessions || b.restores != sessions {
		b.t.Errorf("%d sessions and %d restores, want %d of each (%v)", v.Spend.Sessions, b.restores, sessions, err)
	}
	return v, err
}

func TestPass(t *testing.T) {
	b := newBench(t, says(`{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": "src/total.go:2"}, {"index": 2, "met": false},
		{"index": 3, "met": null}, {"index": 4, "met": true, "evidence": "nope.go:1"}],
		"findings": [{"severity": "minor", "file": "./old.go", "line": 1, "title": "Odd\nname"}]}`))
	b.req.Story.Criteria = append(b.req.Story.Criteria, "Looks right", "Rounds", "Is fast")
	v, err := b.judge(1, scripted)
	want := []record.Criterion{
		{Text: "The cart has a total", Standing: record.Verified, Path: "src/total.go", Line: 2},
		{Text: "Tests pass", Standing: record.Verified, Gate: "test", Process: true},
		{Text: "Looks right", Standing: record.Manual},
		{Text: "Rounds", Standing: record.Unverified, Note: "The reviewer's evidence does not resolve: nope.go:1"},
		{Text: "Is fast", Standing: record.Unverified, Note: "The reviewer left it out."},
	}
	if err != nil || !v.Review.Passed || !v.Anchored || !v.JudgesCriteria || !slices.Equal(v.Review.Criteria, want) {
		t.Errorf("got %+v, %v\nwant an anchored pass with %+v", v, err, want)
	}
	if want := []record.Finding{{Severity: record.Minor, File: "old.go", Line: 1, Title: "Odd name"}}; !slices.Equal(v.Review.Findings, want) {
		t.Errorf("findings = %+v, want %+v", v.Review.Findings, want)
	}
}

func TestThreeTries(t *testing.T) {
	crash := says(approval) + "; exit 1"
	b := newBench(t, crash, says("Fine."), says(approval))
	if v, err := b.judge(3, scripted); err != nil || !v.Review.Passed || !strings.Contains(b.read("prompt3"), "holds no JSON object") {
		t.Errorf("got %+v, %v; want a pass after being told what was wrong", v, err)
	}
	v, err := newBench(t, says(`{"verdict": "fail"}`), "cat prompt2", crash, says(approval)).judge(3, scripted)
	if _, ok := errors.AsType[*UnreadableError](err); !ok || v.Review.Passed {
		t.Errorf("got %+v, %v; want an unreadable review", v, err)
	}
}

func TestAnchoring(t *testing.T) {
	citing := func(evidence string) string { return says(strings.Replace(approval, "src/total.go:2", evidence, 1)) }
	for name, c := range map[string]struct {
		scripts          []string
		prepare          func(*Request)
		passed, anchored bool
	}{
		"second answer anchors":    {scripts: []string{citing("gate:test"), says(approval)}, passed: true, anchored: true},
		"still points elsewhere":   {scripts: []string{citing("old.go:1"), citing("src/total_test.go:1")}, passed: true},
		"second answer fails":      {scripts: []string{citing("old.go:1"), says(fail)}},
		"second answer unreadable": {scripts: []string{citing("old.go:1"), says("No.")}, passed: true},
		"failed at once":           {scripts: []string{says(fail)}},
		"proven":                   {scripts: []string{citing("old.go:1")}, prepare: func(r *Request) { r.Proof = record.Proven }, passed: true},
		"only tests changed":       {scripts: []string{citing("src/total_test.go:1")}, prepare: func(r *Request) { r.Changes = r.Changes[1:2] }, passed: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.scripts...)
			if c.prepare != nil {
				c.prepare(&b.req)
			}
			v, err := b.judge(len(c.scripts), scripted)
			if err != nil || v.Review.Passed != c.passed || v.Anchored != c.anchored || c.passed && v.Review.Criteria[0].Standing != record.Verified {
				t.Errorf("got %+v, %v", v, err)
			}
			if len(c.scripts) == 2 && !strings.Contains(b.read("prompt2"), "Evidence must point into the change") {
				t.Error("the second prompt does not say what is wanted")
			}
		})
	}
}

func TestEveryReviewerMustPass(t *testing.T) {
	second := `{"verdict": "pass", ` + unmet + `, "findings": [{"severity": "major", "title": "Tests pass"},
		{"severity": "blocker", "file": "a.go", "line": 3, "title": "Overflows", "detail": "Use\nint64."}, {"severity": "minor", "title": "Name"}]}`
	v, err := newBench(t, says(approval), says(second), says(approval)).judge(3, scripted, scripted, scripted)
	want := []string{"The cart has a total", "Overflows (a.go:3): Use int64.", "Resolve this finding: Tests pass"}
	if err != nil || v.Review.Passed || !slices.Equal(Defects(v.Review), want) {
		t.Errorf("got %q, %v; want a failure with %q", Defects(v.Review), err, want)
	}
}

func TestFindingsAreCapped(t *testing.T) {
	var findings []string
	for i := range 3 * maxFindings {
		findings = append(findings, fmt.Sprintf(`{"severity": "minor", "title": "%d"}`, i))
	}
	long := strings.Repeat("é", 5000)
	findings = append(findings, `{"severity": "major", "title": "`+long+`", "detail": "`+long+`"}`)
	v, err := newBench(t, says(`{"verdict": "pass", "findings": [`+strings.Join(findings, ",")+`]}`)).judge(1, scripted)
	if err != nil || v.Review.Passed || len(v.Review.Findings) != maxFindings {
		t.Fatalf("got %+v, %v", v, err)
	}
	if f := v.Review.Findings[0]; len(f.Title) > maxTitle || len(f.Detail) > maxDetail || !strings.HasSuffix(f.Title, "é…") {
		t.Errorf("the finding was not cut cleanly: %+v", f)
	}
}

// costly stands in for an agent that reports what it spends, and then meets a usage limit.
type costly struct {
	agent.Agent
	sessions []agent.Session
}

func (c *costly) Run(_ context.Context, s agent.Session) (agent.Result, error) {
	result := agent.Result{Spend: record.Spend{USD: 2, Sessions: 1}}
	if c.sessions = append(c.sessions, s); len(c.sessions) == tries {
		return result, &agent.LimitError{Message: "limit"}
	}
	return result, nil
}

func TestBudgetScreenshotsAndLimits(t *testing.T) {
	a, req := &costly{}, request()
	req.Session.BudgetUSD, req.Images = 5, []string{"/shots/a.png", "/shots/b.png"}
	v, err := (&Panel{[]reviewer{model{a}}}).Judge(t.Context(), req, func() error { return nil })
	if _, ok := errors.AsType[*agent.LimitError](err); !ok || v.Spend.USD != 6 {
		t.Fatalf("got %+v, %v; want the limit, and all that was spent", v, err)
	}
	for i, left := range []float64{5, 3, 1} {
		if s := a.sessions[i]; s.BudgetUSD != left || !slices.Equal(s.ReadDirs, []string{"/shots"}) {
			t.Errorf("session %d has $%v and may read %q", i+1, s.BudgetUSD, s.ReadDirs)
		}
	}
}

// fixed stands in for an agent whose sessions all end in the same way.
type fixed struct {
	agent.Agent
	result   agent.Result
	err      error
	sessions int
}

func (f *fixed) Run(_ context.Context, s agent.Session) (agent.Result, error) {
	f.sessions++
	s.Spent(f.result.Spend.USD)
	return f.result, f.err
}

func TestNoFurtherSessionStarts(t *testing.T) {
	unstarted := &agent.StartError{Message: "unknown flag"}
	for name, c := range map[string]struct {
		fixed
		want error
	}{
		"a retry":             {fixed{result: agent.Result{Spend: record.Spend{USD: 2}}}, agent.ErrOutOfBudget},
		"the second reviewer": {fixed{result: agent.Result{Message: approval, Spend: record.Spend{USD: 2}}}, agent.ErrOutOfBudget},
		"a stopped session":   {fixed{result: agent.Result{Failure: "stopped", OutOfBudget: true, Spend: record.Spend{USD: 1}}}, agent.ErrOutOfBudget},
		"a reviewer's flags":  {fixed{err: unstarted}, unstarted},
	} {
		req, spent := request(), 0.0
		req.Session.BudgetUSD, req.Session.Spent = 2, func(usd float64) { spent += usd }
		v, err := (&Panel{[]reviewer{model{&c.fixed}, model{&c.fixed}}}).Judge(t.Context(), req, func() error { return nil })
		if !errors.Is(err, c.want) || c.sessions != 1 || v.Review.Passed || spent != v.Spend.USD {
			t.Errorf("%s: got %+v, %v after %d sessions", name, v, err, c.sessions)
		}
	}
}

func TestFailedRestoreIsNoPass(t *testing.T) {
	broken := errors.New("disk is full")
	for _, reviewers := range [][]string{{scripted}, {scripted, scripted}} {
		b := newBench(t, says(approval), says(approval))
		v, err := b.panel(reviewers...).Judge(t.Context(), b.req, func() error { return broken })
		if !errors.Is(err, broken) || v.Review.Passed || v.Spend.Sessions != 1 {
			t.Errorf("got %+v, %v", v, err)
		}
		// What was paid for is kept, but only if every reviewer has spoken.
		if late, ok := errors.AsType[*RestoreError](err); ok != (len(reviewers) == 1) || ok && !late.Verdict.Review.Passed {
			t.Errorf("with %d reviewers the error is %#v", len(reviewers), err)
		}
	}
}
