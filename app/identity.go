package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"ralph/internal/trigger"
)

const accountLookupTimeout = 5 * time.Second

// Identity is who the App is, and what it asks for.
type Identity struct {
	ID   int64
	Slug string
	// Login is the App's account, slug[bot].
	Login string
	// Name and Email are the author of the App's commits.
	Name, Email string
	HTMLURL     string
	Permissions map[string]string
	Events      []string

	// latest is the App as GitHub last described it.
	latest *atomic.Pointer[Identity]
}

// Is reports whether login is the App's account, which follows a rename that came after the identity was read.
func (id Identity) Is(login string) bool {
	if id.latest != nil {
		id.Login = id.latest.Load().Login
	}
	return strings.EqualFold(login, id.Login)
}

// InstallURL returns the page on which to install the App.
func (id Identity) InstallURL() string { return installURL(id.HTMLURL) }

func installURL(htmlURL string) string { return strings.TrimRight(htmlURL, "/") + "/installations/new" }

// Identity authenticates the App. GitHub is asked once, and again when the App may have been renamed.
func (a *App) Identity(ctx context.Context) (Identity, error) {
	registered, err := a.registered(ctx)
	if err != nil {
		return Identity{}, err
	}
	if a.email.Load() == nil {
		email := a.lookUpEmail(ctx, registered.Login)
		if ctx.Err() != nil {
			return Identity{}, ctx.Err()
		}
		a.email.CompareAndSwap(nil, &email)
	}
	id := *registered
	id.Email, id.Permissions, id.Events = *a.email.Load(), maps.Clone(id.Permissions), slices.Clone(id.Events)
	return id, nil
}

// registered returns the identity less its email.
func (a *App) registered(ctx context.Context) (*Identity, error) {
	if id := a.registration.Load(); id != nil {
		return id, nil
	}
	return a.register(ctx)
}

// RefreshIdentity asks GitHub who the App is now.
func (a *App) RefreshIdentity(ctx context.Context) error {
	_, err := a.register(ctx)
	return err
}

// botLogin finds the bots' accounts in an answer. Within someone's text the quotes would be escaped.
var botLogin = regexp.MustCompile(`"login":\s*"([^"\\]+\[bot\])"`)

// noticeRename asks who the App is when an answer names a bot that is not known to be another. After a rename, GitHub
// shows all that the App has ever written under its new name.
func (a *App) noticeRename(ctx context.Context, body []byte) error {
	id, asked := a.registration.Load(), false
	if id == nil {
		return nil
	}
	for _, match := range botLogin.FindAllSubmatch(body, -1) {
		login := string(match[1])
		key := "own account " + login
		if id.Is(login) || a.refusals.within(key, featureMemory) {
			continue
		}
		if !asked {
			if err := a.RefreshIdentity(ctx); err != nil {
				return err
			}
		}
		if asked = true; !id.Is(login) {
			a.refusals.add(key, "")
		}
	}
	return nil
}

func (a *App) register(ctx context.Context) (*Identity, error) {
	app, err := get[struct {
		Slug        string            `json:"slug"`
		HTMLURL     string            `json:"html_url"`
		Permissions map[string]string `json:"permissions"`
		Events      []string          `json:"events"`
	}](ctx, a.asApp(), "app")
	switch {
	case hasStatus(err, http.StatusUnauthorized):
		err = badKey(err)
	case unavailable(err):
		err = fmt.Errorf("%s (check RALPH_APP_ID, and that RALPH_GITHUB_API_URL, now %s, is the API's address)", err.Error(), a.server.base)
	case err == nil && app.Slug == "":
		err = errors.New("GitHub's answer does not name the App")
	}
	if err != nil {
		return nil, fmt.Errorf("authenticating as App %d: %w", a.cfg.AppID, err)
	}
	login := app.Slug + "[bot]"
	id := &Identity{
		ID: a.cfg.AppID, Slug: app.Slug, Login: login, Name: login,
		HTMLURL:     cmp.Or(app.HTMLURL, webURL(a.server.base)+"/apps/"+app.Slug),
		Permissions: app.Permissions, Events: app.Events, latest: &a.registration,
	}
	a.registration.Store(id)
	return id, nil
}

