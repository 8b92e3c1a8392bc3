package app

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
	"ralph/internal/trigger"
)

// world is an App, and one repository of a stand-in GitHub as both of them see it.
type world struct {
	hub    *fakehub.Hub
	remote *fakehub.Repo
	app    *App
	ref    trigger.Repo
	repo   *Repo
}

func newWorld(t *testing.T, opts fakehub.Options) world {
	t.Helper()
	t.Parallel()
	testenv.Program(t, "git")
	opts.Dir = t.TempDir()
	hub := must(fakehub.Start(opts))(t)
	t.Cleanup(func() { check(t, hub.Close()) })
	remote := hub.CreateRepo("acme/shop", fakehub.Files{"README": "shop\n", "old/file": "old\n"})
	app := must(New(Config{AppID: hub.App().ID, PrivateKey: hub.App().PrivateKey, APIURL: hub.APIURL()}))(t)
	ref := trigger.Repo{Installation: remote.InstallationID(), ID: remote.ID(), Owner: "acme", Name: "shop"}
	return world{hub, remote, app, ref, app.Repo(ref)}
}

const workBranch = "ralph/1-totals"

func (w world) push(t *testing.T) string {
	t.Helper()
	return must(w.remote.Push("writer", workBranch, "Add totals", fakehub.Files{"README": "totals\n"}))(t)
}

func (w world) openPull(t *testing.T) Pull {
	t.Helper()
	w.push(t)
	return must(w.repo.CreatePull(t.Context(), NewPull{Head: workBranch, Base: "main", Title: "Totals", Body: "text"}))(t)
}

// loseAnswers makes one request fail before it takes effect, and the next fail after.
func (w world) loseAnswers(method, path string) {
	w.hub.Inject(fakehub.Fault{Method: method, Path: path, Status: 503})
	w.hub.Inject(fakehub.Fault{Method: method, Path: path, Status: 502, After: true})
}

func TestInstallationsAndRepositories(t *testing.T) {
	for _, enterprise := range []bool{false, true} {
		t.Run(fmt.Sprint("enterprise ", enterprise), func(t *testing.T) {
			w := newWorld(t, fakehub.Options{Enterprise: enterprise})
			w.hub.CreateRepo("acme/attic", nil).Configure(fakehub.Settings{Archived: true})
			w.hub.CreateRepo("other/shop", nil)
			w.hub.Suspend("other")
			w.hub.SetPageSize(1)

			id := must(w.app.Identity(t.Context()))(t)
			equal(t, "login", id.Login, w.hub.App().Login)
			permissions, events := id.Lacks()
			equal(t, "lacks", append(permissions, events...), nil)
			equal(t, "installations", convert(must(w.app.Installations(t.Context()))(t), nil, func(in Installation) string {
				return fmt.Sprintf("%s %v", in.Account, in.Suspended)
			}), []string{"acme false", "other true"})
			equal(t, "repositories", must(w.app.Repositories(t.Context(), w.ref.Installation))(t), []trigger.Repo{w.ref})
			equal(t, "clone URL", must(w.repo.Info(t.Context()))(t).CloneURL, w.remote.CloneURL())
			n := w.remote.OpenIssue("writer", "Totals", "text")
			equal(t, "through GraphQL", must(w.repo.LastEdit(t.Context(), n))(t), Edit{Body: "text"})
		})
	}
}

func TestLosingAccess(t *testing.T) {
	for name, lose := range map[string]func(world){
		"uninstalled": func(w world) { w.hub.Uninstall("acme") },
		"suspended":   func(w world) { w.hub.Suspend("acme") },
		"removed":     func(w world) { w.remote.RemoveFromInstallation() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakehub.Options{})
			n := w.remote.OpenIssue("writer", "Totals", "text")
			must(w.repo.Issue(t.Context(), n))(t)
			lose(w)
			_, read := w.repo.Issue(t.Context(), n)
			_, surveyed := w.app.Survey(w.ref).Issue(t.Context(), n)
			_, permitted := w.repo.CanWrite(t.Context(), "writer")
			for i, err := range []error{read, surveyed, permitted, w.repo.PublishCheck(t.Context(), Check{HeadSHA: "abc"})} {
				if !errors.Is(err, ErrGone) || errors.Is(err, ErrNotFound) {
					t.Errorf("call %d: got %v, want ErrGone", i, err)
				}
			}
		})
	}
}

