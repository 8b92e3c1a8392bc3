package fakehub

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/gorilla/mux"
)

// lfsStorage is a repository's Git LFS objects. They are served from a second origin by signed links, as on GitHub.
type lfsStorage struct {
	objects map[string]string
	// signature is part of every link.
	signature string
}

func lfsID(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// LFSPointer returns what git stores for a file that Git LFS holds.
func LFSPointer(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", lfsID(content), len(content))
}

// LFS is the content of a file that is committed as a pointer, with its object in the repository's LFS storage.
func LFS(content string) string { return lfsMark + content }

const lfsMark = "\x00fakehub-lfs:"

// HasLFS reports whether the repository's LFS storage holds an object with that content.
func (r *Repo) HasLFS(content string) bool {
	defer r.lock()()
	_, held := r.lfs.objects[lfsID(content)]
	return held
}

func newLFSStorage() lfsStorage {
	return lfsStorage{objects: map[string]string{}, signature: rand.Text()}
}

type lfsObjectJSON struct {
	OID     string                 `json:"oid"`
	Size    int64                  `json:"size"`
	Actions map[string]lfsLinkJSON `json:"actions,omitempty"`
	Error   *lfsErrorJSON          `json:"error,omitempty"`
}

type lfsLinkJSON struct {
	Href string `json:"href"`
}

type lfsErrorJSON struct {
	Code    int    `json:"code,omitempty"`
	Message string `json:"message"`
}

// serveLFSBatch answers the batch API with the links for basic transfers.
func (h *Hub) serveLFSBatch(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	objects, err := h.lfsBatch(req)
	var answer any = map[string]any{"transfer": "basic", "objects": objects}
	if err != nil {
		w.WriteHeader(asRefusal(err).code)
		answer = lfsErrorJSON{Message: asRefusal(err).Message}
	}
	_ = json.NewEncoder(w).Encode(answer) // The client has gone.
}

func (h *Hub) lfsBatch(req *http.Request) ([]lfsObjectJSON, error) {
	var in struct {
		Operation string
		Objects   []lfsObjectJSON
	}
	service := ""
	if json.NewDecoder(req.Body).Decode(&in) == nil {
		service = map[string]string{"download": uploadPack, "upload": receivePack}[in.Operation]
	}
	if service == "" {
		return nil, unprocessable("Invalid batch request")
	}
	vars := mux.Vars(req)
	r := h.repoByName(vars["owner"], strings.TrimSuffix(vars["repo"], ".git"))
	if _, err := h.admitGit(req, r, service); err != nil {
		return nil, err
	}
	defer r.lock()()
	if r.settings.LFSFull && service == receivePack {
		return nil, refuse(http.StatusForbidden, "This repository exceeded its LFS budget.")
	}
	for i := range in.Objects {
		object := &in.Objects[i]
		switch _, held := r.lfs.objects[object.OID]; {
		case held == (service == uploadPack):
			link := fmt.Sprintf("%s/lfs-objects/%s/%s/%s?signature=%s", h.blobURL, r.owner, r.name, object.OID, r.lfs.signature)
			object.Actions = map[string]lfsLinkJSON{in.Operation: {link}}
		case !held:
			object.Error = &lfsErrorJSON{http.StatusNotFound, "Object does not exist on the server"}
		}
	}
	return in.Objects, nil
}

// serveLFSObject refuses a request that brings a token as well as its signature, as GitHub's storage does.
func (h *Hub) serveLFSObject(w http.ResponseWriter, req *http.Request) {
	vars := mux.Vars(req)
	r := h.repoByName(vars["owner"], vars["repo"])
	if r == nil || req.URL.Query().Get("signature") != r.lfs.signature || req.Header.Get("Authorization") != "" {
		http.Error(w, "The link's signature must be the only credential.", http.StatusBadRequest)
		return
	}
	body, err := io.ReadAll(req.Body)
	unlock := r.lock()
	if err == nil && req.Method == http.MethodPut && lfsID(string(body)) == vars["oid"] {
		r.lfs.objects[vars["oid"]] = string(body)
	}
	content, held := r.lfs.objects[vars["oid"]]
	unlock()
	switch {
	case !held:
		http.Error(w, "There is no object with that id.", http.StatusNotFound)
	case req.Method == http.MethodGet:
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = io.WriteString(w, content) // The client has gone.
	}
}

var addedPointer = regexp.MustCompile(`(?m)^[+ ]version https://git-lfs\S+\n(?:-.*\n)*\+oid sha256:([0-9a-f]{64})$`)

// vetLFS refuses new commits that point to objects which were not uploaded.
func (r *Repo) vetLFS(p *Push) error {
	if p.New == "" {
		return nil
	}
	patches, err := r.git("", "log", "-p", "-G^oid sha256:", "--format=", p.New, "--not", "--all")
	for _, match := range addedPointer.FindAllStringSubmatch(patches, -1) {
		if _, held := r.lfs.objects[match[1]]; !held {
			return &rejection{
				reason: "pre-receive hook declined", status: 422,
				detail: "error: GH008: Your push referenced at least 1 unknown Git LFS object:\n    " + match[1] + "\n",
			}
		}
	}
	return err
}
