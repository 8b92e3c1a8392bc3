package git

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // only Go before 1.6.3 passed a Proxy header on
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/test/testenv"
)

func TestARemoteWithIPsGoesOnlyThereAndFollowsNoRedirect(t *testing.T) {
	ctx, root := t.Context(), t.TempDir()
	origin := must(Init(ctx, filepath.Join(root, "lib.git"), Isolated()))
	defer origin.Close()
	head := must(origin.WriteProvisional(must(origin.Edit("", nil)), nil, "First\n"))
	must(origin.git(ctx, "update-ref", "refs/heads/main", head))
	backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("a credential was sent")
		}
		if strings.HasPrefix(r.URL.Path, "/moved.git/") {
			http.Redirect(w, r, "/lib.git/info/refs?service=git-upload-pack", http.StatusMovedPermanently)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()

	// No name under .test resolves, and the server's certificate is for another.
	repo := must(Init(ctx, filepath.Join(t.TempDir(), "git"), testenv.Clean(t, "GIT_SSL_NO_VERIFY=1")))
	defer repo.Close()
	host := strings.Replace(server.URL, "127.0.0.1", "lab.test", 1)
	ips := []netip.Addr{netip.MustParseAddr("127.0.0.1")}
	if _, err := repo.Fetch(ctx, Remote{URL: host + "/moved.git", IPs: ips}, AllBranches); err == nil || !strings.Contains(err.Error(), "301") {
		t.Errorf("fetching through a redirect: %v", err)
	}
	if ids, err := repo.Fetch(ctx, Remote{URL: host + "/lib.git", IPs: ips}, "refs/heads/main"); err != nil || ids[0] != head {
		t.Errorf("fetched %v, %v; want %s", ids, err, head)
	}
}