func TestFaultsOnTheWire(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	n := w.remote.OpenIssue("writer", "Totals", "text")
	must(w.repo.Issue(t.Context(), n))(t)
	w.hub.ExpireTokens()
	w.hub.Inject(fakehub.Fault{Path: "access_tokens$", Status: 500})
	w.hub.Inject(fakehub.Fault{Path: "/comments$", Limit: fakehub.Secondary, Status: 429, RetryAfter: time.Second})
	w.hub.Inject(fakehub.Fault{Path: "/comments$", Drop: true, After: true})
	must(w.repo.CreateComment(t.Context(), n, "", "text"))(t)
	equal(t, "comments", len(w.remote.Comments(n)), 1)

	w.hub.Inject(fakehub.Fault{Limit: fakehub.Primary, RetryAfter: time.Hour})
	_, err := w.repo.Issue(t.Context(), n)
	if limit, ok := errors.AsType[*RateLimitError](err); !ok || time.Until(limit.RetryAt()) < 50*time.Minute {
		t.Errorf("got %v, want a limit of an hour", err)
	}
}

func TestRenames(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	n := w.remote.OpenIssue("writer", "Ours", "ours", "ralph")
	w.remote.Rename("admin", "store")
	use := func() {
		// Each handle starts with the old name.
		equal(t, "title", must(w.app.Repo(w.ref).Issue(t.Context(), n))(t).Title, "Ours")
		equal(t, "surveyed title", must(w.app.Survey(w.ref).LabelledIssues(t.Context(), "ralph"))(t)[0].Title, "Ours")
		equal(t, "body", must(w.app.Repo(w.ref).LastEdit(t.Context(), n))(t).Body, "ours")
		equal(t, "surveyed body", must(w.app.Survey(w.ref).LastEdit(t.Context(), n))(t).Body, "ours")
		equal(t, "name", must(w.app.Repo(w.ref).Info(t.Context()))(t).Name, "store")
		must(w.app.Repo(w.ref).CreateComment(t.Context(), n, "", "text"))(t)
	}
	use()
	other := w.hub.CreateRepo("acme/shop", nil)
	other.OpenIssue("stranger", "Theirs", "theirs", "ralph")
	use()
	equal(t, "comments on ours and theirs", []int{len(w.remote.Comments(n)), len(other.Comments(n))}, []int{2, 0})
}

func TestWhoCanWrite(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	w.hub.DeleteUser("deleted")
	w.remote.SetRole("tool[bot]", fakehub.Write)
	for login, want := range map[string]bool{
		"admin": true, "maintainer": true, "writer": true,
		"triager": false, "reader": false, "stranger": false, "deleted": false, "tool[bot]": false, "": false, "writer/permission?": false,
	} {
		equal(t, login, must(w.repo.CanWrite(t.Context(), login))(t), want)
	}
	w.remote.SetRole("writer", fakehub.None)
	equal(t, "a former writer", must(w.repo.CanWrite(t.Context(), "writer"))(t), false)
}

