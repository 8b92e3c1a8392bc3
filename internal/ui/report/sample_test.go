package report_test

import (
	"fmt"
	"strings"
	"testing"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

const head = "abcdef0123456789abcdef0123456789abcdef01"

var links = report.Links{Repo: "https://github.com/acme/shop", Record: "0123456", RecordRef: "refs/ralph/1"}

func plain() string { return "words" }

// sample returns a run of n sets of stories: one that passed after a BUG story, one blocked and one unconfirmed.
// Every text that is not Ralph's comes from word.
func sample(n int, word func() string) *record.Record {
	r := &record.Record{State: record.State{
		Request: &record.Request{Issue: 1, PullRequest: 2, Title: word()}, Branch: record.Branch{Head: head},
		Spend: record.Spend{USD: 1.5, Sessions: 4}, Seconds: 200, Warnings: []string{word()},
		RefusedHosts: record.RefusedHosts{{Host: word()}, {Host: word(), Private: true}},
	}}
	gates := []record.Gate{{Name: word(), Cmd: word(), Blocking: true, Passed: true, Flaky: true}}
	add := func(id string, status prd.Status, state record.Story) {
		r.PRD.Stories = append(r.PRD.Stories, prd.Story{ID: id, Title: word(), Status: status, Criteria: []string{word()}})
		state.Attempts = 1
		*r.Edit(id) = state
	}
	for i := range n {
		id, unmet := fmt.Sprintf("US-%d%s.", i, word()), "unmet "+word()
		add(id, prd.Done, record.Story{Result: &record.Result{
			Commit: "1111111" + head[7:], Gates: gates, Proof: record.Untested, Artifacts: []string{"artifacts/" + word()},
			Notes: []record.Note{
				{Kind: record.NewDependency, Path: word(), Detail: word()},
				{Kind: record.ChangedExpectation, Path: word(), Tests: []record.Test{{Name: word(), Message: word()}, {Name: word()}}},
			},
			Unrun: []record.Hunk{{Path: word(), Line: 7}}, Unmeasured: []string{word()},
			Review: &record.Review{
				Criteria: []record.Criterion{
					{Text: word(), Standing: record.Verified, Path: word(), Line: 3, Test: word(), Tested: true},
					{Text: "gated " + word(), Standing: record.Verified, Gate: word(), Process: true},
					{Text: word(), Standing: record.Manual},
					{Text: word(), Standing: record.Unverified, Note: word()},
					{Text: unmet, Standing: record.Unmet},
				},
				Findings: []record.Finding{
					{Severity: record.Blocker, File: word(), Line: 4, Title: word(), Detail: word()},
					{Severity: record.Minor, File: "src/minor.go", Line: 5, Title: word(), Detail: word()},
				},
			},
		}})
		add(fmt.Sprintf("BUG-%d", i), prd.Done, record.Story{Parent: id, Result: &record.Result{
			Commit: head, Gates: gates, Proof: record.Proven, Tests: []record.Test{{Name: word(), Fails: record.WhenBroken}},
			Review: &record.Review{Passed: true, Criteria: []record.Criterion{{Text: unmet, Standing: record.Verified, Path: "src/fix.go", Line: 9}}},
		}})
		add(fmt.Sprintf("ASK-%d", i), prd.Blocked, record.Story{
			Block: &record.Block{Reason: word(), Question: word(), Output: word(), Allow: []string{word()}, Patch: "patches/" + word()},
		})
		add(fmt.Sprintf("MAYBE-%d", i), prd.Todo, record.Story{Unconfirmed: word(), Result: &record.Result{}})
	}
	r.State.Finish = &record.Finish{Head: head, Gates: gates, Reading: record.Reading{
		Hunks:     []record.Hunk{{Path: word(), Line: 2, EndLine: 6, Reason: word(), Unnoticed: true}},
		LockFiles: 1, Moves: 2, Candidates: 5, Tried: 4, Noticed: 3,
	}}
	r.State.Finish.Notes = []record.Note{{Kind: record.Unfinished, Path: word(), Line: 2, Detail: word()}}
	r.State.Finish.Unrun = []record.Hunk{{Path: word(), Line: 7}}
	r.State.Baseline.Excused = record.Excused{Gates: []string{word()}, Tests: []record.ExcusedTest{{Name: word()}}}
	return r
}

// bodies returns everything that Ralph can post about a run.
func bodies(r *record.Record, word func() string) map[string]string {
	halted := *r
	halted.State.Halt = &record.Halt{Reason: record.HaltInvalidPRD, Message: word(), Output: word(), By: word()}
	proposing, request := *r, *r.State.Request
	request.Proposal = &record.Proposal{PRD: cut(word(), report.MaxProposal)}
	proposing.State.Request, proposing.State.Halt = &request, &record.Halt{Reason: record.HaltProposal, Message: word()}
	// A reply keeps its own paragraphs, lists and code.
	line := func() string { return "a " + strings.Join(strings.Fields(word()), " ") + "." }
	thread := record.Thread{
		Topic: &record.Topic{Posts: []record.Post{{Text: word() + "!", New: true}}, Withheld: []string{word()}},
		Reply: record.Reply{Outcome: record.Unchanged, Text: line() + "\n\n- " + line() + "\n```\n" + line() + "\n```\n" + line()},
	}
	reply, _ := report.ThreadReply(r, links, "", thread)
	blocked, _ := report.ThreadReply(r, links, "ASK-0", thread)
	return map[string]string{
		"reply": reply, "blocked reply": blocked, "waiting": report.ThreadWaits(thread, halted.State.Halt, links),
		"verification":       report.Verification(verification(word), links, report.Limit),
		"not verified":       report.NotVerified(head, word(), word(), links),
		"description":        report.Description(r, links, ""),
		"halted description": report.Description(&halted, links, ""),
		"status":             report.Status(&halted, links, nil),
		"proposal":           report.Status(&proposing, links, nil),
		"brief":              report.Brief(&halted, links),
		"check":              report.Check(&halted, links).Summary,
		"doubts":             report.Doubts([]report.Doubt{{Story: "US-" + word() + "1", Questions: []string{word(), word()}}}),
		"thread":             report.ThreadAnswer(r, links, "ASK-0", 1),
	}
}

func cut(s string, limit int) string { return s[:min(len(s), limit)] }

// wantInOrder checks that text holds the parts, one after another.
func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of place in:\n%s", part, cut(text, 6000))
		}
	}
}

func verification(word func() string) *record.Verification {
	test := func() record.Test { return record.Test{Name: word() + "!", File: word(), Message: word()} }
	return &record.Verification{
		BaseName: word(), Base: head, Head: head, Failure: word(), Output: word(), NoReview: word(),
		Result: record.Result{
			Gates:  []record.Gate{{Name: word(), Cmd: word(), Blocking: true, Failures: []record.Test{test()}}},
			Notes:  []record.Note{{Kind: record.Guarded, Path: "a.go", Detail: word()}},
			Review: &record.Review{Criteria: []record.Criterion{{Text: word(), Standing: record.Unmet, Note: word()}}},
		},
		Acceptance: &record.Acceptance{Problem: word(), Tests: []record.AcceptanceTest{
			{Test: test(), Outcome: record.TestFailed, Dispute: &record.Dispute{Objection: word(), Ruling: word()}},
		}},
	}
}
