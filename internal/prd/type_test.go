package prd

import (
	"strings"
	"testing"
)

func TestExpectedTypeFromTitle(t *testing.T) {
	for want, titles := range map[Type][]string{
		Feat: {"Store expiry dates", "feat(docs): serve the manual", "Add a test runner", "Add a docs command", "Testimonials page",
			"Test mode for payments", "Documents can be shared", "Document upload", "Add comments to posts", "Upgrade a plan", "Fixture loader", "",
			"Add coupons and tests", "Rename a list from its menu"},
		Fix: {"fix: rounding", "Fix(parser)!: tabs", "[Bug] Totals are off", "Fixed the crash on empty carts", "parser: fix tabs", "Fix the test runner's exit code"},
		Test: {"test: empty carts", "Add a test for empty carts", "Add missing unit tests", "Test the parser", "Fix flaky test in cart",
			"fix(tests): wait for the port", "net/http: add tests for redirects", "Increase test coverage"},
		Docs: {"docs(api): paging", "Document the flags", "Document --allow", "Update README", "Update README.md", "Fix typo", "Fix a few typos in the guide",
			"Explain retries in the README", "Add API documentation for carts"},
		Refactor: {"refactor: split cart", "style: gofmt", "perf(parse): fewer copies", "Rename total to sum", "Rename `Cart`", "Tidy the parser", "Refactor checkout",
			"Remove unused helpers", "Extract rounding into a helper"},
		Chore: {"chore: release", "ci: cache modules", "build(deps): bump x", "Bump lodash from 4.17.20 to 4.17.21", "Upgrade Go to 1.24", "Update dependencies",
			"Release v1.2.0", "Fix CI"},
	} {
		for _, title := range titles {
			if got := (Story{Title: title}).ExpectedType(); got != want {
				t.Errorf("%q is %s, want %s", title, got, want)
			}
		}
	}
	if got := (Story{Title: "docs: flags", Type: Feat}).ExpectedType(); got != Feat {
		t.Errorf("the title overruled the declared type: %s", got)
	}
}

func TestTypeInJSON(t *testing.T) {
	source := `[{"id": "a", "title": "A", "type": " Docs", "passes": false}, {"id": "b", "title": "Fix b", "type": "bug", "passes": false}]`
	p, _, err := Parse([]byte(source))
	if err != nil || p.Stories[0].Type != Docs || p.Stories[1].Type != "" {
		t.Fatalf("got %+v, %v", p.Stories, err)
	}
	if stored, err := Unmarshal(Marshal(p)); err != nil || stored.Stories[0].Type != Docs || stored.Stories[1].Type != "" {
		t.Errorf("stored as %+v, %v", stored.Stories, err)
	}
	p.Stories[0].Status, p.Stories[1].Status = Done, Done
	p.Stories = append(p.Stories, Story{ID: "c", Title: "C", Type: Chore})
	written, err := Update([]byte(source), p)
	for _, want := range []string{`"type": " Docs"`, `"type": "bug"`, `"type": "chore"`} {
		if err != nil || !strings.Contains(string(written), want) {
			t.Errorf("%s is not in %s (%v)", want, written, err)
		}
	}
}

func TestTypeInMarkdown(t *testing.T) {
	source := "### US-001: A\n**Type:** `Test`\n- [ ] a\n\n### US-002: B\n**Type:** spike\n- [ ] b\n"
	written, err := UpdateMarkdown([]byte(source), PRD{Stories: []Story{{ID: "US-003", Title: "C", Type: Fix, Criteria: []string{"c"}}}})
	if err != nil {
		t.Fatal(err)
	}
	p, _, err := ParseMarkdown(written)
	if err != nil || p.Stories[0].Type != Test || p.Stories[1].Type != "" || p.Stories[2].Type != Fix {
		t.Fatalf("got %+v, %v", p.Stories, err)
	}
	if got := p.Stories[1].Description; got != "**Type:** spike" {
		t.Errorf("an unknown type left the description %q", got)
	}
	if ticket, _, err := ParseTicket(MarshalTicket(p.Stories[2])); err != nil || ticket.Type != Fix {
		t.Errorf("the ticket's type is %q (%v)", ticket.Type, err)
	}
}
