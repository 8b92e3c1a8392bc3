package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// permissions are the fewest with which Ralph works.
var permissions = map[string]string{
	"metadata":      "read",  // repositories, rules, and who may write
	"contents":      "write", // the branch and the record
	"issues":        "write", // the status comment, labels and reactions
	"pull_requests": "write", // the pull request and its review threads
	"checks":        "write", // Ralph's check run, and CI's results
	"actions":       "read",  // the logs of failed jobs
}

// events are those to subscribe to. Writing checks brings check_run and check_suite with it.
var events = []string{
	"issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment", "pull_request_review_thread", "workflow_run",
}

// placeholderHook stands in an inactive webhook, which GitHub still wants an address for.
const placeholderHook = "https://example.com/webhook"

// Manifest describes the App that `ralph setup` asks GitHub to create.
type Manifest struct {
	// APIURL is as in Config.
	APIURL string
	// Name is a suggestion, which the person can change. It may be empty.
	Name string
	// Org owns the App. Empty means the person who is signed in.
	Org string
	// PublicURL is where GitHub can reach Ralph. Without it the webhook is inactive.
	PublicURL string
	// RedirectURL receives the code and State.
	RedirectURL, State string
}

// Form returns the address to which a browser must POST, and the value of the form's one field, "manifest".
func (m Manifest) Form() (action, manifest string, err error) {
	base, err := parseAPIURL(m.APIURL)
	if err != nil {
		return "", "", err
	}
	hook, err := hookURL(m.PublicURL, base)
	if err != nil {
		return "", "", err
	}
	action = webURL(base)
	if m.Org != "" {
		action += "/organizations/" + url.PathEscape(m.Org)
	}
	action += "/settings/apps/new?" + url.Values{"state": {m.State}}.Encode()

	type hookAttributes struct {
		URL    string `json:"url"`
		Active bool   `json:"active"`
	}
	data, err := json.Marshal(struct {
		Name        string            `json:"name,omitempty"`
		Description string            `json:"description"`
		URL         string            `json:"url"`
		Hook        hookAttributes    `json:"hook_attributes"`
		RedirectURL string            `json:"redirect_url"`
		Public      bool              `json:"public"`
		Permissions map[string]string `json:"default_permissions"`
		Events      []string          `json:"default_events"`
	}{
		Name: m.Name, Description: "Turns a labelled issue into a reviewed pull request.",
		URL:         cmp.Or(strings.TrimSuffix(hook, "/webhook"), webURL(base)),
		Hook:        hookAttributes{URL: cmp.Or(hook, placeholderHook), Active: hook != ""},
		RedirectURL: m.RedirectURL, Permissions: permissions, Events: events,
	})
	return action, string(data), doing(err, "writing the manifest")
}

// hookURL returns the webhook's address under a public URL, which may already end in /webhook.
func hookURL(public string, api *url.URL) (string, error) {
	if public = strings.TrimSpace(public); public == "" {
		return "", nil
	}
	u, err := url.Parse(strings.TrimSuffix(strings.TrimRight(public, "/"), "/webhook") + "/webhook")
	if err != nil || !isWebURL(u) || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("the public URL is not a web address: give one such as https://ralph.example.com")
	}
	if isLoopback(u.Hostname()) && !isLoopback(api.Hostname()) {
		return "", fmt.Errorf("GitHub cannot reach %s: give a public URL, or none, so that Ralph polls", u.Host)
	}
	return u.String(), nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}

// webURL returns the site that belongs to an API, with no trailing slash.
func webURL(api *url.URL) string {
	if path, ok := strings.CutSuffix(api.Path, "/api/v3/"); ok {
		return api.Scheme + "://" + api.Host + path
	}
	return api.Scheme + "://" + strings.TrimPrefix(api.Host, "api.") + strings.TrimSuffix(api.Path, "/")
}

// Credentials are those of an App that was just created.
type Credentials struct {
	AppID      int64  `json:"id"`
	Slug       string `json:"slug"`
	HTMLURL    string `json:"html_url"`
	PrivateKey string `json:"pem"`
	// WebhookSecret is empty if GitHub made none.
	WebhookSecret string `json:"webhook_secret"`
}

// String leaves the secrets out.
func (c Credentials) String() string { return fmt.Sprintf("App %d (%s)", c.AppID, c.Slug) }

// InstallURL returns the page on which to install the App.
func (c Credentials) InstallURL() string { return installURL(c.HTMLURL) }

// ConvertManifest exchanges the code that GitHub sent to the RedirectURL for the App's credentials.
func ConvertManifest(ctx context.Context, apiURL, code string) (Credentials, error) {
	srv, err := newServer(apiURL, network)
	if err != nil {
		return Credentials{}, err
	}
	var c Credentials
	path := "app-manifests/" + url.PathEscape(strings.TrimSpace(code)) + "/conversions"
	err = plainClient(srv, nil).send(ctx, call{method: http.MethodPost, path: path}, &c)
	switch {
	case errors.Is(err, ErrNotFound), hasStatus(err, http.StatusUnprocessableEntity):
		err = fmt.Errorf("%w (a code works once, within an hour: run `ralph setup` again)", err)
	case err == nil && (c.AppID == 0 || c.PrivateKey == ""):
		err = errors.New("GitHub's answer lacks the App's id or key")
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("fetching the new App's credentials: %w", err)
	}
	c.HTMLURL = cmp.Or(c.HTMLURL, webURL(srv.base)+"/apps/"+c.Slug)
	return c, nil
}

// Lacks returns the permissions, such as "issues: write", and the events that Ralph needs and the App does not ask for.
func (id Identity) Lacks() (missingPermissions, missingEvents []string) {
	return lacking(id.Permissions), slices.DeleteFunc(slices.Clone(events), func(e string) bool { return slices.Contains(id.Events, e) })
}

// Lacks returns the permissions that Ralph needs and the account has not approved.
func (in Installation) Lacks() []string { return lacking(in.Permissions) }

func lacking(granted map[string]string) []string {
	levels := []string{"read", "write", "admin"}
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(permissions)) {
		if slices.Index(levels, granted[name]) < slices.Index(levels, permissions[name]) {
			missing = append(missing, name+": "+permissions[name])
		}
	}
	return missing
}
