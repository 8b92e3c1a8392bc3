package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"ralph/internal/trigger"
)

// maxMoves bounds how often one call follows a repository to a new name.
const maxMoves = 3

var errMoved = errors.New("the repository keeps changing its name")

// Repo calls GitHub about one repository, which it knows by its id. It is safe for concurrent use.
//
// GitHub's documented routes take a name, and a name can pass to another repository. So no redirect is followed
// blindly, and after every refusal, and every read that does not show whose it is, Repo checks that the name still has its id.
// The check is a conditional request, which is free unless the repository has changed.
type Repo struct {
	app    *App
	id     int64
	scope  scope
	survey bool
	name   atomic.Pointer[repoName]
	// issueID is the id of the last issue that was read, which no other repository's has.
	issueID atomic.Int64
}

type repoName struct{ owner, name string }

func (n repoName) path() string {
	return "repos/" + url.PathEscape(n.owner) + "/" + url.PathEscape(n.name)
}

// Repo returns a handle whose token reaches only that repository. It makes no call.
func (a *App) Repo(repo trigger.Repo) *Repo {
	r := &Repo{app: a, id: repo.ID, scope: scope{installation: repo.Installation, repo: repo.ID}}
	r.name.Store(&repoName{repo.Owner, repo.Name})
	return r
}

// Survey returns a handle that can only read. All those of an installation share one token.
// To spare requests it takes an empty or unchanged answer at its word: give it names fresh from Repositories.
func (a *App) Survey(repo trigger.Repo) *Repo {
	r := a.Repo(repo)
	r.scope.repo, r.survey = 0, true
	return r
}

func (r *Repo) mayWrite() error {
	if r.scope.repo == 0 {
		return errors.New("this handle can only read: use App.Repo, with the repository's id")
	}
	return nil
}

// client returns a client whose cached answers are this repository's alone.
func (r *Repo) client() *client {
	c := r.app.asInstallation(r.scope)
	c.cacheKey += fmt.Sprintf("/%d", r.id)
	c.onChange = r.app.noticeRename
	return c
}

// Info is a repository as it is now.
type Info struct {
	Owner, Name, DefaultBranch, CloneURL, HTMLURL string
	Archived                                      bool
}

type wireRepo struct {
	ID            int64    `json:"id"`
	Name          string   `json:"name"`
	FullName      string   `json:"full_name"`
	Owner         wireUser `json:"owner"`
	DefaultBranch string   `json:"default_branch"`
	CloneURL      string   `json:"clone_url"`
	HTMLURL       string   `json:"html_url"`
	Archived      bool     `json:"archived,omitempty"`
	Disabled      bool     `json:"disabled,omitempty"`
}

func (w wireRepo) info() Info {
	owner, name, _ := strings.Cut(w.FullName, "/")
	return Info{
		Owner: cmp.Or(w.Owner.Login, owner), Name: cmp.Or(w.Name, name),
		DefaultBranch: w.DefaultBranch, CloneURL: w.CloneURL, HTMLURL: w.HTMLURL, Archived: w.Archived,
	}
}

// Info returns the repository's present name and addresses.
func (r *Repo) Info(ctx context.Context) (Info, error) {
	info, err := r.locate(ctx)
	return info, doing(err, "reading repository %d", r.id)
}

// locate finds the repository by its id, and remembers its name.
func (r *Repo) locate(ctx context.Context) (Info, error) {
	c, name := r.client(), *r.name.Load()
	var found wireRepo
	req := call{method: http.MethodGet, path: name.path(), follow: true}
	_, err := c.readChecked(ctx, req, &found, unchecked)
	if optional(err) != nil {
		return Info{}, err
	}
	if err != nil || (found.ID != 0 && found.ID != r.id) {
		if found, err = r.findAmongInstalled(ctx); err != nil {
			return Info{}, err
		}
	}
	info := found.info()
	info.Owner, info.Name = cmp.Or(info.Owner, name.owner), cmp.Or(info.Name, name.name)
	r.name.Store(&repoName{info.Owner, info.Name})
	return info, nil
}