func TestIssuesAndLabels(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	w.hub.SetPageSize(1)
	n := w.remote.OpenIssue("stranger", "Totals", "first", "ralph", "ralph:running")
	plain := w.remote.OpenIssue("writer", "Plain", "")
	w.remote.Label("writer", w.openPull(t).Number, "ralph")
	w.remote.Unlabel("writer", n, "ralph")
	w.remote.Label("admin", n, "ralph")
	w.remote.EditBody("stranger", n, "second")

	labelled := must(w.app.Survey(w.ref).LabelledIssues(t.Context(), "ralph"))(t)
	equal(t, "labelled", convert(labelled, nil, func(i Issue) int { return i.Number }), []int{n})
	equal(t, "labeller", must(w.repo.LastLabelling(t.Context(), n, "Ralph"))(t).Actor, User{Login: "admin"})
	equal(t, "never labelled", must(w.repo.LastLabelling(t.Context(), plain, "ralph"))(t), nil)
	if edit := must(w.repo.LastEdit(t.Context(), n))(t); edit.Body != "second" || edit.Editor.Login != "stranger" || edit.At.IsZero() {
		t.Errorf("got edit %+v", edit)
	}
	check(t, w.repo.SetLabels(t.Context(), n, []string{"ralph:done"}, []string{"ralph:running", "ralph:blocked"}))
	equal(t, "labels", must(w.repo.Issue(t.Context(), n))(t).Labels, []string{"ralph", "ralph:done"})
	_, err := w.repo.Issue(t.Context(), 99)
	equal(t, "not found", errors.Is(err, ErrNotFound), true)
}

func TestComments(t *testing.T) {
	const marker = "<!-- status -->"
	w := newWorld(t, fakehub.Options{})
	w.hub.SetPageSize(1)
	n := w.remote.OpenIssue("writer", "Totals", "text")
	w.hub.Advance(-time.Hour)
	imitation := w.remote.Comment("stranger", n, marker)
	w.hub.Advance(time.Hour)
	since := time.Now()
	w.loseAnswers("POST", "/comments$")
	made := must(w.repo.CreateComment(t.Context(), n, marker, marker+fmt.Sprintf("%70000d", 1)))(t)
	equal(t, "author", made.Author, User{Login: w.hub.App().Login, Bot: true})
	equal(t, "comments", len(must(w.repo.Comments(t.Context(), n))(t)), 2)

	pull := w.openPull(t).Number
	w.remote.Comment("writer", pull, "/ralph stop")
	equal(t, "recent", convert(must(w.app.Survey(w.ref).RecentComments(t.Context(), since))(t), nil, func(c Comment) string {
		return fmt.Sprint(c.Number, c.Pull)
	}), []string{fmt.Sprint(n, false), fmt.Sprint(pull, true)})

	check(t, w.repo.React(t.Context(), imitation, "eyes"))
	equal(t, "reactions", w.remote.Reactions(imitation), []string{"eyes"})
	check(t, w.repo.EditComment(t.Context(), made.ID, "edited"))
	equal(t, "edited", w.remote.Comments(n)[1].Body, "edited")
	w.loseAnswers("DELETE", "/comments/")
	check(t, w.repo.DeleteComment(t.Context(), made.ID))
	equal(t, "editing a deleted comment", errors.Is(w.repo.EditComment(t.Context(), made.ID, "again"), ErrNotFound), true)
}

func TestCreatingTheAppFromItsManifest(t *testing.T) {
	w := newWorld(t, fakehub.Options{Enterprise: true})
	action, manifest, err := Manifest{APIURL: w.hub.APIURL(), Name: "Ralph at Acme", Org: "acme", RedirectURL: "http://127.0.0.1:1/done", State: "s"}.Form()
	check(t, err)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, action, strings.NewReader(url.Values{"manifest": {manifest}}.Encode())))(t)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := network.RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	code := must(resp.Location())(t).Query().Get("code")

	made := must(ConvertManifest(t.Context(), w.hub.APIURL(), code))(t)
	id := must(must(New(Config{AppID: made.AppID, PrivateKey: []byte(made.PrivateKey), APIURL: w.hub.APIURL()}))(t).Identity(t.Context()))(t)
	permissions, events := id.Lacks()
	equal(t, "lacks", append(permissions, events...), nil)
	equal(t, "where to install it", made.InstallURL(), id.InstallURL())
	equal(t, "the key is printed", strings.Contains(fmt.Sprintf("%+v", made), "PRIVATE KEY"), false)
	_, err = ConvertManifest(t.Context(), w.hub.APIURL(), code)
	mentions(t, err, "works once")
}
