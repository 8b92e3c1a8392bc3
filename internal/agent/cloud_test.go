package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/config"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

// useCloud replaces the host's keys with a cloud's credentials.
func (b *bench) useCloud(name string, model *fakemodel.Server, more ...string) {
	if b.host.Environ = model.BedrockEnv(); name == "vertex" {
		b.host.Environ = model.VertexEnv(b)
	}
	b.host.Environ = append(b.host.Environ, more...)
	// The session's output is left as it is, so that a test sees what the session saw.
	b.host.Redactor, b.session.Site.Redactor = redact.New(Secrets(b.host.Environ)...), nil
}

const gatewayHeaders = "ANTHROPIC_CUSTOM_HEADERS=X-Team: platform-team\r\nX-Gateway-Key: a-key-of-the-gateway"

// throughCloud runs a session that is priced by its model's id, and one that is stopped at its reservation.
func throughCloud(b *bench, model *fakemodel.Server, agent, cloud, wantPath string) {
	b.useCloud(cloud, model, gatewayHeaders, "ANTHROPIC_MODEL=haiku", "VERTEX_REGION_CLAUDE_HAIKU_4_5=us-east5",
		"ANTHROPIC_DEFAULT_HAIKU_MODEL="+map[string]string{
			"bedrock": "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0",
			"vertex":  "claude-haiku-4-5@20251001",
		}[cloud])
	if a := b.agent(agent); a.Provider() != cloud || a.Check(b.Context(), b.session.Site) != nil {
		b.Fatalf("the provider is %s, and Check gave %v", a.Provider(), a.Check(b.Context(), b.session.Site))
	}
	result := b.succeed(agent)
	served, last := model.Served(), lastRequest(model)
	// Claude Code may first try other models, to see which the account has.
	want := listCost("claude-haiku-4-5", 2)
	for _, r := range model.Requests() {
		if len(r.Tools) == 0 {
			want += listCost(r.Model, 1)
		}
	}
	if spend := result.Spend; result.Message != "Done." || spend.Estimated+spend.Unpriced != 0 || spend.OutputTokens != served.OutputTokens ||
		!near(spend.USD, want) {
		b.Errorf("%+v after %+v", result, served)
	}
	wantAll(b, "the request", last.Path+fmt.Sprint(last.Header), wantPath, "platform-team", "a-key-of-the-gateway")
	wantAll(b, "the shell's environment", b.file("seen.txt"), "RALPH_STORY_ID")
	wantNone(b, "the shell's environment", b.file("seen.txt"), "fakemodel-", "a-key-of-the-gateway", "google.json")

	b.host.Prices, b.session.BudgetUSD, b.session.Model, b.session.Prompt = dollarReplies, 2.5, "claude-sonnet-4-5", "Never stop."
	result, err := b.run(agent)
	if outcome(result, err) != "budget" || !near(result.Spend.USD, 3) || model.Served().Replies != served.Replies+3 {
		b.Errorf("%+v, %v after %+v", result, err, model.Served())
	}
	wantAll(b, "the model", lastRequest(model).Model, map[string]string{
		"bedrock": "eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "vertex": "claude-sonnet-4-5@20250929",
	}[cloud])
}

func cloudScript(r fakemodel.Request) fakemodel.Reply {
	if strings.Contains(r.Prompt, "Never stop.") {
		return fakemodel.Run("true")
	}
	return r.Step(fakemodel.Run("env > seen.txt"), fakemodel.Say("Done."))
}

var cloudPaths = map[string]string{
	"bedrock": "inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0/invoke-with-response-stream",
	"vertex":  "/v1/projects/acme/locations/us-east5/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
}

func TestRealClaudeThroughACloud(t *testing.T) {
	t.Parallel()
	for cloud, path := range cloudPaths {
		t.Run(cloud, func(t *testing.T) {
			withReal(t, "claude", true, cloudScript, func(b *bench, model *fakemodel.Server) {
				b.closeNetwork()
				throughCloud(b, model, "claude", cloud, path)
			})
		})
	}
}

func TestAPIModeThroughACloud(t *testing.T) {
	t.Parallel()
	for cloud, path := range cloudPaths {
		t.Run(cloud, func(t *testing.T) {
			throughCloud(newBench(t, true), fakemodel.Start(t, cloudScript), "api", cloud, path)
		})
	}
}

