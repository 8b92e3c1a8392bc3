package settings

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const pem = "-----BEGIN X-----\nabc\n-----END X-----"

func TestDefaults(t *testing.T) {
	home := t.TempDir()
	s, err := Load([]string{"HOME=" + home})
	if err != nil {
		t.Fatal(err)
	}
	w := s.Worker
	if s.Web.Listen != "127.0.0.1:3000" || w.Concurrency != 4 || w.PollInterval != time.Minute || w.RecordPrefix != "refs/ralph/" ||
		!s.Sandbox.Enabled || s.DataDir != filepath.Join(home, ".cache", "ralph") {
		t.Errorf("the defaults are %+v", s)
	}
	if err := s.Check(true, true); err == nil || !strings.Contains(err.Error(), "ralph setup") {
		t.Errorf("with no credentials, Check returned %v, want it to name ralph setup", err)
	}
}

func TestTheCacheLimitMayBeAFraction(t *testing.T) {
	for value, want := range map[string]int64{"": 20 << 30, "0": 0, "0.5": 512 << 20, "1e30": (1<<31 - 1) << 30} {
		s, err := Load([]string{"HOME=" + t.TempDir(), "RALPH_CACHE_LIMIT_GB=" + value})
		if err != nil || s.Worker.CacheLimit != want {
			t.Errorf("%q gives %d bytes (%v), want %d", value, s.Worker.CacheLimit, err, want)
		}
	}
}

func TestEveryWrongVariableIsNamed(t *testing.T) {
	wrong := []string{
		"RALPH_APP_ID=my-app", "RALPH_CONCURRENCY=0", "RALPH_POLL_INTERVAL=soon", "RALPH_SANDBOX=no", "RALPH_LISTEN=3000",
		"RALPH_RECORD_PREFIX=ralph/", "RALPH_DAILY_BUDGET_USD=1,5", "RALPH_GITHUB_API_URL=github.example", "RALPH_SANDBOX_READ=opt",
		"RALPH_PRIVATE_KEY_FILE=" + pem, "RALPH_PRICES=cheap", "RALPH_LOG_FORMAT=xml", "RALPH_CACHE_LIMIT_GB=20GB",
	}
	_, err := Load(append([]string{"HOME=" + t.TempDir()}, wrong...))
	if err == nil {
		t.Fatal("Load took them all")
	}
	for _, entry := range wrong {
		if name, _, _ := strings.Cut(entry, "="); !strings.Contains(err.Error(), name+" ") {
			t.Errorf("the error does not name %s:\n%v", name, err)
		}
	}
	if strings.Contains(err.Error(), "BEGIN") {
		t.Errorf("the error quotes the key:\n%v", err)
	}
}

func TestSpellingsOfTheKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.pem")
	if err := os.WriteFile(file, []byte("\ufeff"+pem), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, entry := range []string{
		"RALPH_PRIVATE_KEY=" + pem, "RALPH_PRIVATE_KEY=" + strings.ReplaceAll(pem, "\n", `\n`),
		"RALPH_PRIVATE_KEY=" + base64.StdEncoding.EncodeToString([]byte(pem)), "RALPH_PRIVATE_KEY_FILE=" + file,
	} {
		s, err := Load([]string{"HOME=" + t.TempDir(), entry})
		if err != nil || s.PrivateKey != pem || !slices.Contains(s.Secrets(), pem) {
			t.Errorf("%q gave the key %q and the error %v", entry, s.PrivateKey, err)
		}
	}
}

func TestSavedCredentials(t *testing.T) {
	env := []string{"HOME=" + t.TempDir()}
	s, _ := Load(env)
	saved := Credentials{AppID: 7, PrivateKey: pem, WebhookSecret: "saved-secret", APIURL: "https://git.example/api/v3"}
	if err := saved.Save(s.ConfigDir); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(CredentialsPath(s.ConfigDir)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v; want it for its owner alone", info, err)
	}
	if s, err := Load(env); err != nil || s.Credentials != saved {
		t.Errorf("loaded %+v, %v; want %+v", s.Credentials, err, saved)
	}
	if s, _ := Load(append(env, "RALPH_APP_ID=8")); s.PrivateKey != "" {
		t.Error("another App got the saved key")
	}
}

func TestCredentialsOfVersion1(t *testing.T) {
	dir := t.TempDir()
	stored := `{"version": 1, "app_id": 7, "private_key": "k", "webhook_secret": "s", "api_url": "https://git.example/api/v3"}`
	if err := os.WriteFile(CredentialsPath(dir), []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	want := Credentials{AppID: 7, PrivateKey: "k", WebhookSecret: "s", APIURL: "https://git.example/api/v3"}
	if got, err := loadSaved(dir); err != nil || got != want {
		t.Errorf("loaded %+v, %v; want %+v", got, err, want)
	}
}
