package app

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxRefusals = 16384
	// featureMemory is how long a feature that the server lacks, or keeps from the App, is not asked for again.
	featureMemory = time.Hour
	// accessMemory is how long someone who has no write access is not asked about again.
	accessMemory = 5 * time.Minute
)

// refusals remembers the questions to which GitHub has said no. Unlike an unchanged answer, a refusal always counts
// against the rate limit.
type refusals struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, refused]
}

type refused struct {
	at time.Time
	// commit is set when the refusal only holds for that commit.
	commit string
}

func newRefusals() *refusals { return &refusals{entries: newLRU[string, refused](maxRefusals, nil)} }

func (r *refusals) add(key, commit string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries.Add(key, refused{time.Now(), commit})
}

func (r *refusals) get(key string) (refused, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries.Get(key)
}

func (r *refusals) remove(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries.Remove(key)
}

// within reports whether the last refusal is younger than age.
func (r *refusals) within(key string, age time.Duration) bool {
	last, known := r.get(key)
	return known && time.Since(last.at) < age
}

func (r *Repo) refusalKey(question string) string {
	return fmt.Sprintf("%d/%d %s", r.scope.installation, r.id, question)
}

func (r *Repo) accessKey(login string) string {
	return r.refusalKey("access of " + strings.ToLower(login))
}

// ForgetAccess makes CanWrite ask about someone again, if it last found them without access at least age ago.
func (r *Repo) ForgetAccess(login string, age time.Duration) {
	if key := r.accessKey(login); !r.app.refusals.within(key, age) {
		r.app.refusals.remove(key)
	}
}

// lacks reports whether the token is known not to have a permission. A fault is left for the request to meet.
func (r *Repo) lacks(permission string) bool {
	t := r.app.slot(r.scope).current.Load()
	return t != nil && time.Until(t.expires) >= apiMargin && len(t.permissions) > 0 && t.permissions[permission] == ""
}

// ifAvailable calls ask, unless the token lacks the permission or GitHub has lately refused the question. It reports
// whether there was an answer.
func (r *Repo) ifAvailable(ctx context.Context, permission, question string, ask func() error) (bool, error) {
	if _, err := r.app.token(ctx, r.scope, apiMargin); err != nil {
		return false, err
	}
	key := r.refusalKey(question)
	if r.lacks(permission) || r.app.refusals.within(key, featureMemory) {
		return false, nil
	}
	err := ask()
	if unavailable(err) {
		r.app.refusals.add(key, "")
	}
	return err == nil, optional(err)
}

// listIfAvailable is list for what the App can do without.
func listIfAvailable[T any](ctx context.Context, r *Repo, permission, path string, query url.Values) (all []T, available bool, err error) {
	available, err = r.ifAvailable(ctx, permission, path+"?"+query.Encode(), func() (err error) {
		all, err = list[T](ctx, r, path, query)
		return err
	})
	return all, available, err
}

// branchPath returns a branch's name as part of a path.
func branchPath(name string) string { return strings.ReplaceAll(url.PathEscape(name), "%2F", "/") }
