package app

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"ralph/internal/text/redact"
)

func TestTokensAreScopedSharedAndRedacted(t *testing.T) {
	redactor := redact.New()
	withStub(t, Config{Redactor: redactor}, func(t *testing.T, s *stub) {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if _, err := s.app.Repo(widgets).Info(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		token := must(s.repo.GitToken(t.Context()))(t)
		equal(t, "mints", len(s.calls(mintRoute)), 1)
		equal(t, "scope", strings.TrimSpace(s.calls(mintRoute)[0].body), `{"repository_ids":[42]}`)
		equal(t, "redacted", redactor.String("in "+token.Value), "in [REDACTED]")
		equal(t, "printed", fmt.Sprintf("%v %+v", token, &token), "[REDACTED] [REDACTED]")
	})
}

func TestGitTokensHaveTimeLeft(t *testing.T) {
	withStub(t, Config{}, func(t *testing.T, s *stub) {
		value := func() string { return must(s.repo.GitToken(t.Context()))(t).Value }
		equal(t, "first", value(), "minted-token-1")
		time.Sleep(49 * time.Minute)
		equal(t, "with eleven minutes left", value(), "minted-token-1")
		time.Sleep(2 * time.Minute)
		equal(t, "with nine minutes left", value(), "minted-token-2")
		s.repo.ForgetToken()
		equal(t, "once forgotten", value(), "minted-token-3")

		s.repo.ForgetToken()
		s.on(mintRoute, ok(`{"token":"wider","permissions":{"workflows":"write"},"repositories":[{"custom_properties":{"teams":["a"]}}]}`))
		equal(t, "with workflows", must(s.repo.GitToken(t.Context()))(t), Token{Value: "wider", Workflows: true})
	})
}

func TestARefusedTokenIsReplacedOnlySoOften(t *testing.T) {
	withStub(t, Config{}, func(t *testing.T, s *stub) {
		s.on(issueRoute, reply(401, "{}"), anIssue, reply(401, `{"message":"Bad credentials"}`))
		must(s.repo.Issue(t.Context(), 1))(t)
		equal(t, "second try", s.calls(issueRoute)[1].auth, "Bearer minted-token-2")
		_, err := s.repo.Issue(t.Context(), 1)
		mentions(t, err, "Bad credentials")
		equal(t, "mints", len(s.calls(mintRoute)), 2+maxRefreshes)
	})
}

func TestRefusedMints(t *testing.T) {
	for name, c := range map[string]struct {
		refusal http.HandlerFunc
		gone    bool
		words   string
	}{
		"uninstalled": {reply(404, "{}"), true, "installation 7"},
		"suspended":   {reply(403, `{"message":"This installation has been suspended"}`), true, "suspended"},
		"removed":     {reply(422, `{"message":"There is at least one repository that does not exist"}`), true, "repository"},
		"wrong key":   {reply(401, "{}"), false, "RALPH_APP_ID"},
		"address":     {reply(403, `{"message":"IP allow list"}`), false, "allow list"},
		"outage":      {reply(500, ""), false, "500"},
		"no token":    {ok("{}"), false, "no token"},
	} {
		t.Run(name, func(t *testing.T) {
			withStub(t, Config{}, func(t *testing.T, s *stub) {
				s.on(mintRoute, c.refusal)
				// An optional feature must not swallow these.
				_, err := s.repo.BranchRules(t.Context(), "main")
				mentions(t, err, c.words)
				equal(t, "gone", errors.Is(err, ErrGone), c.gone)
			})
		})
	}
}

func TestASurveyOnlyReads(t *testing.T) {
	withStub(t, Config{}, func(t *testing.T, s *stub) {
		s.on("GET /app/installations/7", ok(`{"permissions":{"issues":"write","workflows":"write"}}`))
		s.on(issueRoute, anIssue)
		survey := s.app.Survey(widgets)
		must(survey.Issue(t.Context(), 1))(t)
		equal(t, "scope", strings.TrimSpace(s.calls(mintRoute)[0].body), `{"permissions":{"issues":"read","metadata":"read"}}`)
		_, err := survey.GitToken(t.Context())
		mentions(t, err, "can only read")
		mentions(t, survey.EditComment(t.Context(), 1, "text"), "can only read")
		mentions(t, survey.SetDraft(t.Context(), Pull{}, true), "can only read")
	})
}

func TestTokensStayOnTheAPIHost(t *testing.T) {
	withStub(t, Config{}, func(t *testing.T, s *stub) {
		s.on("GET "+inRepo, reply(301, "", "Location", "https://elsewhere.test/repositories/42"))
		s.on("GET /installation/repositories", ok(`{"repositories":[{"id":42,"full_name":"acme/widgets"}]}`))
		s.on(issueRoute, reply(307, "", "Location", "https://elsewhere.test/issue"))
		s.on("GET "+inRepo+"/issues/1/comments", ok(`[{"id":1}]`, "Link", `<https://elsewhere.test/more?page=2>; rel="next"`), ok(`[{"id":2}]`))
		_, err := s.repo.Issue(t.Context(), 1)
		equal(t, "an issue that moved away is not found", errors.Is(err, ErrNotFound), true)
		equal(t, "comments", len(must(s.repo.Comments(t.Context(), 1))(t)), 2)
		for _, c := range s.calls("") {
			equal(t, "host of "+c.route, c.host, "api.hub.test")
		}
	})
}

func TestIdentity(t *testing.T) {
	withStub(t, Config{}, func(t *testing.T, s *stub) {
		s.on("GET /users/ralph[bot]", ok(`{"id":99}`))
		must(s.app.Identity(t.Context()))(t)
		equal(t, "identity", must(s.app.Identity(t.Context()))(t), Identity{
			ID: 1, Slug: "ralph", Login: "ralph[bot]", Name: "ralph[bot]",
			Email: "99+ralph[bot]@users.noreply.github.com", HTMLURL: "https://hub.test/apps/ralph",
		})
		equal(t, "requests", len(s.calls("")), 2)
	})
	withStub(t, Config{APIURL: "https://hub.test/api/v3"}, func(t *testing.T, s *stub) {
		equal(t, "email with no lookup", must(s.app.Identity(t.Context()))(t).Email, "ralph[bot]@users.noreply.hub.test")
	})
	withStub(t, Config{}, func(t *testing.T, s *stub) {
		s.on("GET /app", reply(404, "<html>"))
		_, err := s.app.Identity(t.Context())
		mentions(t, err, "RALPH_GITHUB_API_URL")
	})
}
