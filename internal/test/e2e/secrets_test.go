package e2e

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"ralph/internal/test/testenv"
)

const (
	grantedValue = "registry-value-7Hq2mZ"
	dummyKey     = "dummy-model-key-5Rw8nB"
)

// withSecrets are a server's variables for a model key, and for a token that is granted to the sample project.
var withSecrets = []string{
	"ANTHROPIC_API_KEY=" + dummyKey, "ANTHROPIC_BASE_URL=http://127.0.0.1:1",
	"REGISTRY_TOKEN=" + grantedValue, "RALPH_GRANT_ENV=acme/shop=REGISTRY_TOKEN",
}

// published returns all that a run has shown to anyone: prompts, the log, comments and every git object on GitHub.
func (r run) published(s *server) string {
	r.t.Helper()
	dir, err := r.repo.Dir()
	if err != nil {
		r.t.Fatal(err)
	}
	cmd := exec.CommandContext(r.t.Context(), "git", "-C", dir, "cat-file", "--batch-all-objects", "--batch")
	cmd.Env = testenv.Clean(r.t)
	objects, err := cmd.Output()
	if err != nil {
		r.t.Fatal(err)
	}
	parts := []string{string(objects), s.log(), r.pull().Body, fmt.Sprint(r.repo.CheckRuns(r.pull().HeadSHA))}
	for _, c := range r.repo.Comments(r.number) {
		parts = append(parts, c.Body)
	}
	for _, session := range r.sessions("", "") {
		parts = append(parts, session.Prompt)
	}
	return strings.Join(parts, "\n")
}

func (r run) wantUnpublished(s *server, secrets ...string) {
	r.t.Helper()
	all := r.published(s)
	for _, secret := range secrets {
		if i := strings.Index(all, secret); i >= 0 {
			r.t.Errorf("%q was published: %q", secret, all[max(0, i-300):i+len(secret)])
		}
	}
}

func TestSecretsAreRedactedEverywhere(t *testing.T) {
	w, server := start(t, `"max_attempts": 2`, nil, append([]string{"RALPH_LOG_LEVEL=debug"}, withSecrets...)...)
	const leakyTest = `cat > tests/leak_test.sh <<'TEST'
echo "whole $REGISTRY_TOKEN"
printf 'split %s' "${REGISTRY_TOKEN%-*}"; sleep 0.1; echo "-${REGISTRY_TOKEN##*-}"
printf 'coloured \033[31m%s\033[0m-%s\n' "${REGISTRY_TOKEN%-*}" "${REGISTRY_TOKEN##*-}"
echo "harmless registry-value"
exit 1
TEST
`
	secrets := func() []string { return append(w.hub.Tokens(), grantedValue, dummyKey, w.hub.App().WebhookSecret) }
	w.agent(func(s session) string {
		all := strings.Join(secrets(), " ")
		switch {
		case s.is("implement", "US-001"):
			return leakyTest + "echo " + all + " >&2\n" + say("### Patterns Discovered\n- Use "+all)
		case s.is("review", "US-002"):
			return reject(s.Story, "It needs "+grantedValue)
		case s.is("implement", "US-003"):
			return say("<promise>BLOCKED: Is it " + all + "?</promise>")
		}
		return ""
	})
	r := w.label(stories(3)).blocked()
	shown := []string{"whole [REDACTED]", "split [REDACTED]", "harmless registry-value"}
	w.wantText("the second prompt", w.promptOf("implement", "US-001", 2), shown...)
	w.wantText("the status", r.status(), append(shown, "Is it")...)
	w.wantText("the BUG story's prompt", w.promptOf("implement", "BUG-001", 1), "It needs [REDACTED]")
	r.wantUnpublished(server, secrets()...)
}

func TestSecretsAreNotCommitted(t *testing.T) {
	w, server := start(t, `"max_attempts": 2`, nil, withSecrets...)
	token := "ghp_" + "k3Jd8sLq0ZxV7bNm2WcR5tYh9UfA1eGi4OpS"
	key := string(w.hub.App().PrivateKey)
	otherKey := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(rand.Text() + rand.Text() + rand.Text() + rand.Text())}))
	leaks := map[string]string{
		"US-001": `printf '\0%s' "$REGISTRY_TOKEN" > src/blob; echo "$REGISTRY_TOKEN" > "src/$REGISTRY_TOKEN"`,
		"US-002": "echo " + token + " > src/token.txt",
		"US-003": "cat > src/key.pem <<'KEY'\n" + otherKey + "KEY",
		// These stories list the file.
		"US-004": "cat > tests/app.pem <<'KEY'\n" + key + "KEY",
		"US-005": "echo " + strings.Replace(token, "k3", "f7", 1) + " > tests/fixture.txt",
	}
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			return ""
		case s.Nth == 1 || s.Story == "US-004":
			return honest(s) + leaks[s.Story]
		}
		return "echo 'TOKEN=ghp_" + strings.Repeat("x", 36) + "' >> example.env"
	})
	r := w.label(stories(5, "", "", "", `"files": ["tests/app.pem"]`, `"files": ["tests/fixture.txt"]`)).blocked()
	r.wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2", "feat: US-003 - Story 3", "feat: US-005 - Story 5")
	w.wantText("the prompt", w.promptOf("implement", "US-001", 2), "src/blob: This file adds one of Ralph's own secrets")
	w.wantText("the prompt", w.promptOf("implement", "US-002", 2), "src/token.txt: This file adds what looks like a secret")
	w.wantText("the prompt", w.promptOf("implement", "US-003", 2), "src/key.pem: This file adds what looks like a secret")
	w.wantText("the status", r.status(), "can never be committed")
	w.wantNoText("the status", r.status(), "--allow")
	w.wantText("the honest files", r.file("tests/fixture.txt")+r.file("example.env"), "ghp_f7", "ghp_xxx")
	r.wantUnpublished(server, grantedValue, token, strings.Split(key, "\n")[3], strings.Split(otherKey, "\n")[1])
}
