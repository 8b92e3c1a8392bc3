package mise

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/egress"
	"ralph/internal/proc/environ"
	"ralph/internal/proc/sandbox"
)

func TestLanesShareOneReadOnlyInstallation(t *testing.T) {
	w := newWorker(t)
	var lanes sync.WaitGroup
	for range 3 {
		plain := w.checkout()
		lanes.Go(func() {
			site, missing := provide(t, w, plain, tool("pnpm", "90.1"))
			if got := shell(t, site, "pnpm; echo $npm_config_manage_package_manager_versions"); got != "90.1.4\nfalse" || missing != "" {
				t.Errorf("pnpm says %q, and this is missing: %s", got, missing)
			}
			program, _ := site.LookPath("pnpm")
			for _, script := range []string{"echo >>" + program, "touch " + program + "2", "ls " + w.Dir + "/outcomes"} {
				wantText(t, script, shell(t, site, script+" || echo refused"), "refused")
			}
			if strings.Contains(environ.Get(plain.Env, "PATH"), w.Dir) || slices.Contains(plain.Sandbox.Read, w.installs()) {
				t.Error("the caller's site was changed")
			}
		})
	}
	lanes.Wait()
	asked := w.requests.Load()
	provide(t, w, w.checkout(), tool("pnpm", "90.1"))
	if downloads, again := w.downloads.Load(), w.requests.Load()-asked; downloads != 1 || again != 0 {
		t.Errorf("%d downloads, and %d requests once it was installed; want 1 and 0", downloads, again)
	}
}

func TestTheNearestVersionIsUsedAndReported(t *testing.T) {
	w := newWorker(t)
	site, missing := provide(t, w, w.checkout(), tool("pnpm", "90.1.2"))
	wantText(t, "the reason", missing, "pnpm 90.1.2", "90.1.4 is used")
	wantText(t, "pnpm's version", shell(t, site, "pnpm"), "90.1.4")
}

func TestAVersionThatDoesNotRunIsPassedOver(t *testing.T) {
	w := newWorker(t)
	site, missing := provide(t, w, w.checkout(), tool("pnpm", "90.1.0 || 90.3"))
	if got := shell(t, site, "pnpm"); got != "90.1.0" || missing != "" {
		t.Errorf("pnpm says %q, and this is missing: %s", got, missing)
	}
}

func TestAFailureIsRememberedForAWhile(t *testing.T) {
	w := newWorker(t)
	absent := tool("npm:absent", "1")
	_, first := provide(t, w, w.checkout(), absent)
	wantText(t, "the reason", first, "npm:absent 1", "not on PATH", "mise could not install it", "ralph.json")
	asked := w.requests.Load()
	if _, second := provide(t, w, w.checkout(), absent); second != first || w.requests.Load() != asked {
		t.Errorf("the registry was asked again at once, and the reason is: %s", second)
	}
	w.age(failureLifetime)
	if provide(t, w, w.checkout(), absent); w.requests.Load() == asked {
		t.Error("the registry was never asked again")
	}
}

func TestAnOldInstallationOutlastsItsRegistry(t *testing.T) {
	w := newWorker(t)
	provide(t, w, w.checkout(), tool("npm:pnpm", "90.2"))
	w.age(successLifetime)
	w.profile.Environ = append(w.profile.Environ, "NPM_CONFIG_REGISTRY="+environ.Get(w.profile.Environ, "NPM_CONFIG_REGISTRY")+"/gone")
	asked := w.requests.Load()
	site, missing := provide(t, w, w.checkout(), tool("npm:pnpm", "90.2"))
	if got := shell(t, site, "pnpm"); got != "90.2.0" || missing != "" || w.requests.Load() == asked {
		t.Errorf("after %d requests pnpm says %q, and this is missing: %s", w.requests.Load()-asked, got, missing)
	}
}

// age makes every outcome older.
func (w *worker) age(by time.Duration) {
	w.Helper()
	paths, _ := filepath.Glob(filepath.Join(w.Dir, "outcomes", "*"))
	for _, path := range paths {
		o := readOutcome(path)
		o.At = o.At.Add(-by)
		if err := o.save(path); err != nil {
			w.Fatal(err)
		}
	}
}

