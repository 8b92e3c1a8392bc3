package fakehub

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gorilla/mux"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	flushPacket = "0000"
)

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

// serveGit speaks git's smart HTTP protocol.
func (h *Hub) serveGit(w http.ResponseWriter, req *http.Request) {
	vars := mux.Vars(req)
	service := cmp.Or(vars["service"], req.URL.Query().Get("service"))
	repo := h.repoByName(vars["owner"], strings.TrimSuffix(vars["repo"], ".git"))
	g, err := h.admitGit(req, repo, service)
	if err != nil {
		e := asRefusal(err)
		if e.code == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		}
		http.Error(w, e.Message, e.code)
		return
	}
	advertise, kind := req.Method == http.MethodGet, "result"
	if advertise {
		kind = "advertisement"
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-"+kind)
	w.Header().Set("Cache-Control", "no-cache")
	switch {
	case service == uploadPack:
		err = repo.upload(w, req, advertise)
	case advertise:
		_, err = io.WriteString(w, repo.advertiseForPush())
	default:
		err = repo.receive(w, req.Body, g)
	}
	if err != nil && entryOf(req).Status == 0 {
		http.Error(w, err.Error(), asRefusal(err).code)
	}
}

func (h *Hub) admitGit(req *http.Request, repo *Repo, service string) (*grant, error) {
	if service == uploadPack && repo != nil && repo.isPublic() {
		if _, err := h.authenticate(req); err != nil && credential(req) != "" {
			return nil, err
		}
		defer repo.lock()()
		return nil, repo.materialise()
	}
	if _, _, basic := req.BasicAuth(); !basic { // Git does not take bearer tokens.
		return nil, errBadCredentials
	}
	g, err := h.authenticate(req)
	if err != nil {
		return nil, err
	}
	notFound := refuse(http.StatusNotFound, "Repository not found.")
	if repo == nil {
		return nil, notFound
	}
	defer repo.lock()()
	switch held := repo.access(g); {
	case held == nil:
		return nil, notFound
	case service != uploadPack && service != receivePack:
		return nil, refuse(http.StatusForbidden, "Please upgrade your git client.")
	case !held.allow("contents", "read"), service == receivePack && !held.allow("contents", "write"):
		return nil, refuse(http.StatusForbidden, "Write access to repository not granted.")
	case service == receivePack && repo.settings.Archived:
		return nil, refuse(http.StatusForbidden, "This repository was archived so it is read-only.")
	}
	return g, repo.materialise()
}

func (r *Repo) isPublic() bool {
	defer r.lock()()
	return r.settings.Public
}

// upload serves a fetch. It takes no lock, so a slow client holds nobody up.
func (r *Repo) upload(w io.Writer, req *http.Request, advertise bool) error {
	ctx, cancel := context.WithTimeout(req.Context(), gitTimeout)
	defer cancel()
	args, protocol := []string{"upload-pack", "--stateless-rpc"}, req.Header.Get("Git-Protocol")
	if advertise {
		args = append(args, "--advertise-refs")
		if _, err := io.WriteString(w, packet("# service="+uploadPack+"\n")+flushPacket); err != nil {
			return err
		}
	}
	cmd := r.command(ctx, append(args, ".")...)
	cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+protocol)
	cmd.Stdin, cmd.Stdout = req.Body, w
	return cmd.Run()
}