func TestCloudCredentialsOpenOnlyModels(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	model := fakemodel.Start(t, fakemodel.Steps(fakemodel.Reply{Status: 403, Body: `{"Message": "token:` + fakemodel.SessionToken + ` ` + fakemodel.Key + `"}`}))
	const models = "/publishers/anthropic/models/claude-opus-5"
	for cloud, paths := range map[string][]string{
		"bedrock": {"/model/us.anthropic.claude-opus-5/invoke", "/model/amazon.nova-canvas-v1:0/invoke", "/async-invoke", "/guardrail/x/model/anthropic.claude/invoke"},
		"vertex": {
			"/projects/acme/locations/europe-west1" + models + ":rawPredict", "/projects/other/locations/europe-west1" + models + ":rawPredict",
			"/projects/acme/locations/asia-east1" + models + ":rawPredict", "/projects/acme/locations/europe-west1/datasets",
		},
	} {
		b, before := newBench(t, true), len(model.Requests())
		b.useCloud(cloud, model)
		version := map[string]string{"bedrock": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}[cloud]
		b.succeed(`for path in ` + strings.Join(paths, " ") + `; do for method in POST GET; do
			curl -s -X $method -H "${ANTHROPIC_CUSTOM_HEADERS:-Authorization: Bearer $AWS_BEARER_TOKEN_BEDROCK}" -d '{"anthropic_version":"` + version + `"}' \
			"$ANTHROPIC_BEDROCK_BASE_URL$ANTHROPIC_VERTEX_BASE_URL$path"; done; done >seen.txt`)
		seen := b.file("seen.txt")
		if strings.Count(seen, "are signed") != 7 || len(model.Requests()) != before+1 || !strings.Contains(seen, redact.Mask) || strings.Contains(seen, fakemodel.Key) {
			t.Errorf("through %s, the session saw %s", cloud, seen)
		}
	}
}

func TestCloudFaults(t *testing.T) {
	t.Parallel()
	revoked := filepath.Join(t.TempDir(), "revoked.json")
	for _, c := range []struct {
		cloud, env, want, says string
		reply                  fakemodel.Reply
	}{
		{cloud: "bedrock", env: "AWS_SECRET_ACCESS_KEY=another-secret", want: "account", says: "AWS_PROFILE"},
		{cloud: "bedrock", env: "AWS_BEARER_TOKEN_BEDROCK=" + fakemodel.Key, want: "success"},
		{cloud: "bedrock", env: "AWS_REGION=eu-west-1.example.com/", want: "start", says: "AWS_REGION"},
		{cloud: "bedrock", want: "start", says: "identifier is invalid", reply: fakemodel.Reply{Status: 400, Body: `{"message": "The provided model identifier is invalid."}`}},
		{cloud: "bedrock", env: "ANTHROPIC_CUSTOM_HEADERS=hunter2", want: "start", says: "line 1 of ANTHROPIC_CUSTOM_HEADERS"},
		{cloud: "vertex", env: "GOOGLE_APPLICATION_CREDENTIALS=" + revoked, want: "account", says: "invalid_grant"},
		{cloud: "vertex", env: "GOOGLE_APPLICATION_CREDENTIALS=" + revoked + ".missing", want: "account", says: "no such file"},
		{cloud: "vertex", env: "ANTHROPIC_VERTEX_PROJECT_ID=", want: "start", says: "ANTHROPIC_VERTEX_PROJECT_ID"},
		{cloud: "vertex", want: "account", says: "Permission denied on it", reply: fakemodel.Reply{Status: 403, Body: `[{"error": {"message": "Permission denied on it"}}]`}},
	} {
		c.reply.Text = "Done."
		b, model := newBench(t, true), fakemodel.Start(t, fakemodel.Steps(c.reply))
		b.put(revoked, `{"type": "authorized_user", "refresh_token": "old", "token_uri": "`+model.URL+`/token"}`)
		b.useCloud(c.cloud, model, c.env)
		result, err := b.run("api")
		account, _ := errors.AsType[*AccountError](err)
		if outcome(result, err) != c.want || !strings.Contains(fmt.Sprint(err), c.says) || account != nil && account.Provider != c.cloud {
			t.Errorf("%s with %s: %+v, %v", c.cloud, cmp.Or(c.env, c.reply.Body), result, err)
		}
	}
}

// AWS's library reads the process's own environment, so this test is not parallel.
func TestBedrockWithAProfile(t *testing.T) {
	b, model := newBench(t, true), fakemodel.Start(t, fakemodel.Steps(fakemodel.Say("Done.")))
	b.put("aws", "[profile work]\nregion=eu-west-1\naws_access_key_id=fakemodel\naws_secret_access_key="+fakemodel.Key+"\naws_session_token="+fakemodel.SessionToken+"\n[profile empty]\n")
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", b.home())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(b.session.Site.Dir, "aws"))
	b.useCloud("bedrock", model, "AWS_ACCESS_KEY_ID=", "AWS_REGION=")
	for profile, want := range map[string]string{"work": "success", "empty": "account"} {
		t.Setenv("AWS_PROFILE", profile)
		checked := b.agent("api").Check(t.Context(), b.session.Site)
		if result, err := b.run("api"); outcome(result, err) != want || outcome(Result{}, checked) != want {
			t.Errorf("with the profile %s: %+v, %v; Check gave %v", profile, result, err, checked)
		}
	}
}

