package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/internal/server/settings"
	"ralph/internal/server/setup"
)

type composeService struct {
	Command         []string
	Environment     map[string]*string
	StopGracePeriod string `json:"stop_grace_period"`
	ReadOnly        bool   `json:"read_only"`
	Healthcheck     struct{ Test []string }
	Ports           []struct{ Published string }
	Secrets         []struct{ Source string }
	SecurityOpt     []string `json:"security_opt"`
	Deploy          struct{ Replicas int }
}

func (s composeService) environ() (env []string) {
	for name, value := range s.Environment {
		if value != nil {
			env = append(env, name+"="+*value)
		}
	}
	return env
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// printedEnv is what `ralph setup --print-env` prints, with what the docs have people add.
var printedEnv = setup.Variables(settings.Credentials{AppID: 7, PrivateKey: "-----BEGIN a key", WebhookSecret: "hook-secret"}) +
	"RALPH_ADMIN_TOKEN=an-admin-token-that-is-long\nANTHROPIC_API_KEY=model-key\n"

func TestCompose(t *testing.T) {
	t.Parallel()
	config := func(dotenv string) ([]byte, string, error) {
		return tool(t, nil, "docker-compose", "-f", "docker-compose.yml", "--env-file", writeFile(t, dotenv), "config", "--format", "json")
	}
	if _, said, err := config(printedEnv); err == nil || !strings.Contains(said, "REDIS_PASSWORD") {
		t.Errorf("with no password for Redis: %v, %s", err, said)
	}
	out, said, err := config(printedEnv + "REDIS_PASSWORD=abc123\nWORKERS=3\n")
	var project struct{ Services map[string]composeService }
	if err == nil {
		err = json.Unmarshal(out, &project)
	}
	if err != nil || said != "" {
		t.Fatalf("%v\n%s", err, said)
	}
	for name, s := range project.Services {
		if !s.ReadOnly || len(s.Healthcheck.Test) == 0 || (len(s.Ports) > 0) != (name == "web") {
			t.Errorf("%s should be read-only and checked, and only web published: %+v", name, s)
		}
	}

	web, worker, redis := project.Services["web"], project.Services["worker"], project.Services["redis"]
	if worker.Deploy.Replicas != 3 || len(worker.Secrets) != 1 || *worker.Environment["RALPH_PRIVATE_KEY_FILE"] != "/run/secrets/"+worker.Secrets[0].Source {
		t.Fatalf("want three workers that read the key from their secret: %+v", worker)
	}
	grace, _ := time.ParseDuration(worker.StopGracePeriod) // zero fails below
	checkRole(t, worker.Command, append(worker.environ(), "RALPH_PRIVATE_KEY_FILE="+writeFile(t, "a key"), "RALPH_DATA_DIR=/from/the/image"), grace)
	cfg := checkRole(t, web.Command, web.environ(), 0)
	checkRedis(t, strings.ReplaceAll(redis.Command[2], "$$", "$"), redis.environ(), cfg.RedisURL)
}

func TestComposeWithTheAllowlist(t *testing.T) {
	t.Parallel()
	dotenv := printedEnv + "REDIS_PASSWORD=abc123\nRALPH_NETWORK_ALLOW=a.example\nCOMPOSE_FILE=docker-compose.yml:deploy/compose.allowlist.yml\n"
	out, said, err := tool(t, nil, "docker-compose", "--env-file", writeFile(t, dotenv), "config", "--format", "json")
	var project struct{ Services map[string]composeService }
	if err != nil || json.Unmarshal(out, &project) != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	web, worker := project.Services["web"], project.Services["worker"]
	if options := strings.Join(worker.SecurityOpt, " "); options != "no-new-privileges:true seccomp=unconfined apparmor=unconfined" || len(web.SecurityOpt) != 1 {
		t.Errorf("the worker has the options %s, and web %v", options, web.SecurityOpt)
	}
	cfg := checkRole(t, worker.Command, append(worker.environ(), "RALPH_PRIVATE_KEY_FILE="+writeFile(t, "a key"), "RALPH_DATA_DIR=/data"), time.Hour)
	if network := cfg.Sandbox.Network; !network.Closed || len(network.Allow) != 1 {
		t.Errorf("the worker's network is %+v", network)
	}
}
