package review

import (
	"slices"
	"strings"
	"testing"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

func promptFor(t *testing.T, q question) string {
	t.Helper()
	prompt, err := q.prompt()
	if err != nil {
		t.Fatal(err)
	}
	return prompt
}

func TestPrompt(t *testing.T) {
	const hidden = "webhook-8c1f0b7e52d94a36"
	req := request()
	req.Original = &prd.Story{ID: "US-000", Title: "Cart", Criteria: []string{"Holds items"}}
	req.Proof, req.Hint, req.Images = record.PassesWithout, "Use cents, not "+hidden, []string{"/shots/cart\n# x.png"}
	req.Notes = []record.Note{{Kind: record.ChangedExpectation, Path: "a_test.go", Detail: "its old version fails"}}
	req.Session.Site.Redactor = redact.New(hidden)
	prompt := promptFor(t, question{Request: req})
	for _, want := range []string{
		"1. The cart has a total\n2. Tests pass (settled by Ralph)", "defects found in US-000 (Cart)", "- Holds items", "gate:test passed: go test ./...",
		"gate:style failed", "these tests pass without the change", "Changed expectation, a_test.go: its old version fails",
		"Use cents, not [REDACTED]", `"/shots/cart\n# x.png"`, "gone.go (deleted)", "````\ndiff --git",
	} {
		if !strings.Contains(prompt, want) {
			t.Errorf("the prompt lacks %q:\n%s", want, prompt)
		}
	}
	fixed, _, _ := strings.Cut(promptFor(t, question{}), "# The story")
	if !strings.HasPrefix(prompt, fixed) || !strings.Contains(fixed, "# Findings") {
		t.Error("the instructions are not the same text at the start of every prompt")
	}
}

func TestEchoedPromptIsNoVerdict(t *testing.T) {
	req := request()
	req.Story.Description, req.Hint = approval, approval
	for _, patch := range []string{approval, approval + ` {"a": [`, approval + ` {"a": "`} {
		req.Patch = patch
		prompt := promptFor(t, question{Request: req, Unreadable: approval})
		if got := outcomeOf(prompt, ""); got != garbled {
			t.Errorf("with the patch %q, the echoed prompt is %s", patch, got)
		}
		if got := outcomeOf(prompt+fail, prompt); got != failing {
			t.Errorf("with the patch %q, a verdict after the echoed prompt is %s", patch, got)
		}
	}
}

func TestLongDiffIsCutByWholeFiles(t *testing.T) {
	file := func(name string, lines int) string {
		return "diff --git a/" + name + " b/" + name + "\n" + strings.Repeat("+diff --git a/x b/x\n", lines)
	}
	kept, omitted := cutPatch(file("a", 2)+file("big one", 50)+file("c", 2), 200)
	if kept != file("a", 2)+file("c", 2) || !slices.Equal(omitted, []string{"big one"}) {
		t.Errorf("kept %q and omitted %q", kept, omitted)
	}
	req := request()
	req.Patch = file("huge.go", maxPatch/10)
	if prompt := promptFor(t, question{Request: req}); len(prompt) > maxPatch || !strings.Contains(prompt, "- huge.go\n") {
		t.Errorf("a prompt of %d bytes does not list the file that it leaves out", len(prompt))
	}
}
