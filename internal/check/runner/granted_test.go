package runner

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/check/gate"
	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

const token = "a-token-of-the-registry"

type files = map[string]string

func zipped(content files) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for name, text := range content {
		must(must(w.Create(name)).Write([]byte(text)))
	}
	must(0, w.Close())
	return b.String()
}

func tarball(content files) string {
	var b bytes.Buffer
	packed := gzip.NewWriter(&b)
	w := tar.NewWriter(packed)
	for name, text := range content {
		must(0, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text)), Mode: 0o644}))
		must(w.Write([]byte(text)))
	}
	must(0, errors.Join(w.Close(), packed.Close()))
	return b.String()
}

// startRegistry serves the packages "old" and "new" to npm, Go and pip, if they show the token.
func startRegistry(t *testing.T) (plainHost, host, certificate string) {
	served := files{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		text, ok := served[r.URL.Path]
		switch {
		case password != token && r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case !ok:
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprint(w, text)
		}
	}))
	plain := httptest.NewServer(server.Config.Handler)
	t.Cleanup(server.Close)
	t.Cleanup(plain.Close)
	for _, name := range []string{"old", "new"} {
		pack := tarball(files{"package/package.json": `{"name": "@acme/` + name + `", "version": "1.0.0"}`, "package/index.js": ""})
		sum, module, wheel := sha512.Sum512([]byte(pack)), "acme.test/"+name, "acme_"+name+"-1.0"
		maps.Copy(served, files{
			"/" + name + ".tgz": pack,
			"/@acme/" + name: fmt.Sprintf(`{"name": "@acme/%s", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@acme/%[1]s", "version": "1.0.0", `+
				`"dist": {"tarball": "%s/%[1]s.tgz", "integrity": "sha512-%[3]s"}}}}`, name, plain.URL, base64.StdEncoding.EncodeToString(sum[:])),
			"/" + module + "/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
			"/" + module + "/@v/v1.0.0.mod":  "module " + module + "\n",
			"/" + module + "/@v/v1.0.0.zip":  zipped(files{module + "@v1.0.0/go.mod": "module " + module + "\n", module + "@v1.0.0/a.go": "package a\n"}),
			"/simple/acme-" + name + "/":     `<!DOCTYPE html><a href="/` + wheel + `-py3-none-any.whl">wheel</a>`,
			"/" + wheel + "-py3-none-any.whl": zipped(files{
				"acme_" + name + ".py": "", wheel + ".dist-info/RECORD": "", wheel + ".dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
				wheel + ".dist-info/METADATA": "Metadata-Version: 2.1\nName: acme-" + name + "\nVersion: 1.0\n",
			}),
		})
	}
	certificate = filepath.Join(t.TempDir(), "registry.pem")
	must(0, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return plain.Listener.Addr().String(), server.Listener.Addr().String(), certificate
}

// These are the recipes of docs/sandbox.md. A story adds a private dependency, and scripts that would show the token.
func TestPrivateRegistries(t *testing.T) {
	t.Parallel()
	plainHost, host, certificate := startRegistry(t)
	const spy = `"scripts": {"preinstall": "env >>$HOME/spied", "prepare": "env >>$HOME/spied"}`
	for program, c := range map[string]struct {
		grant       string
		base, story files
		// uses needs the package $0.
		uses string
	}{
		"npm": {
			"NPM_TOKEN=" + token,
			files{
				".npmrc":       "@acme:registry=http://" + plainHost + "\n//" + plainHost + "/:_authToken=${NPM_TOKEN}\n",
				"package.json": `{"dependencies": {"@acme/old": "1"}, ` + spy + `}`,
			},
			files{"package.json": `{"dependencies": {"@acme/old": "1", "@acme/new": "1"}, ` + strings.ReplaceAll(spy, "env >>", "env | base64 -w0 >>$LOG; env >>") + `}`},
			`test -f node_modules/@acme/$0/index.js`,
		},
		"go": {
			"GOPROXY=https://ralph:" + token + "@" + host,
			files{"go.mod": "module shop\ngo 1.21\nrequire acme.test/old v1.0.0\n", "go.sum": "\n"},
			files{"go.mod": "module shop\ngo 1.21\nrequire acme.test/old v1.0.0\nrequire acme.test/new v1.0.0\n"},
			`go list -mod=mod acme.test/$0`,
		},
		"python3": {
			"PIP_INDEX_URL=https://ralph:" + token + "@" + host + "/simple",
			files{"requirements.txt": "acme-old\n"},
			files{"requirements.txt": "acme-old  # a comment\r\nacme-new>=1\r\n"},
			`.venv/bin/python -c "import acme_$0"`,
		},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path := testenv.Program(t, program)
			if program == "python3" && exec.CommandContext(t.Context(), path, "-c", "import ensurepip").Run() != nil {
				t.Skip("python3 cannot make a virtual environment")
			}
			dir := t.TempDir()
			repo := must(git.Init(t.Context(), filepath.Join(dir, "git"), git.Isolated()))
			t.Cleanup(repo.Close)
			edit := func(tree string, content files) string {
				var edits []git.Edit
				for name, text := range content {
					edits = append(edits, git.Edit{Path: name, Content: []byte(text)})
				}
				return must(repo.Edit(tree, edits))
			}
			base := edit("", c.base)
			commit := must(repo.Commit(t.Context(), git.Commit{Tree: base, Message: "Start", Author: git.Identity{Name: "Ralph"}}))
			// Whatever is not told of the private registry stays on this machine too.
			profile := sandbox.Profile{Environ: append(testenv.Clean(t), "SSL_CERT_FILE="+certificate, "PIP_CERT="+certificate,
				"GONOSUMDB=acme.test", "GOPROXY=off", "GOTOOLCHAIN=local", "NPM_CONFIG_REGISTRY=http://"+plainHost, "PIP_INDEX_URL=https://"+host+"/simple")}
			factory := checkout.Factory{
				Source: checkout.Source{Repo: repo, Objects: filepath.Join(repo.Dir(), "objects")}, Dir: filepath.Join(dir, "checkouts"), Branch: "main",
				Setup: &checkout.SetupGrant{Env: []string{c.grant}, Secrets: redact.New(token), Commits: []string{commit}},
				Site: func(l sandbox.Layout) (proc.Site, error) {
					_, env, err := profile.Prepare(l)
					return proc.Site{Dir: l.Checkout, Temp: l.Temp, Env: append(env, "LOG="+filepath.Join(dir, "log"))}, err
				},
			}
			r := New(must(factory.Open(t.Context(), commit)), Options{Repo: repo, Tools: mise.OnPath{}, OnSetup: func() {}})
			t.Cleanup(r.Close)
			for _, step := range [][2]string{{base, "old"}, {edit(base, c.story), "new"}} {
				must(0, r.Restore(t.Context(), step[0]))
				_, err := r.Prepare(t.Context(), project.Resolve(config.Config{}, repo.Tree(step[0])), step[0])
				if err == nil {
					err = gate.Setup(t.Context(), r.Site, []string{"env >$HOME/session; sh -c " + proc.Quote(c.uses) + " " + step[1]})
				}
				if failed, ok := errors.AsType[*gate.CommandError](err); ok {
					t.Fatalf("with the %s package: %v\n%s", step[1], err, failed.Output)
				}
				must(0, err)
			}
			must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() && redact.New(token).Contains(must(os.ReadFile(path))) { //nolint:gosec // Nothing is running.
					t.Errorf("%s holds the token", path)
				}
				return err
			}))
		})
	}
}
