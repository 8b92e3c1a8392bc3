package fakehub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Permissions maps a permission's name to "read" or "write".
type Permissions map[string]string

// DefaultPermissions are those of the App unless [Options] names others. Workflows and statuses are not among them.
func DefaultPermissions() Permissions {
	return Permissions{
		"metadata": "read", "actions": "read",
		"contents": "write", "issues": "write", "pull_requests": "write", "checks": "write",
	}
}

func (p Permissions) allow(name, level string) bool { return p[name] == "write" || p[name] == level }

// App is the GitHub App and its credentials.
type App struct {
	ID            int64
	Name          string
	Slug          string
	Login         string // of its bot: the slug and "[bot]"
	Owner         string
	PrivateKey    []byte // PEM; the same for every hub in a process, because making one is slow
	WebhookSecret string
	Permissions   Permissions
	Events        []string
	Public        bool

	publicKey *rsa.PublicKey
	// formerLogins are those that its bot had before a rename.
	formerLogins []string
}

// RenameApp gives the App a new slug. As on GitHub, the API then shows all that it ever did under the new login.
// The methods that return comments and the like keep the login of the time.
func (h *Hub) RenameApp(slug string) {
	app := h.App()
	app.formerLogins = append(slices.Clone(app.formerLogins), app.Login)
	app.Name, app.Slug, app.Login = slug, slug, slug+"[bot]"
	h.app.Store(&app)
}

// account returns the login that an account has now, and its id, which a rename leaves as it is.
func (h *Hub) account(login string) (string, int64) {
	if app := h.app.Load(); len(app.formerLogins) > 0 && (login == app.Login || slices.Contains(app.formerLogins, login)) {
		return app.Login, userID(app.formerLogins[0])
	}
	return login, userID(login)
}

// App returns the App as it is now; the manifest flow replaces it.
func (h *Hub) App() App {
	app := *h.app.Load()
	app.PrivateKey = slices.Clone(app.PrivateKey)
	app.Permissions = maps.Clone(app.Permissions)
	app.Events = slices.Clone(app.Events)
	return app
}

var sharedKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func defaultApp(opts Options) (*App, error) {
	key, err := sharedKey()
	if err != nil {
		return nil, fmt.Errorf("making the App's key: %w", err)
	}
	app := &App{
		ID: 4242, Name: "Ralph", Slug: "ralph", Login: "ralph[bot]", Owner: "admin",
		PrivateKey:    pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		WebhookSecret: rand.Text(),
		Permissions:   maps.Clone(opts.Permissions),
		Events:        slices.Clone(opts.Events),
		publicKey:     &key.PublicKey,
	}
	if app.Permissions == nil {
		app.Permissions = DefaultPermissions()
	}
	app.Permissions["metadata"] = "read"
	if app.Events == nil {
		app.Events = []string{
			"issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment", "pull_request_review_thread", "workflow_run",
		}
	}
	return app, nil
}

func (a *App) clientID() string { return fmt.Sprintf("Iv23li%014d", a.ID) }

func (a *App) receives(event string) bool {
	switch event {
	case "installation", "installation_repositories":
		return true
	case "check_run", "check_suite":
		if a.Permissions.allow("checks", "write") {
			return true
		}
	}
	return slices.Contains(a.Events, event)
}

type appJSON struct {
	ID          int64       `json:"id"`
	NodeID      string      `json:"node_id"`
	Slug        string      `json:"slug"`
	Name        string      `json:"name"`
	Owner       userJSON    `json:"owner"`
	HTMLURL     string      `json:"html_url"`
	Permissions Permissions `json:"permissions"`
	Events      []string    `json:"events"`
}

func (h *Hub) appJSON(a *App) appJSON {
	pages := "/apps/"
	if h.opts.Enterprise {
		pages = "/github-apps/"
	}
	return appJSON{
		ID: a.ID, NodeID: nodeID("A", a.ID), Slug: a.Slug, Name: a.Name, Owner: h.userJSON(a.Owner),
		HTMLURL: h.url + pages + a.Slug, Permissions: a.Permissions, Events: a.Events,
	}
}

func getApp(c *call) (any, error) { return c.hub.appJSON(c.hub.app.Load()), nil }

func getHookConfig(c *call) (any, error) {
	config := struct {
		URL         string `json:"url"`
		ContentType string `json:"content_type"`
		Secret      string `json:"secret"`
	}{c.hub.hooks.target(), "json", "********"}
	if c.hub.opts.FormWebhooks {
		config.ContentType = "form"
	}
	return config, nil
}
