package dashboard

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// pagePath finds the pages, besides the front page, that a visitor is sent on to after signing in.
var pagePath = regexp.MustCompile(`^/?(runs/[0-9]+-[0-9]+(?:/story)?|spend)`)

// nextPage returns the way from the front page to an address, with its query. Any other address leads to the front page.
func nextPage(address string) (page string) {
	path, rawQuery, _ := strings.Cut(address, "?")
	if match := pagePath.FindStringSubmatch(path); match != nil {
		page = match[1]
	}
	given, _ := url.ParseQuery(rawQuery) // what can be read is kept
	query := url.Values{}
	for _, name := range []string{"state", "repo", "q", "page", "per_page", "id"} {
		if given.Has(name) {
			query.Set(name, given.Get(name))
		}
	}
	return strings.TrimSuffix(page+"?"+query.Encode(), "?")
}

// SignInLink returns the path and query of a link that signs a browser in and leads to page, which is "/" or a run's.
// It works once, within two minutes, and only in this process. No request can make one.
func (d *Dashboard) SignInLink(page string) string {
	return "/signin?" + url.Values{"code": {d.guard.mintCode()}, "next": {nextPage(page)}}.Encode()
}

type signInView struct {
	frame
	Problem, Next string
}

func (d *Dashboard) askToSignIn(w http.ResponseWriter, r *http.Request, why refusal) {
	view := signInView{frame: d.frame(r, visitor{}, "Sign in"), Next: nextPage(r.URL.Path + "?" + r.URL.RawQuery)}
	if r.URL.Path == "/signin" {
		view.Next = nextPage(r.FormValue("next"))
	}
	if why != errSignedOut {
		view.Problem = why.message
	}
	d.render(w, why.status, "signin", view)
}

func (d *Dashboard) signIn(w http.ResponseWriter, r *http.Request, _ visitor) error {
	if err := d.guard.check(client{network: networkOf(r)}, r.PostFormValue("token")); err != nil {
		return err
	}
	return d.welcome(w, r)
}

func (d *Dashboard) redeemLink(w http.ResponseWriter, r *http.Request, _ visitor) error {
	code := r.FormValue("code")
	if code != "" && d.guard.redeemCode(code) {
		return d.welcome(w, r)
	}
	if _, err := d.guard.admit(r); err != nil && code != "" {
		return refusal{http.StatusUnauthorized, "That link has been used, or is more than two minutes old."}
	}
	redirect(w, r, nextPage(r.FormValue("next")))
	return nil
}

func (d *Dashboard) welcome(w http.ResponseWriter, r *http.Request) error {
	id, err := d.guard.startSession(r.Context())
	if err != nil {
		return err
	}
	d.cfg.Log.WithField("address", r.RemoteAddr).Info("an operator signed in")
	setCookie(w, r, id, int(sessionLife.Seconds()))
	redirect(w, r, nextPage(r.FormValue("next")))
	return nil
}

func (d *Dashboard) signOut(w http.ResponseWriter, r *http.Request, v visitor) error {
	if err := d.guard.endSession(r.Context(), v); err != nil {
		return err
	}
	setCookie(w, r, "", -1)
	redirect(w, r, "")
	return nil
}

// setCookie names no path, so the cookie covers wherever the dashboard is mounted. It is Lax so that a link on GitHub
// arrives signed in.
func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	https := r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.Header.Get("Origin"), "https://")
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // a browser would drop a Secure cookie that came over plain HTTP
		Name: cookieName, Value: value, MaxAge: seconds, HttpOnly: true, Secure: https, SameSite: http.SameSiteLaxMode,
	})
}
