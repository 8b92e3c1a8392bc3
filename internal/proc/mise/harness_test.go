package mise

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

// The registry's versions of pnpm, which no machine has. The last does not run.
var versions = []string{"90.1.0", "90.1.4", "90.2.0", "90.3.0"}

// worker has real mise, the sandbox, and an npm registry on loopback.
type worker struct {
	*testing.T
	Installer
	profile             sandbox.Profile
	network             proc.Network
	requests, downloads atomic.Int64
}

func newWorker(t *testing.T) *worker {
	t.Helper()
	t.Parallel()
	testenv.Program(t, Program)
	testenv.Program(t, "npm")
	if err := sandbox.Available(); err != nil {
		testenv.Skip(t, err.Error())
	}
	w := &worker{T: t}
	registry := httptest.NewServer(w)
	t.Cleanup(registry.Close)
	w.profile = sandbox.Profile{Enabled: true, Environ: testenv.Clean(t, "NPM_CONFIG_REGISTRY="+registry.URL)}
	w.Installer = Installer{Dir: t.TempDir(), Site: func(l sandbox.Layout) (proc.Site, error) {
		policy, env, err := w.profile.Prepare(l)
		return proc.Site{Dir: l.Checkout, Temp: l.Temp, Env: env, Sandbox: policy, Network: w.network}, err
	}}
	return w
}

func (w *worker) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.requests.Add(1)
	if version, ok := strings.CutSuffix(path.Base(r.URL.Path), ".tgz"); ok {
		w.downloads.Add(1)
		_, _ = out.Write(w.tarball(version))
		return
	}
	if r.URL.Path != "/pnpm" {
		http.NotFound(out, r)
		return
	}
	manifests, times := map[string]any{}, map[string]string{}
	for _, version := range versions {
		m := manifest(version)
		m["dist"] = map[string]string{"tarball": fmt.Sprintf("http://%s/pnpm/-/%s.tgz", r.Host, version)}
		manifests[version], times[version] = m, "2020-01-01T00:00:00.000Z"
	}
	_ = json.NewEncoder(out).Encode(map[string]any{
		"name": "pnpm", "versions": manifests, "time": times, "dist-tags": map[string]string{"latest": "90.3.0"},
	})
}

func manifest(version string) map[string]any {
	return map[string]any{"name": "pnpm", "version": version, "bin": map[string]string{"pnpm": "cli.sh"}}
}

func (w *worker) tarball(version string) []byte {
	script := "#!/bin/sh\necho " + version + "\n"
	if version == "90.3.0" {
		script += "exit 1\n"
	}
	described, err := json.Marshal(manifest(version))
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for name, content := range map[string][]byte{"package.json": described, "cli.sh": []byte(script)} {
		headerErr := files.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(content))})
		_, writeErr := files.Write(content)
		err = errors.Join(err, headerErr, writeErr)
	}
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		w.Error(err)
	}
	return archive.Bytes()
}

func (w *worker) checkout() proc.Site {
	w.Helper()
	site, err := w.Site(sandbox.Layout{Checkout: w.TempDir(), Home: w.TempDir(), Temp: w.TempDir(), Cache: w.TempDir()})
	if err != nil {
		w.Fatal(err)
	}
	site, _ = site.Isolate(w.Context(), sandbox.Mounts{Tmp: w.TempDir()}) // as on a worker, which can do without
	w.Cleanup(site.Close)
	return site
}

// provide returns the site, and the reasons for what it lacks, one a line.
func provide(t *testing.T, p Provider, site proc.Site, tools ...config.Tool) (proc.Site, string) {
	t.Helper()
	site, missing, err := p.Provide(t.Context(), site, tools)
	if err != nil {
		t.Error(err)
	}
	var reasons []string
	for _, m := range missing {
		reasons = append(reasons, m.Reason)
	}
	return site, strings.Join(reasons, "\n")
}

// shell returns all that a script prints.
func shell(t *testing.T, site proc.Site, script string) string {
	t.Helper()
	var out bytes.Buffer
	if _, err := site.Run(t.Context(), proc.Command{Argv: proc.Shell(script), Stdout: &out, Stderr: &out}); err != nil {
		t.Error(err)
	}
	return strings.TrimSpace(out.String())
}

// programs returns a directory with a shell script for each name.
func programs(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func tool(name, version string) config.Tool { return config.Tool{Name: name, Version: version} }
