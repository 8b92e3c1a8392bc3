package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	perPage = 100
	// A list past either bound is an error, never a part: decisions rest on what is absent from it.
	maxPages     = 200
	maxListBytes = 256 << 20
)

// reader makes conditional GETs: a client for the whole API, or a Repo for paths within a repository.
type reader interface {
	read(ctx context.Context, path string, out any) (readResult, error)
}

type readResult struct {
	// next is the query of the next page, if there is one.
	next string
	// bytes is the size of the body; zero when nothing had changed.
	bytes int
}

func (c *client) read(ctx context.Context, path string, out any) (readResult, error) {
	return c.readChecked(ctx, call{method: http.MethodGet, path: path}, out, unchecked)
}

func unchecked(bool) error { return nil }

// readChecked makes a conditional GET. Its answer is used and remembered only if check then passes.
func (c *client) readChecked(ctx context.Context, req call, out any, check func(changed bool) error) (readResult, error) {
	key := c.cacheKey + " " + req.path
	old := c.answers.get(key)
	req.etag = old.etag
	ans, err := c.do(ctx, req)
	if err != nil {
		return readResult{}, err
	}
	next := nextQuery(ans.header)
	if ans.status == http.StatusNotModified {
		if ans.header.Get("Link") == "" {
			next = old.next
		}
		return readResult{next: next}, cmp.Or(check(false), old.unpack(out))
	}
	if err := decode(ans.body, out); err != nil {
		return readResult{}, err
	}
	if err := check(true); err != nil {
		return readResult{}, err
	}
	if c.onChange != nil {
		if err := c.onChange(ctx, ans.body); err != nil {
			return readResult{}, err
		}
	}
	etag := ans.header.Get("ETag")
	if p, ok := out.(interface{ mayGrowUnseen() bool }); ok && next == "" && p.mayGrowUnseen() {
		etag = ""
	}
	c.answers.put(key, etag, next, out)
	return readResult{next: next, bytes: len(ans.body)}, nil
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)

// nextQuery takes only the query from a Link header, so that no answer can choose where a token goes.
func nextQuery(h http.Header) string {
	match := nextLink.FindStringSubmatch(strings.Join(h.Values("Link"), ","))
	if match == nil {
		return ""
	}
	u, err := url.Parse(match[1])
	if err != nil {
		return ""
	}
	return u.RawQuery
}

// page is one page of a list, which GitHub sends bare or in an object with a count.
type page[T any] struct {
	items   []T
	counted bool
}

// envelope names the lists that come in an object.
type envelope[T any] struct {
	Repositories []T `json:"repositories,omitempty"`
	CheckRuns    []T `json:"check_runs,omitempty"`
	WorkflowRuns []T `json:"workflow_runs,omitempty"`
	Statuses     []T `json:"statuses,omitempty"`
}

func (p *page[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		*p = page[T]{}
		return json.Unmarshal(data, &p.items)
	}
	var e envelope[T]
	err := json.Unmarshal(data, &e)
	*p = page[T]{items: slices.Concat(e.Repositories, e.CheckRuns, e.WorkflowRuns, e.Statuses), counted: true}
	return err
}

func (p *page[T]) MarshalJSON() ([]byte, error) { return json.Marshal(p.items) }

func (p *page[T]) empty() bool { return len(p.items) == 0 }

// mayGrowUnseen reports whether another page could appear without changing this one's ETag.
func (p *page[T]) mayGrowUnseen() bool { return len(p.items) >= perPage && !p.counted }

func get[T any](ctx context.Context, from reader, path string) (T, error) {
	var out T
	_, err := from.read(ctx, path, &out)
	return out, err
}

// list returns every item of a list. query may be nil.
func list[T any](ctx context.Context, from reader, path string, query url.Values) ([]T, error) {
	return listUntil(ctx, from, path, query, func([]T) bool { return false })
}

// listUntil reads pages up to and including the first for which enough returns true.
func listUntil[T any](ctx context.Context, from reader, path string, query url.Values, enough func([]T) bool) ([]T, error) {
	var all []T
	next := strings.TrimPrefix(fmt.Sprintf("%s&per_page=%d", query.Encode(), perPage), "&")
	for pages, size := 0, 0; pages < maxPages && size <= maxListBytes; pages++ {
		var p page[T]
		result, err := from.read(ctx, path+"?"+next, &p)
		if err != nil {
			return nil, err
		}
		all = append(all, p.items...)
		if result.next == "" || enough(p.items) {
			return all, nil
		}
		next, size = keepQuery(query, result.next), size+result.bytes
	}
	return nil, fmt.Errorf("%w: gave up after %d items", errTooLong, len(all))
}

// keepQuery adds the filters of the first page to a later one's query, where a server has left them out.
func keepQuery(first url.Values, next string) string {
	query, _ := url.ParseQuery(next) // What cannot be parsed is dropped.
	for key, values := range first {
		if !query.Has(key) {
			query[key] = values
		}
	}
	return query.Encode()
}

// convert applies f to the items that keep accepts; a nil keep accepts all.
func convert[T, U any](items []T, keep func(T) bool, f func(T) U) []U {
	var out []U
	for _, item := range items {
		if keep == nil || keep(item) {
			out = append(out, f(item))
		}
	}
	return out
}
