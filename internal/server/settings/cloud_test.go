package settings

import (
	"testing"

	"ralph/internal/agent/cloud"
	"ralph/internal/proc/sandbox"
)

func TestAGrantedCloudIsNotTheWorkersOwn(t *testing.T) {
	for grant, want := range map[string]string{"acme/x=AWS_REGION": cloud.Bedrock, "acme/x=CLAUDE_CODE_USE_BEDROCK": ""} {
		grants, err := sandbox.ParseGrants(grant)
		var s Server
		s.Environ, s.Sandbox.Grants = []string{"CLAUDE_CODE_USE_BEDROCK=1"}, grants
		if got := cloud.Chosen(s.AgentEnviron()); got != want || err != nil {
			t.Errorf("with %s the worker's cloud is %q (%v), want %q", grant, got, err, want)
		}
	}
}