func (r *Repo) findAmongInstalled(ctx context.Context) (wireRepo, error) {
	all, err := list[wireRepo](ctx, r.app.asInstallation(r.scope), "installation/repositories", nil)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return wireRepo{}, err
	}
	i := slices.IndexFunc(all, func(w wireRepo) bool { return w.ID == r.id })
	if i < 0 {
		return wireRepo{}, fmt.Errorf("%w: the repository is not in installation %d", ErrGone, r.scope.installation)
	}
	return all[i], nil
}

// confirm returns errMoved unless name is still this repository's.
func (r *Repo) confirm(ctx context.Context, name repoName) error {
	now, err := r.locate(ctx)
	if err == nil && (!strings.EqualFold(now.Owner, name.owner) || !strings.EqualFold(now.Name, name.name)) {
		return errMoved
	}
	return err
}

// named runs f with the repository's name, and again if that turns out to have changed.
func (r *Repo) named(ctx context.Context, f func(repoName) error) error {
	for range maxMoves {
		name := *r.name.Load()
		err := f(name)
		if errors.Is(err, ErrNotFound) || errors.Is(err, ErrForbidden) {
			err = cmp.Or(r.confirm(ctx, name), err)
		}
		if !errors.Is(err, errMoved) {
			return err
		}
	}
	return errMoved
}

// identified is an answer with an id in it, so that an unchanged one cannot be another repository's.
type identified interface{ belongsTo(*Repo) bool }

// read makes a conditional GET of a path within the repository.
func (r *Repo) read(ctx context.Context, path string, out any) (result readResult, err error) {
	err = r.named(ctx, func(name repoName) (err error) {
		reflect.ValueOf(out).Elem().SetZero() // Nothing may be left of another repository's answer.
		req := call{method: http.MethodGet, path: name.path() + "/" + path}
		result, err = r.client().readChecked(ctx, req, out, func(changed bool) error {
			if p, isList := out.(interface{ empty() bool }); r.survey && (!changed || (isList && p.empty())) {
				return nil
			}
			if answer, ok := out.(identified); ok && (!changed || answer.belongsTo(r)) {
				return nil
			}
			return r.confirm(ctx, name)
		})
		return err
	})
	return result, err
}

// write makes a call to a path within the repository. It needs no check beforehand: the token can change no other.
func (r *Repo) write(ctx context.Context, req call, out any) error {
	if err := r.mayWrite(); err != nil {
		return err
	}
	return r.named(ctx, func(name repoName) error {
		req := req
		req.path = name.path() + "/" + req.path
		return r.client().send(ctx, req, out)
	})
}

// User is an account.
type User struct {
	Login string
	Bot   bool
}

type wireUser struct {
	Login string `json:"login"`
	Type  string `json:"type,omitempty"`
}

func (w wireUser) user() User {
	return User{Login: w.Login, Bot: w.Type == "Bot" || strings.HasSuffix(w.Login, "[bot]")}
}

// CanWrite reports whether login is a person with write access or more. A bot never is. A no is remembered for five
// minutes, and a yes not at all.
func (r *Repo) CanWrite(ctx context.Context, login string) (bool, error) {
	if strings.Trim(login, ".") == "" || (wireUser{Login: login}).user().Bot || r.app.refusals.within(r.accessKey(login), accessMemory) {
		return false, nil
	}
	access, err := get[struct {
		Permission string   `json:"permission"`
		User       wireUser `json:"user"`
	}](ctx, r, "collaborators/"+url.PathEscape(login)+"/permission")
	if err != nil && !errors.Is(err, ErrNotFound) {
		return false, fmt.Errorf("reading the permission of %s: %w", login, err)
	}
	can := err == nil && !access.User.user().Bot && slices.Contains([]string{"admin", "maintain", "write", "push"}, access.Permission)
	if !can {
		r.app.refusals.add(r.accessKey(login), "")
	}
	return can, nil
}
