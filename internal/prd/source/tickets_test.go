package source

import (
	"strings"
	"testing"

	"ralph/internal/prd"
)

func TestTickets(t *testing.T) {
	root := tree(
		"tickets/T10-b.md", "---\nstatus: open\ndepends_on: [T002, gone]\n---\n",
		"tickets/T2-a.md", "# No front matter\n",
		"tickets/zebra.md", "---\nstatus: todo\ncreated: 2026-01-01\npriority: high\n---\n",
		"tickets/email-template.md", "---\nstatus: blocked\ncreated: 2026-02-01\nnote: Needs a login\n---\n",
		"tickets/DONE/T1.md", "# Finished\n",
		"tickets/empty.md", "\n",
		"tickets/TEMPLATE.md", openTicket, "tickets/Index.md", openTicket, "tickets/_draft.md", openTicket,
		"tickets/templates/bug.md", openTicket, "tickets/picture.png", "\x00",
	)
	s := open(t, root, "tickets")
	p, warnings, err := s.Read(root)
	if want := "T1|done|2| T2-a|todo|2| T10-b|todo|2|T2-a zebra|todo|1| email-template|blocked|2|"; err != nil || outline(p) != want {
		t.Fatalf("got %s, %v", outline(p), err)
	}
	if all := strings.Join(warnings, "\n"); !strings.Contains(all, `"gone" is not a ticket`) || !strings.Contains(all, "empty.md: the ticket is empty") {
		t.Errorf("the warnings are %s", all)
	}
	if got := p.Story("email-template").BlockedReason; got != "Needs a login" {
		t.Errorf("the note is %q", got)
	}
	if s.Owns("tickets/TEMPLATE.md") || s.Owns("tickets-old/a.md") || !s.Owns("tickets/new.md") {
		t.Error("the source owns the wrong files")
	}
}

func TestAClaimedTicketGoesFirst(t *testing.T) {
	root := tree("tickets/a.md", "---\nstatus: todo\npriority: 0\n---\n", "tickets/b.md", openTicket)
	s := open(t, root, "tickets")
	edits, err := s.(Claimer).Claim(root, "b")
	if err != nil || len(edits) != 1 || string(edits[0].Content) != strings.Replace(openTicket, "todo", "doing", 1) {
		t.Fatalf("got %q, %v", edits[0].Content, err)
	}
	apply(root, edits)
	p := read(t, s, root)
	if got := outline(p); got != "a|todo|0| b|todo|-1|" {
		t.Errorf("got %s", got)
	}
	if edits := write(t, s, root, p.Stories...); len(edits) > 0 {
		t.Errorf("writing Todo undid the claim: %+v", edits)
	}
	_, err = s.(Claimer).Claim(root, "c")
	wantRefusal(t, err, "no open ticket")
}

func TestAnEmptyTicketDirectoryHasNoStories(t *testing.T) {
	root := tree("tickets/.gitkeep", "")
	s := open(t, root, "tickets")
	if n := len(read(t, s, root).Stories) + len(read(t, s, tree()).Stories); n > 0 {
		t.Errorf("got %d stories", n)
	}
}

func TestOneTicketTakesBugStories(t *testing.T) {
	root := tree("tickets/a.md", openTicket, "tickets/b.md", openTicket)
	s := open(t, root, "tickets/b.md")
	write(t, s, root, prd.Story{ID: "BUG-001", Title: "Fix"})
	if got := outline(read(t, s, root)); got != "BUG-001|todo|1| b|todo|1|" {
		t.Errorf("got %s", got)
	}
}

func TestTicketRefusals(t *testing.T) {
	wantRefusal(t, openAndRead(tree("tickets/a.md", openTicket, "tickets/done/a.md", openTicket), "tickets"), `duplicate id "a"`)
	wantRefusal(t, openAndRead(tree("tickets/a.md", "---\nstatus: todo\n"), "tickets"), "tickets/a.md: line 1, column 1: the front matter is never closed")
	wantRefusal(t, openAndRead(tree("tickets/a\nb.md", openTicket), "tickets"), "control character")
}