// lookUpEmail returns the address by which GitHub links a commit to the App's account. The account's number needs
// a call that a JWT may not make, so it is anonymous; where that is refused, the address goes without the number.
func (a *App) lookUpEmail(ctx context.Context, login string) string {
	ctx, cancel := context.WithTimeout(ctx, accountLookupTimeout)
	defer cancel()
	email := login + "@users.noreply.github.com"
	if strings.HasSuffix(a.server.base.Path, "/api/v3/") {
		email = login + "@users.noreply." + a.server.base.Hostname()
	}
	var account struct {
		ID int64 `json:"id"`
	}
	ans, err := plainClient(a.server, nil).try(ctx, call{method: http.MethodGet, path: "users/" + url.PathEscape(login)}, "")
	if err != nil || decode(ans.body, &account) != nil || account.ID == 0 {
		return email
	}
	return fmt.Sprintf("%d+%s", account.ID, email)
}

// isOwn returns a test for the App's own account.
func (a *App) isOwn(ctx context.Context) (func(wireUser) bool, error) {
	id, err := a.registered(ctx)
	if err != nil {
		return nil, err
	}
	return func(u wireUser) bool { return id.Is(u.Login) }, nil
}

// Installation is the App on one account.
type Installation struct {
	ID          int64
	Account     string
	Suspended   bool
	Permissions map[string]string
}

type wireInstallation struct {
	ID      int64 `json:"id"`
	Account struct {
		Login string `json:"login"`
		Slug  string `json:"slug"` // An enterprise has no login.
	} `json:"account"`
	SuspendedAt string            `json:"suspended_at,omitempty"`
	Permissions map[string]string `json:"permissions"`
}

// Installations lists where the App is installed.
func (a *App) Installations(ctx context.Context) ([]Installation, error) {
	all, err := list[wireInstallation](ctx, a.asApp(), "app/installations", nil)
	return convert(all, nil, func(in wireInstallation) Installation {
		return Installation{
			ID: in.ID, Account: cmp.Or(in.Account.Login, in.Account.Slug),
			Suspended: in.SuspendedAt != "", Permissions: in.Permissions,
		}
	}), doing(err, "listing the App's installations")
}

// Repositories lists an installation's repositories, less those that are archived or disabled.
func (a *App) Repositories(ctx context.Context, installation int64) ([]trigger.Repo, error) {
	all, err := list[wireRepo](ctx, a.asInstallation(scope{installation: installation}), "installation/repositories", nil)
	return convert(all, func(w wireRepo) bool { return !w.Archived && !w.Disabled }, func(w wireRepo) trigger.Repo {
		info := w.info()
		return trigger.Repo{Installation: installation, ID: w.ID, Owner: info.Owner, Name: info.Name}
	}), doing(err, "listing the repositories of installation %d", installation)
}

// Find returns the repository "owner/name". The error is ErrNotFound when the App is not installed there.
func (a *App) Find(ctx context.Context, fullName string) (trigger.Repo, error) {
	owner, name, _ := strings.Cut(fullName, "/")
	path := repoName{owner, name}.path()
	in, err := get[wireInstallation](ctx, a.asApp(), path+"/installation")
	if err != nil {
		return trigger.Repo{}, doing(err, "finding the App's installation on %s", fullName)
	}
	found, err := get[wireRepo](ctx, a.asInstallation(scope{installation: in.ID}), path)
	info := found.info()
	return trigger.Repo{Installation: in.ID, ID: found.ID, Owner: info.Owner, Name: info.Name}, doing(err, "reading %s", fullName)
}
