package fakehub

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/gorilla/mux"
)

type manifest struct {
	Name        string
	URL         string
	RedirectURL string `json:"redirect_url"`
	Public      bool
	Hook        *struct {
		URL    string
		Active *bool
	} `json:"hook_attributes"`
	Permissions Permissions `json:"default_permissions"`
	Events      []string    `json:"default_events"`
}

// registration is a manifest that a person has accepted, waiting for its code to be exchanged.
type registration struct {
	manifest
	owner   string
	expires time.Time
}

var permissionForEvent = map[string]string{
	"issues": "issues", "issue_comment": "issues", "pull_request": "pull_requests", "pull_request_review": "pull_requests",
	"pull_request_review_comment": "pull_requests", "pull_request_review_thread": "pull_requests", "check_run": "checks", "check_suite": "checks",
	"workflow_run": "actions", "workflow_job": "actions", "push": "contents", "status": "statuses",
}

func (m manifest) hookURL() string {
	if m.Hook == nil || m.Hook.Active != nil && !*m.Hook.Active {
		return ""
	}
	return m.Hook.URL
}

func (m manifest) check() error {
	switch {
	case m.URL == "":
		return errors.New(`"url" wasn't supplied`)
	case len([]rune(m.Name)) > 34:
		return errors.New("name cannot be longer than 34 characters")
	case m.Hook != nil && m.Hook.URL == "":
		return errors.New(`"url" wasn't supplied in hook_attributes`)
	}
	if hook, err := url.Parse(m.hookURL()); err != nil || isLoopback(hook) {
		return errors.New("hook url is not supported because it isn't reachable over the public Internet")
	}
	for _, event := range m.Events {
		needed, known := permissionForEvent[event]
		if known && !m.Permissions.allow(needed, "read") || strings.HasPrefix(event, "installation") {
			return fmt.Errorf("default events are not supported by permissions: %s", event)
		}
	}
	return nil
}

// registerApp plays both GitHub's page and the person who accepts it.
func (h *Hub) registerApp(w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, 1<<20)
	reg := registration{owner: cmp.Or(mux.Vars(req)["org"], "admin"), expires: time.Now().Add(time.Hour)}
	err := json.Unmarshal([]byte(req.PostFormValue("manifest")), &reg.manifest)
	back, badRedirect := url.ParseRequestURI(reg.RedirectURL)
	if err := cmp.Or(err, reg.check(), badRedirect); err != nil {
		http.Error(w, "Invalid GitHub App configuration: "+err.Error(), http.StatusUnprocessableEntity)
		return
	}
	code := rand.Text()
	h.mu.Lock()
	h.manifests[code] = reg
	h.mu.Unlock()
	query := back.Query()
	query.Set("code", code)
	if state := req.FormValue("state"); state != "" {
		query.Set("state", state)
	}
	back.RawQuery = query.Encode()
	w.Header().Set("Location", back.String())
	w.WriteHeader(http.StatusFound)
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// convertManifest replaces the hub's App with the new one, which is installed nowhere.
func convertManifest(c *call) (any, error) {
	h := c.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	reg := h.manifests[c.vars["code"]]
	delete(h.manifests, c.vars["code"])
	if time.Now().After(reg.expires) {
		return nil, errNotFound
	}
	app := *h.app.Load()
	app.ID++
	app.Name, app.Owner, app.Public = cmp.Or(reg.Name, app.Name), reg.owner, reg.Public
	app.Slug = strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(app.Name), "-"), "-")
	app.Login, app.WebhookSecret = app.Slug+"[bot]", ""
	if reg.Hook != nil {
		app.WebhookSecret = rand.Text()
	}
	app.Permissions, app.Events = Permissions{"metadata": "read"}, append([]string{}, reg.Events...)
	maps.Copy(app.Permissions, reg.Permissions)
	h.app.Store(&app)
	h.SetWebhookURL(reg.hookURL())
	for _, in := range h.installations {
		in.removed = true
	}
	return struct {
		appJSON
		ClientID      string  `json:"client_id"`
		ClientSecret  string  `json:"client_secret"`
		WebhookSecret *string `json:"webhook_secret"`
		PEM           string  `json:"pem"`
	}{h.appJSON(&app), app.clientID(), rand.Text(), orNull(app.WebhookSecret), string(app.PrivateKey)}, nil
}

// installEverywhere plays a person who follows the App's installation link and chooses every repository.
func (h *Hub) installEverywhere(w http.ResponseWriter, req *http.Request) {
	if mux.Vars(req)["slug"] != h.app.Load().Slug {
		http.NotFound(w, req)
		return
	}
	owners := map[string]bool{}
	h.mu.Lock()
	for _, r := range h.repos {
		if h.installationOn(r.owner) == nil {
			owners[r.owner] = true
		}
	}
	h.mu.Unlock()
	for owner := range owners {
		h.Install(owner)
	}
	fmt.Fprintln(w, "The App is installed.")
}
