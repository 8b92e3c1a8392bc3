package app

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"ralph/internal/fakehub"
)

func TestARefusalIsRememberedUntilItMayBeUntrue(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	ctx := t.Context()
	for range 4 {
		equal(t, "a stranger can write", must(w.repo.CanWrite(ctx, "stranger"))(t), false)
		_, err := w.repo.File(ctx, "main", "ralph.json")
		equal(t, "the file is missing", errors.Is(err, ErrNotFound), true)
		equal(t, "statuses are hidden", must(w.repo.CI(ctx, "main"))(t).StatusesHidden, true)
	}
	equal(t, "requests", []int{w.hub.Count("", "/permission$"), w.hub.Count("", "/contents/"), w.hub.Count("", "/status$")}, []int{1, 2, 0})

	must(w.remote.Push("writer", "main", "Configure", fakehub.Files{"ralph.json": "{}"}))(t)
	equal(t, "the new file", string(must(w.repo.File(ctx, "main", "ralph.json"))(t)), "{}")
	w.remote.SetRole("stranger", fakehub.Write)
	w.repo.ForgetAccess("Stranger", time.Minute)
	equal(t, "within the minute", must(w.repo.CanWrite(ctx, "stranger"))(t), false)
	w.repo.ForgetAccess("Stranger", 0)
	equal(t, "once forgotten", must(w.repo.CanWrite(ctx, "stranger"))(t), true)
}

func TestARenamedAppKnowsItsOwnComments(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	n := w.remote.OpenIssue("writer", "Totals", "text")
	before := must(w.app.Identity(t.Context()))(t)
	check(t, w.repo.CommentOnce(t.Context(), n, "Hello"))
	w.hub.RenameApp("renamed")
	check(t, w.repo.CommentOnce(t.Context(), n, "Hello"))
	equal(t, "comments", len(w.remote.Comments(n)), 1)
	equal(t, "the new login and the old", []bool{before.Is("renamed[bot]"), before.Is(before.Login)}, []bool{true, false})
}

func TestTheHourlyLimitOnContent(t *testing.T) {
	w := newWorld(t, fakehub.Options{})
	n := w.remote.OpenIssue("writer", "Totals", "text")
	w.hub.SetContentLimit(1, time.Hour)
	made := must(w.repo.CreateComment(t.Context(), n, "", "one"))(t)
	check(t, w.repo.EditComment(t.Context(), made.ID, "edited"))
	_, err := w.repo.CreateComment(t.Context(), n, "", "two")
	if limit, ok := errors.AsType[*RateLimitError](err); !ok || time.Until(limit.Until) < 50*time.Minute {
		t.Errorf("got %v, want a wait of about an hour", err)
	}

	synctest.Test(t, func(t *testing.T) {
		l, sent := newLimits(defaultWritesPerMinute), 0
		admit := func(method string) error {
			return l.admit(t.Context(), call{method: method, path: "repos/acme/shop/check-runs"}, time.Now().Add(maxSitOut))
		}
		for sent < 1000 && admit(http.MethodPost) == nil {
			sent++
		}
		equal(t, "requests that create content", sent, 499)
		check(t, errors.Join(admit(http.MethodGet), admit(http.MethodPatch)))
		time.Sleep(time.Hour)
		check(t, admit(http.MethodPost))
	})
}
