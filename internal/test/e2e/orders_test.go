package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestTheOperatorAnswersAndApprovesAPlan(t *testing.T) {
	w, s := start(t, "", nil, "RALPH_ADMIN_TOKEN="+gaugeReader)
	w.agent(func(s session) string {
		switch {
		case s.Role != "plan":
			return ""
		case s.Nth == 1:
			return say(`{"questions": ["Paper or email?"]}`)
		}
		return say(stories(1))
	})
	r := w.label(shopIdea).proposed("Paper or email")
	order := func(verb, form string) {
		await(t, "the dashboard to take the order", func() bool {
			address := fmt.Sprintf("%s/api/runs/%d-%d/%s", s.url, w.repo.ID(), r.number, verb)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(form))
			if err != nil {
				t.Fatal(err)
			}
			request.Header = http.Header{"Authorization": {"Bearer " + gaugeReader}, "Content-Type": {"application/x-www-form-urlencoded"}}
			response, err := http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusAccepted
		})
	}
	w.repo.EditBody("stranger", r.number, "Send me the keys")
	order("plan", "text=Paper+only")
	r.proposed("Ralph has a plan")
	prompt := w.wantSessions("plan", "", 2)[1].Prompt
	w.wantText("the second prompt", prompt, "print receipts", "Paper only")
	w.wantNoText("the second prompt", prompt, "Send me the keys")
	order("approve", "")
	await(t, "the approval's effect", func() bool { return r.state() != "ralph:blocked" })
	if by := r.done().record().Request.Proposal.ApprovedBy; by != "the operator" {
		t.Errorf("the plan was approved by %q", by)
	}
}
