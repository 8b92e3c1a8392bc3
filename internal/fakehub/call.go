package fakehub

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gorilla/mux"
)

// call is one API request. If it names a repository, that repository is locked while the handler runs.
type call struct {
	hub    *Hub
	req    *http.Request
	vars   map[string]string
	header http.Header // of the response
	status int         // of a success
	grant  *grant
	repo   *Repo
}

// handler returns the value to send as JSON.
type handler func(*call) (any, error)

func (h *Hub) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		entryOf(req).Route = rt.pattern
		c := &call{hub: h, req: req, vars: mux.Vars(req), header: w.Header(), status: rt.status}
		body, err := c.run(rt)
		if err != nil {
			writeError(w, err)
			return
		}
		if req.Method == http.MethodGet && c.status == http.StatusOK {
			// As on GitHub, an ETag is only good with the token that got it.
			var token []byte
			if c.grant != nil {
				token = []byte(c.grant.token)
			}
			etag := fmt.Sprintf(`"%x"`, sha256.Sum256(append(token, body...)))
			c.header.Set("ETag", "W/"+etag)
			if strings.Contains(req.Header.Get("If-None-Match"), etag) {
				c.status, body = http.StatusNotModified, nil
				c.charge(-1)
			}
		}
		writeJSON(w, c.status, body)
	}
}

func (c *call) run(rt route) ([]byte, error) {
	if err := c.admit(rt); err != nil {
		return nil, err
	}
	if strings.Contains(rt.pattern, repoPrefix) {
		if c.repo = c.hub.repoOf(c.vars); c.repo == nil {
			return nil, errNotFound
		}
		defer c.repo.lock()()
		if err := c.authorise(rt); err != nil {
			return nil, err
		}
	}
	result, err := rt.handle(c)
	if err != nil || result == nil {
		return nil, err
	}
	return json.Marshal(result)
}

func (h *Hub) repoOf(vars map[string]string) *Repo {
	if id, err := strconv.ParseInt(vars["repository_id"], 10, 64); err == nil {
		return h.repoByID(id)
	}
	return h.repoByName(vars["owner"], vars["repo"])
}

// admit checks the credential and takes the request from its budget.
func (c *call) admit(rt route) (err error) {
	switch {
	case rt.needs == needsJWT:
		return c.hub.checkJWT(c.req)
	case rt.needs == needsNothing && credential(c.req) == "":
		return nil
	}
	if c.grant, err = c.hub.authenticate(c.req); err != nil {
		return err
	}
	if rt.needs == needsInstallation && c.grant.installation == nil {
		return refuse(http.StatusForbidden, "You must authenticate with an installation access token.")
	}
	if !c.charge(1) {
		return refuse(http.StatusForbidden, primaryMessage)
	}
	if !c.chargeContent() {
		return refuse(http.StatusForbidden, secondaryMessage)
	}
	return nil
}

// authorise checks a request against the repository that it names.
func (c *call) authorise(rt route) error {
	var held Permissions
	if c.grant != nil {
		if held = c.repo.access(c.grant); held == nil {
			return errNotFound
		}
	}
	reads := c.req.Method == http.MethodGet
	if name, byName := c.vars["repo"]; byName && !strings.EqualFold(name, c.repo.name) {
		rest := strings.TrimPrefix(c.req.URL.RequestURI(), c.hub.apiPrefix()+"/repos/"+c.vars["owner"]+"/"+name)
		c.header.Set("Location", fmt.Sprintf("%s/repositories/%d%s", c.hub.APIURL(), c.repo.id, rest))
		if reads {
			return refuse(http.StatusMovedPermanently, "Moved Permanently")
		}
		return refuse(http.StatusTemporaryRedirect, "Moved Permanently")
	}
	if c.grant == nil {
		return nil
	}
	level := "write"
	if reads {
		level = "read"
	}
	names := strings.Fields(rt.needs)
	if !slices.ContainsFunc(names, func(name string) bool { return held.allow(name, level) }) {
		c.header.Set("X-Accepted-GitHub-Permissions", strings.Join(names, "="+level+"; ")+"="+level)
		return c.grant.forbidden()
	}
	if !reads && c.repo.settings.Archived {
		return errArchived
	}
	return nil
}

func (c *call) decode(into any) error {
	err := json.NewDecoder(c.req.Body).Decode(into)
	var mistyped *json.UnmarshalTypeError
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return nil
	case errors.As(err, &mistyped):
		return unprocessable(fmt.Sprintf("Invalid request.\n\nFor 'properties/%s', %s is not allowed.", mistyped.Field, mistyped.Value))
	}
	return refuse(http.StatusBadRequest, "Problems parsing JSON")
}

// id reads a number from the path. One too large to read is 0, which nothing has.
func (c *call) id(name string) int64 {
	id, err := strconv.ParseInt(c.vars[name], 10, 64)
	if err != nil {
		return 0
	}
	return id
}

func (c *call) query(name string) string { return c.req.URL.Query().Get(name) }

// wants reports whether a query parameter is absent or has the value.
func (c *call) wants(name, value string) bool { return c.query(name) == "" || c.query(name) == value }

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	if body != nil {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has gone needs no answer.
}