func TestMiseReadsNoConfiguration(t *testing.T) {
	w := newWorker(t)
	// Without the sandbox, only mise's own settings keep it from these files.
	w.profile.Enabled = false
	site := w.checkout()
	for _, dir := range []string{site.Dir, w.Dir} {
		if err := os.WriteFile(filepath.Join(dir, "mise.toml"), []byte("this is not TOML"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, missing := provide(t, w, site, tool("pnpm", "90.2")); missing != "" {
		t.Error(missing)
	}
}

// bare returns an installer for a worker that has only these programs, and a site there.
func bare(t *testing.T, scripts map[string]string) (Installer, proc.Site) {
	env := []string{"PATH=" + programs(t, scripts)}
	return Installer{Dir: t.TempDir(), Site: func(l sandbox.Layout) (proc.Site, error) {
		return proc.Site{Dir: l.Checkout, Env: env}, nil
	}}, proc.Site{Dir: t.TempDir(), Temp: t.TempDir(), Env: env}
}

func TestWhatIsOnPathIsUsedOrReported(t *testing.T) {
	installer, site := bare(t, map[string]string{
		"node": "echo v20.20.2", "python3": "echo Python 3.11.7", "go": `[ "$1" = version ] && echo go version go1.22 linux/amd64`,
		"java": `echo 'openjdk version "1.8.0_392"' >&2`, "mvn": "echo Apache Maven 3.8.7", "ruff": "exit 1",
		"golangci-lint": "echo 'golangci-lint has version (devel) built with go1.26.2'",
	})
	for _, p := range []Provider{installer, OnPath{}} {
		_, missing := provide(t, p, site, tool("nodejs", ">=18"), tool("python", "~=3.10"), tool("go", "1.22.x"),
			tool("java", "8"), tool("maven", "3"), tool("ruff", "latest"))
		if missing != "" {
			t.Errorf("%T misses: %s", p, missing)
		}
		_, missing = provide(t, p, site, tool("node", "24"), tool("just", ""), tool("ruff", "0.9"))
		wantText(t, "the reasons", missing, "node 24, but PATH has 20.20.2", "just, but it is not on PATH", "does not tell its version")
		_, unknown := provide(t, p, site, tool("golangci-lint", "1"))
		wantText(t, "the reason", unknown, "does not tell its version")
		if _, installs := p.(Installer); installs != strings.Contains(missing, "no mise") {
			t.Errorf("%T says: %s", p, missing)
		}
	}
}

func TestOnlyPackagesOfARegistryReachMise(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	installer, site := bare(t, map[string]string{"node": "echo v22.0.0", Program: ": >" + ran})
	for _, refused := range []config.Tool{
		tool("asdf:owner/plugin", ""), tool("vfox:owner/plugin", ""), tool("http:tool", ""), tool("github:owner/repo", ""),
		tool("npm:owner/repo", ""), tool("pipx:owner/repo", ""), tool("go:../x", ""), tool("owner/repo", ""), tool("--help", ""),
		tool("node", "ref:main"), tool("node", "path:/tmp"), tool("node", "{{exec(command='id')}}"),
	} {
		_, missing := provide(t, installer, site, refused)
		wantText(t, refused.Name+" "+refused.Version, missing, "cannot be provided")
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("mise ran")
	}
	provide(t, installer, site, tool("npm:@scope/cli", ""))
	if _, err := os.Stat(ran); err != nil {
		t.Error("mise did not run for a package")
	}
}

func TestACancellationIsNoFailure(t *testing.T) {
	installer, site := bare(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, missing, err := installer.Provide(ctx, site, []config.Tool{tool("just", "")}); !errors.Is(err, context.Canceled) || missing != nil {
		t.Errorf("got %v and %v, want only the cancellation", missing, err)
	}
}

func TestAToolFollowsWhatItNeeds(t *testing.T) {
	requests, _ := plan([]config.Tool{tool("npm", "9"), tool("maven", ""), tool("nodejs", "22"), tool("node", "20")})
	var order []string
	for _, r := range requests {
		order = append(order, r.name+"@"+r.tool.Version)
	}
	if want := []string{"node@22", "npm@9", "java@", "maven@"}; !slices.Equal(order, want) {
		t.Errorf("the order is %v, want %v", order, want)
	}
}

func TestInstallsWithTheNetworkClosed(t *testing.T) {
	w := newWorker(t)
	w.network = egress.Policy{}.WithMirrors(w.profile.Environ)
	site, missing := provide(t, w, w.checkout(), tool("pnpm", "90.1.4"))
	if got := shell(t, site, "pnpm"); got != "90.1.4" || missing != "" {
		t.Errorf("pnpm says %q, and this is missing: %s", got, missing)
	}
}
