package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tree creates executable files, and links written as "name -> target", in a new directory.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	root := resolve(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && isLink {
			err = os.Symlink(filepath.Join(root, target), path)
		} else if err == nil {
			err = os.WriteFile(path, nil, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func layoutIn(dir string) Layout {
	return Layout{Checkout: dir + "/src", Home: dir + "/home", Temp: dir + "/tmp", Cache: dir + "/cache"}
}

func checkReadable(t *testing.T, p Profile, l Layout, root string, want map[string]bool) {
	t.Helper()
	p.Enabled = true
	policy, _, err := p.Prepare(l)
	if err != nil {
		t.Fatal(err)
	}
	for name, readable := range want {
		if got := withinAny(filepath.Join(root, name), slices.Concat(policy.Read, policy.Write)); got != readable {
			t.Errorf("%s: readable = %v, want %v", name, got, readable)
		}
	}
}

func TestToolchainsAreReadableButNotTheirNeighbours(t *testing.T) {
	want := map[string]bool{
		"home/.pyenv/shims/python": true, "home/.pyenv/versions/3/lib/os.py": true, "home/.pyenv/libexec/pyenv": true,
		"home/.cargo/bin/cargo": true, "home/.rustup/toolchains/stable/rustc": true, "home/.cargo/credentials.toml": false,
		"home/.nvm/v22/bin/node": true, "home/.nvm/v22/lib/node_modules/npm/cli.js": true, "home/.nvm/v22/etc/npmrc": false,
		"home/sdk/go/bin/go": true, "home/sdk/go/pkg/tool/arch/compile": true, "home/sdk/go/src/fmt/print.go": true,
		"home/conda/conda-meta/history": true, "home/conda/lib/libz.so": true, "home/conda/.condarc": false,
		"home/.local/lib/python3.12/site.py": true, "home/.local/share/keyrings/login": false,
		"home/.local/share/tool/versions/2": true, "home/.local/share/tool/login": false,
		"home/venv/pyvenv.cfg": true, "home/venv/bin/linter": true,
		"home/python/bin/python3": true, "home/python/lib/python3.13/os.py": true,
		"home/bin/script": true, "home/lib/python3/private.py": false, "home/.npmrc": false, "home/.ssh/id": false,
		"app/node_modules/tool/cli.js": true, "app/node_modules/dependency/index.js": true, "app/.env": false,
		"project/bin/run": true, "project/lib/source.rb": false, "project/.env": false, "tmp/file": false,
	}
	entries := []string{
		"app/node_modules/.bin/tool -> app/node_modules/tool/cli.js",
		"home/.local/bin/tool -> home/.local/share/tool/versions/2",
		"home/.local/bin/linter -> home/venv/bin/linter",
		"home/venv/bin/python -> home/python/bin/python3",
		"home/bin/keys -> home/.ssh",
	}
	for name := range want {
		entries = append(entries, name)
	}
	root := tree(t, entries...)
	path := "PATH=.:/:relative/bin"
	for _, dir := range []string{
		"home", "tmp", "missing/bin", "home/.pyenv/shims", "home/.cargo/bin", "home/.nvm/v22/bin", "home/sdk/go/bin",
		"home/conda/bin", "home/.local/bin", "home/bin", "app/node_modules/.bin", "project/bin",
	} {
		path += ":" + filepath.Join(root, dir)
	}
	variables := []string{path, "HOME=" + root + "/home", "TMPDIR=" + root + "/tmp", "JAVA_HOME=" + root}
	checkReadable(t, Profile{Environ: variables}, layoutIn(root+"/run"), root, want)
}

func TestDenyWinsOverAllButTheLayout(t *testing.T) {
	root := tree(t, "opt/tool", "opt/data/state", "opt/data/bin/x", "opt/data/objects/pack", "opt/data-not/file",
		"opt/conf/public", "opt/conf/v1/key", "opt/conf/key -> opt/conf/v1/key", "opt/shortcut -> opt/data",
		"opt/data/run/src/planted -> opt/data/state")
	p := Profile{
		Read:    []string{root + "/opt", root + "/opt/shortcut"},
		Deny:    []string{root + "/opt/data", root + "/opt/conf/key", root + "/opt/later/settings", ""},
		Environ: []string{"PATH=" + root + "/opt/data/bin"},
	}
	l := layoutIn(root + "/opt/data/run")
	l.Read = []string{root + "/opt/data/objects", l.Checkout + "/planted"}
	checkReadable(t, p, l, root, map[string]bool{
		"opt/tool": true, "opt/data-not/file": true, "opt/conf/public": true, "opt/data/objects/pack": true,
		"opt/data/run/src/file": true, "opt/data/state": false, "opt/data/bin/x": false, "opt/conf/v1/key": false,
		"opt/shortcut": false, "opt/later/settings": false,
	})
}

func TestPrepareRefuses(t *testing.T) {
	l := layoutIn(t.TempDir())
	granted, relative := l, l
	granted.Grant, relative.Cache = []string{"RALPH_PRIVATE_KEY"}, "cache"
	for want, layout := range map[string]Layout{"out of reach": l, "cannot be granted": granted, "absolute": relative} {
		_, _, err := Profile{Enabled: true, Deny: []string{l.Checkout + "/key.pem"}}.Prepare(layout)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEnvironmentIsAnAllowlist(t *testing.T) {
	kept := []string{"PATH=/bin", "LC_ALL=C", "TZ=UTC", "https_proxy=http://proxy", "GOPROXY=https://mirror", "NPM_TOKEN=granted"}
	dropped := []string{
		"RALPH_REDIS_URL=x", "GITHUB_TOKEN=x", "ANTHROPIC_API_KEY=x", "SSH_AUTH_SOCK=x", "HOME=/operator", "CI=no",
		"GOCACHE=/operator", "PIP_INDEX_URL=https://user:password@mirror",
	}
	l := layoutIn(t.TempDir())
	l.Grant = []string{"NPM_TOKEN", "UNSET", "HOME"}
	policy, env, err := Profile{Environ: slices.Concat(kept, dropped)}.Prepare(l)
	if policy != nil || err != nil {
		t.Fatalf("with the sandbox off: %v, %v", policy, err)
	}
	for _, entry := range append(kept, "HOME="+l.Home, "TMPDIR="+l.Temp, "GOCACHE="+l.Cache+"/go-build", "CI=true") {
		if !slices.Contains(env, entry) {
			t.Errorf("%s is missing", entry)
		}
	}
	for _, entry := range append(dropped, "UNSET=") {
		if slices.Contains(env, entry) {
			t.Errorf("%s was passed on", entry)
		}
	}
}

func TestGrants(t *testing.T) {
	g, err := ParseGrants(" Acme/Shop = B, A ;\r\n acme/*=C,A; own/keys=OPENAI_API_KEY; ")
	if err != nil {
		t.Fatal(err)
	}
	for repo, want := range map[string][]string{
		"acme/SHOP": {"A", "B", "C"}, "acme/site": {"A", "C"}, "own/keys": {"OPENAI_API_KEY"}, "other/shop": nil,
	} {
		if got := g.For(repo, nil).Names; !slices.Equal(got, want) {
			t.Errorf("For(%s) = %v, want %v", repo, got, want)
		}
	}
	if got := g.Secrets([]string{"B=value", "D=other"}); !slices.Equal(got, []string{"value"}) {
		t.Errorf("Secrets = %v", got)
	}
	if g, err = ParseGrants("a/own=URL; a/*=URL:Setup,REGION:plain,BOTH:plain:setup; a/*=REGION:plain,URL; a/strict=REGION,REGION:plain"); err != nil {
		t.Fatal(err)
	}
	for repo, want := range map[string]string{ //nolint:gosec // A dummy password.
		"a/any":    "{[REGION] [BOTH=b URL=https://u:p%40ss@host] [https://u:p%40ss@host p@ss]}",
		"a/own":    "{[REGION URL] [BOTH=b] [https://u:p%40ss@host p@ss]}",
		"a/strict": "{[REGION] [BOTH=b URL=https://u:p%40ss@host] [us-east-1 https://u:p%40ss@host p@ss]}",
		"b/other":  "{[] [] []}",
	} {
		if got := fmt.Sprint(g.For(repo, []string{"URL=https://u:p%40ss@host", "REGION=us-east-1", "BOTH=b"})); got != want {
			t.Errorf("For(%s) = %s, want %s", repo, got, want)
		}
	}
	for _, entry := range []string{"acme=A", "a/b", "a/b=", "*/*=A", "a/b=A=hunter2", "a/b=RALPH_APP_ID:setup", "a/b=A:hunter2"} {
		_, err := ParseGrants("a/b=A;" + entry)
		if err == nil || !strings.Contains(err.Error(), "entry 2") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
