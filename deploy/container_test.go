package deploy

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/server/settings"
	"ralph/internal/test/testenv"
)

// handBack is the longest that a stopping worker takes after its grace.
const handBack = 35 * time.Second

// tool runs a program at the repository's root, and returns its standard output and standard error.
func tool(t *testing.T, env []string, name string, args ...string) (stdout []byte, stderr string, err error) {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, name), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = "..", testenv.Clean(t, env...), &complaints
	stdout, err = cmd.Output()
	return stdout, complaints.String(), err
}

// checkRole loads a container's variables as `ralph serve` would, and checks that they suit its role.
func checkRole(t *testing.T, args, environ []string, stopTimeout time.Duration) settings.Server {
	t.Helper()
	role := args[len(args)-1]
	cfg, err := settings.Load(environ)
	if err == nil {
		err = cfg.Check(role == "web", role == "worker")
	}
	if err != nil || !slices.Equal(args, []string{"serve", "--role", role}) {
		t.Fatalf("ralph %v would not start: %v", args, err)
	}
	if cfg.Web.Listen != ":3000" || cfg.RedisURL == "" {
		t.Errorf("%s listens on %q, with Redis at %q", role, cfg.Web.Listen, cfg.RedisURL)
	}
	if hasKeys := cfg.PrivateKey != "" || slices.Contains(environ, "ANTHROPIC_API_KEY=model-key"); hasKeys != (role == "worker") {
		t.Errorf("%s has keys: %t; only a worker should", role, hasKeys)
	}
	if role == "worker" && stopTimeout <= cfg.Worker.DrainGrace+handBack {
		t.Errorf("a worker is killed after %s, which a grace of %s does not fit in", stopTimeout, cfg.Worker.DrainGrace)
	}
	return cfg
}

// checkRedis runs a container's shell script, moved to a socket, and connects with the password in Ralph's URL.
func checkRedis(t *testing.T, script string, environ []string, url string) {
	t.Helper()
	testenv.Program(t, "redis-server")
	dir := t.TempDir()
	script = strings.Replace(script, "redis-server -", "redis-server - --port 0 --unixsocket s", 1)
	cmd := exec.CommandContext(context.Background(), "sh", "-c", script)
	cmd.Dir, cmd.Env = dir, testenv.Clean(t, environ...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	options, err := redis.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	options.Network, options.Addr = "unix", filepath.Join(dir, "s")
	client := redis.NewClient(options)
	defer client.Close()
	for deadline := time.Now().Add(30 * time.Second); client.Ping(t.Context()).Err() != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("Redis does not answer: %v", client.Ping(t.Context()).Err())
		}
	}
	config := client.ConfigGet(t.Context(), "*").Val()
	if options.Password == "" || config["requirepass"] != options.Password || config["appendonly"] != "yes" || config["maxmemory-policy"] != "noeviction" {
		t.Errorf("Redis has the password %q, appendonly %q and the policy %q", config["requirepass"], config["appendonly"], config["maxmemory-policy"])
	}
}
