// Package redact keeps secrets out of logs, comments, prompts and commits.
package redact

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// Mask stands in for a secret.
const Mask = "[REDACTED]"

// Redactor replaces known secrets and recognisable tokens with Mask. It is safe for concurrent use.
// A nil Redactor knows no secrets, and redacts only recognisable tokens.
type Redactor struct {
	// parent's secrets count too. It may be nil.
	parent *Redactor

	mu sync.RWMutex
	// known is keyed by the first minLength bytes, so that a search costs the same for any number of secrets.
	known map[uint64][]form
	// opens tells which pairs of bytes may start a key of known.
	opens [1 << 16]bool
	// swept is when expired forms were last removed.
	swept time.Time
}

// form is one spelling of a secret.
type form struct {
	text    string
	expires time.Time // zero: never
}

func (f form) expired(now time.Time) bool { return !f.expires.IsZero() && now.After(f.expires) }

// span is the part [start, end) of a text.
type span struct{ start, end int }

// New returns a Redactor that knows the given secrets.
func New(secrets ...string) *Redactor {
	r := &Redactor{}
	r.Add(secrets...)
	return r
}

// With returns a Redactor that knows these secrets, and all that r knows now or later. r learns nothing from it.
func (r *Redactor) With(secrets ...string) *Redactor {
	child := New(secrets...)
	child.parent = r
	return child
}

// Add remembers secrets for good. Values under eight bytes are ignored, because ordinary text is full of them.
func (r *Redactor) Add(secrets ...string) {
	for _, secret := range secrets {
		r.add(secret, time.Time{})
	}
}

// AddFor remembers a secret for ttl, so that short-lived tokens do not pile up.
func (r *Redactor) AddFor(ttl time.Duration, secret string) {
	r.add(secret, time.Now().Add(ttl))
}

func (r *Redactor) add(secret string, expires time.Time) {
	if r == nil {
		return
	}
	texts := spellings(secret)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[uint64][]form{}
	}
	r.sweep(time.Now())
	for _, text := range texts {
		key := binary.LittleEndian.Uint64([]byte(text[:minLength]))
		r.opens[key&0xffff] = true
		forms := r.known[key]
		i := slices.IndexFunc(forms, func(f form) bool { return f.text == text })
		switch {
		case i < 0:
			r.known[key] = append(forms, form{text, expires})
		case expires.IsZero(), forms[i].expired(expires):
			forms[i].expires = expires
		}
	}
}

// sweep frees expired forms, at most once a minute.
func (r *Redactor) sweep(now time.Time) {
	if now.Sub(r.swept) < time.Minute {
		return
	}
	r.swept = now
	for key, forms := range r.known {
		r.known[key] = slices.DeleteFunc(forms, func(f form) bool { return f.expired(now) })
		if len(r.known[key]) == 0 {
			delete(r.known, key)
		}
	}
}

// find returns the places in b that hold known secrets, in order and without overlaps.
func (r *Redactor) find(b []byte) []span {
	if r == nil {
		return nil
	}
	return merge(append(r.parent.find(b), r.findOwn(b)...))
}

func (r *Redactor) findOwn(b []byte) []span {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if len(r.known) == 0 {
		return nil
	}
	var spans []span
	now := time.Now()
	for i := 0; i+minLength <= len(b); i++ {
		if !r.opens[binary.LittleEndian.Uint16(b[i:])] {
			continue
		}
		for _, f := range r.known[binary.LittleEndian.Uint64(b[i:])] {
			if hasPrefix(b[i:], f.text) && !f.expired(now) {
				spans = extend(spans, span{i, i + len(f.text)})
			}
		}
	}
	return spans
}

// Contains reports whether b holds a known secret, in any of the spellings that String redacts.
func (r *Redactor) Contains(b []byte) bool { return len(r.find(b)) > 0 }

// String redacts s. A line of s that is a JSON object or array stays valid JSON.
func (r *Redactor) String(s string) string { return string(r.bytes([]byte(s))) }

func (r *Redactor) bytes(b []byte) []byte {
	spans := r.spans(b, &keyScanner{})
	if len(spans) == 0 {
		return b
	}
	return maskLines(nil, b, spans)
}

// spans returns everything in b that must be masked, in order and without overlaps.
func (r *Redactor) spans(b []byte, keys *keyScanner) []span {
	all := r.find(b)
	for _, t := range findTokens(b) {
		all = append(all, t.span)
	}
	for _, line := range keys.scan(b) {
		all = append(all, line.span)
	}
	return merge(all)
}

// merge puts spans in order, and joins those that overlap.
func merge(all []span) []span {
	slices.SortFunc(all, func(a, b span) int { return a.start - b.start })
	merged := all[:0]
	for _, s := range all {
		merged = extend(merged, s)
	}
	return merged
}

// extend adds s, which starts no earlier than any of spans, and joins it to the last one if they overlap.
func extend(spans []span, s span) []span {
	if last := len(spans) - 1; last >= 0 && s.start < spans[last].end {
		spans[last].end = max(spans[last].end, s.end)
		return spans
	}
	return append(spans, s)
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

// Formatter returns a log formatter that redacts what next produces.
func (r *Redactor) Formatter(next logrus.Formatter) logrus.Formatter { return formatter{r, next} }

type formatter struct {
	redactor *Redactor
	next     logrus.Formatter
}

func (f formatter) Format(entry *logrus.Entry) ([]byte, error) {
	line, err := f.next.Format(entry)
	return f.redactor.bytes(line), err
}
