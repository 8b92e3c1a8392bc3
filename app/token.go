package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v62/github"
)

const (
	tokenLife = time.Hour
	// A token is replaced when it has less than this left.
	apiMargin = 2 * time.Minute
	gitMargin = 10 * time.Minute
	// redactAfterExpiry covers output that is written a while after it was captured.
	redactAfterExpiry = time.Hour
)

// Token is a password for git, with the user name x-access-token.
type Token struct {
	Value string
	// Workflows reports whether the token may change workflow files.
	Workflows bool
}

// String hides the value from anything that prints a Token.
func (Token) String() string { return "[REDACTED]" }

// scope is what a token reaches: one repository or, with repo zero, a whole installation for reading only.
type scope struct{ installation, repo int64 }

type minted struct {
	Token
	expires time.Time
	// permissions is empty if the server does not say.
	permissions map[string]string
}

// tokenSlot holds the token of one scope.
type tokenSlot struct {
	// minting is a lock that a context can give up on: callers who arrive together share one token.
	minting chan struct{}
	current atomic.Pointer[minted]
}

func (a *App) slot(s scope) *tokenSlot {
	a.mu.Lock()
	defer a.mu.Unlock()
	slot, ok := a.tokens.Get(s)
	if !ok {
		slot = &tokenSlot{minting: make(chan struct{}, 1)}
		a.tokens.Add(s, slot)
	}
	return slot
}

// token returns a token for s that has margin left, or else a new one.
func (a *App) token(ctx context.Context, s scope, margin time.Duration) (Token, error) {
	slot := a.slot(s)
	select {
	case slot.minting <- struct{}{}:
		defer func() { <-slot.minting }()
	case <-ctx.Done():
		return Token{}, ctx.Err()
	}
	if t := slot.current.Load(); t != nil && time.Until(t.expires) >= margin {
		return t.Token, nil
	}
	var t *minted
	options, err := a.tokenOptions(ctx, s)
	if err == nil {
		t, err = a.mint(ctx, s.installation, options)
	}
	if err != nil {
		return Token{}, fmt.Errorf("getting a token for installation %d: %w", s.installation, err)
	}
	slot.current.Store(t)
	return t.Token, nil
}

// mint asks for a token itself, rather than through ghinstallation.Transport, which keeps a revoked token,
// sends it to any host, and cannot decode the answer for a repository with a multi-select custom property.
func (a *App) mint(ctx context.Context, installation int64, options *github.InstallationTokenOptions) (*minted, error) {
	c := a.asApp()
	c.limits = a.limitsOf(installation)
	path := fmt.Sprintf("app/installations/%d/access_tokens", installation)
	ans, err := c.do(ctx, call{method: http.MethodPost, path: path, body: options, changesNothing: true})
	if err != nil {
		return nil, mintError(err)
	}
	var granted struct {
		Token       string            `json:"token"`
		ExpiresAt   time.Time         `json:"expires_at"`
		Permissions map[string]string `json:"permissions"`
	}
	if err := decode(ans.body, &granted); err != nil {
		return nil, err
	}
	if granted.Token == "" {
		return nil, errors.New("GitHub's answer holds no token")
	}
	life := tokenLife
	if !granted.ExpiresAt.IsZero() {
		life = min(granted.ExpiresAt.Sub(serverTime(ans.header)), tokenLife)
	}
	a.cfg.Redactor.AddFor(tokenLife+redactAfterExpiry, granted.Token)
	token := Token{Value: granted.Token, Workflows: granted.Permissions["workflows"] == "write"}
	// Round drops the monotonic reading, which stands still while a laptop sleeps.
	return &minted{Token: token, permissions: granted.Permissions, expires: time.Now().Add(life).Round(0)}, nil
}

// mintError makes sure that a refused token is never taken for a missing issue or feature.
func mintError(err error) error {
	e, ok := errors.AsType[*statusError](err)
	switch {
	case !ok, isTransient(err):
		return final(err)
	case e.status == http.StatusUnauthorized:
		return badKey(err)
	case e.status == http.StatusNotFound, errors.Is(e, ErrGone),
		e.status == http.StatusUnprocessableEntity && !e.says("permission"):
		return fmt.Errorf("%w: %s", ErrGone, e.Error())
	}
	return errors.New(e.Error())
}

func badKey(err error) error {
	return fmt.Errorf("%w (check that RALPH_APP_ID and the private key are the same App's, and this machine's clock)", err)
}

func (a *App) tokenOptions(ctx context.Context, s scope) (*github.InstallationTokenOptions, error) {
	if s.repo != 0 {
		return &github.InstallationTokenOptions{RepositoryIDs: []int64{s.repo}}, nil
	}
	// Asking for a permission that the installation lacks is an error, so see what it has.
	in, err := get[wireInstallation](ctx, a.asApp(), fmt.Sprintf("app/installations/%d", s.installation))
	if hasStatus(err, http.StatusUnauthorized) {
		return nil, badKey(err)
	}
	if optional(err) != nil {
		return nil, err
	}
	read := func(name string) *string {
		if in.Permissions == nil && name != "actions" && name != "checks" && name != "statuses" {
			return new("read") // The server does not say; no run works without these.
		}
		if in.Permissions[name] == "" && name != "metadata" {
			return nil
		}
		return new("read")
	}
	return &github.InstallationTokenOptions{Permissions: &github.InstallationPermissions{
		Metadata: read("metadata"), Contents: read("contents"), Issues: read("issues"), PullRequests: read("pull_requests"),
		Checks: read("checks"), Actions: read("actions"), Statuses: read("statuses"),
	}}, nil
}

// scopedTokens is the tokenSource of one scope.
type scopedTokens struct {
	app   *App
	scope scope
}

func (s scopedTokens) token(ctx context.Context) (string, error) {
	t, err := s.app.token(ctx, s.scope, apiMargin)
	return t.Value, err
}

func (s scopedTokens) reject(token string) bool {
	slot := s.app.slot(s.scope)
	if t := slot.current.Load(); t != nil && t.Value == token {
		slot.current.CompareAndSwap(t, nil)
	}
	return true
}

// GitToken returns a token for this repository alone, with at least ten minutes left.
func (r *Repo) GitToken(ctx context.Context) (Token, error) {
	if err := r.mayWrite(); err != nil {
		return Token{}, err
	}
	return r.app.token(ctx, r.scope, gitMargin)
}

// ReadToken returns a new token that can only read the contents of one repository, given as "owner/name".
// The error is ErrNotFound when the App is not installed there.
func (a *App) ReadToken(ctx context.Context, fullName string) (string, error) {
	owner, name, _ := strings.Cut(fullName, "/")
	in, err := get[wireInstallation](ctx, a.asApp(), repoName{owner, name}.path()+"/installation")
	if err != nil {
		return "", doing(err, "finding the App's installation on %s", fullName)
	}
	t, err := a.mint(ctx, in.ID, &github.InstallationTokenOptions{
		Repositories: []string{name}, Permissions: &github.InstallationPermissions{Contents: new("read")},
	})
	if err != nil {
		return "", doing(err, "getting a token for %s", fullName)
	}
	return t.Value, nil
}

// ForgetToken makes the next call mint a new token. Call it when git is refused one.
func (r *Repo) ForgetToken() {
	r.app.slot(r.scope).current.Store(nil)
}