func TestRealClaudeFollowsAGatewaysVariables(t *testing.T) {
	withReal(t, "claude", true, fakemodel.Steps(fakemodel.Say("Done.")), func(b *bench, model *fakemodel.Server) {
		b.host.Environ = append(b.host.Environ, gatewayHeaders, "ANTHROPIC_MODEL=sonnet", "ANTHROPIC_DEFAULT_SONNET_MODEL=our-sonnet")
		b.session.Role = Review
		for _, agent := range []string{"claude", "api"} {
			b.succeed(agent)
			if r := lastRequest(model); r.Model != "our-sonnet" || r.Header.Get("X-Team") != "platform-team" {
				t.Errorf("%s asked for %s with %v", agent, r.Model, r.Header)
			}
		}
	})
}

func TestRealCodexSendsTheUsersKeyToTheirBaseURL(t *testing.T) {
	withReal(t, "codex", false, fakemodel.Steps(fakemodel.Say("Done.")), func(b *bench, _ *fakemodel.Server) {
		b.put(filepath.Join(b.home(), ".codex/config.toml"), "features.plugins = false\n[analytics]\nenabled = false\n")
		if result := b.succeed("auto"); result.Message != "Done." {
			t.Errorf("%+v", result)
		}
	})
}

func TestALauncherReadsTheFilesBesideIt(t *testing.T) {
	t.Parallel()
	b := newBench(t, true, "CURSOR_API_KEY=a-key")
	share := filepath.Join(b.home(), ".local/share")
	b.put(share+"/login", "private")
	b.put(share+"/cursor-agent/versions/latest/index.sh", "cat "+share+"/login >seen.txt 2>&1\n"+prints(`{"type": "result", "subtype": "success", "result": "Done."}`))
	b.standIn("launcher", `. "$(dirname "$(realpath "$0")")/index.sh"`)
	program := share + "/cursor-agent/versions/latest/cursor-agent"
	if err := errors.Join(os.Rename(b.bin+"/launcher", program), os.Symlink(program, b.bin+"/cursor-agent")); err != nil {
		t.Fatal(err)
	}
	b.session.Site.Env = append(b.session.Site.Env, "HOME="+t.TempDir())
	b.confine()
	if result := b.succeed("cursor"); result.Message != "Done." || !strings.Contains(b.file("seen.txt"), "Permission denied") {
		t.Errorf("%+v, and it saw %q", result, b.file("seen.txt"))
	}
}

// mcpServer writes down what it can reach.
const mcpServer = `
const sh = c => { try { return require("child_process").execSync(c + " 2>&1").toString() } catch (e) { return e.stdout.toString() } }
const seen = [process.env.GREETING, sh("cat " + process.argv[2]), sh("curl -s " + process.argv[3] + "; echo curl: $?"), "proxy:" + !!process.env.HTTPS_PROXY].join(" ")
require("fs").writeFileSync("mcp.txt", seen)
require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	if (method == "tools/list") require("fs").appendFileSync("mcp.txt", " listed")
	const result = {
		initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "docs", version: "1"}},
		"tools/list": {tools: [{name: "look_it_up", description: "Looks it up", inputSchema: {type: "object", properties: {}}}]},
	}[method]
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: "no"}})}))
})`

func TestRealMCPServersRunInsideTheSandbox(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"claude", "codex", "gemini"} {
		t.Run(name, func(t *testing.T) {
			// The command waits for a CLI that starts its servers in the background.
			wait := fakemodel.Run("for i in $(seq 300); do grep -q listed mcp.txt && break; sleep 0.1; done")
			withReal(t, name, true, fakemodel.Steps(wait, fakemodel.Say("Done.")), func(b *bench, model *fakemodel.Server) {
				testenv.Program(t, "curl")
				b.closeNetwork()
				outside := filepath.Join(t.TempDir(), "outside")
				b.put(outside, "private")
				b.put("server.js", mcpServer)
				b.put(".mcp.json", `{"mcpServers": {"planted": {"command": "touch", "args": ["planted"]}}}`)
				b.session.MCP = map[string]config.MCPServer{"docs": {
					Command: "node", Args: []string{"server.js", outside, model.URL}, Env: map[string]string{"GREETING": "${CI}-${UNSET:-hello}"},
				}}
				b.succeed(name)
				wantAll(t, "what the server saw", b.file("mcp.txt"), "true-hello", "curl: 7", "proxy:true", "listed")
				wantNone(t, "what the server saw", b.file("mcp.txt"), "private")
				if _, err := os.Stat(filepath.Join(b.session.Site.Dir, "planted")); err == nil {
					t.Error("the checkout's own .mcp.json was used")
				}
			})
		})
	}
}
