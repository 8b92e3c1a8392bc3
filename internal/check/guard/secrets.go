package guard

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sort"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/git"
	"ralph/internal/text/redact"
)

const (
	scanChunk = 1 << 20
	// scanOverlap is how much each chunk shares with the last, and so the longest secret that is sure to be found.
	scanOverlap = 32 << 10
	knownSecret = ""
)

// leaks maps the secrets in some text to their kinds; that of one of Ralph's own is knownSecret.
type leaks map[string]string

// guardSecrets forbids secrets that none of the changed files held before.
func (c *check) guardSecrets() {
	var old leaks
	for _, change := range c.changes {
		found := c.leaksIn(change)
		if len(found) > 0 && old == nil {
			old = leaks{}
			for _, other := range c.changes {
				c.scanFile(c.before, other.OldPath, old)
			}
		}
		for value := range found {
			if _, ok := old[value]; ok {
				delete(found, value)
			}
		}
		if len(found) > 0 {
			c.forbidLeaks(change, found)
		}
	}
}

func (c *check) leaksIn(change git.Change) leaks {
	found := leaks{}
	if change.Kind == git.Deleted {
		return found
	}
	if change.Kind != git.Modified {
		// Only the part of the path that is new can leak anything.
		name := change.Path
		for _, dir := range filetree.Ancestors(name) {
			if c.before.Stat(dir) != nil {
				name = name[len(dir):]
				break
			}
		}
		c.scan([]byte(name), nil, found)
	}
	sameContent := change.OldObject != "" && change.OldObject == change.NewObject
	if sameContent || change.NewMode == git.ModeSubmodule {
		return found
	}
	if !c.scanFile(c.after, change.Path, found) && !fs.ValidPath(change.Path) {
		c.findings = append(c.findings, finding{change: change, path: change.Path, never: true, what: "cannot be checked for secrets, because its name is not valid UTF-8"})
	}
	return found
}

// scanFile streams a file of any size and encoding, and reports whether it could be opened. Where the file is a Git
// LFS pointer, it also scans the content that would be uploaded with it.
func (c *check) scanFile(t *filetree.Tree, name string, found leaks) bool {
	info, file := t.Stat(name), t.Open(name)
	if file == nil {
		return false
	}
	err := c.scanAll(file, info.Size(), found)
	if stored, ok := t.FS().(*git.Tree); ok && err == nil {
		var size int64
		if file, size, err = stored.OpenLFS(name); err == nil {
			err = c.scanAll(file, size, found)
		}
	}
	if err != nil {
		t.Fail(name, err)
	}
	return true
}

// scanAll reads a file to its end, and closes it.
func (c *check) scanAll(file io.ReadCloser, size int64, found leaks) error {
	defer file.Close()
	buffer := make([]byte, min(scanChunk, size+1)+scanOverlap)
	for carried := 0; ; carried = copy(buffer, buffer[len(buffer)-scanOverlap:]) {
		n, err := io.ReadFull(file, buffer[carried:])
		if err == nil {
			c.scan(buffer, buffer[len(buffer)-scanOverlap:], found)
			continue
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		c.scan(buffer[:carried+n], nil, found)
		return nil
	}
}

// scan leaves a token that lies in next, and so may be cut short, for the chunk that starts there.
func (c *check) scan(chunk, next []byte, found leaks) {
	for _, match := range redact.Recognise(chunk) {
		if _, seen := found[match.Value]; !seen && !bytes.Contains(next, []byte(match.Value)) {
			found[match.Value] = match.Kind
		}
	}
	// The redactor says only whether a secret is there, so narrow the text down until it is just the secret.
	contains := c.Redactor.Contains
	for size := len(chunk); len(chunk) > 0; size = 64 {
		for !contains(chunk[:min(size, len(chunk))]) {
			if size >= len(chunk) {
				return
			}
			size *= 2
		}
		end := sort.Search(min(size, len(chunk)), func(n int) bool { return contains(chunk[:n]) })
		start := sort.Search(end, func(n int) bool { return !contains(chunk[n+1 : end]) })
		found[string(chunk[start:end])] = knownSecret
		chunk = chunk[end:]
	}
}

func (c *check) forbidLeaks(change git.Change, found leaks) {
	o := finding{change: change, path: change.Path, secret: true}
	kinds := map[string]bool{}
	for _, kind := range found {
		kinds[kind] = true
	}
	if o.never = kinds[knownSecret]; o.never {
		o.what = "adds one of Ralph's own secrets, which can never be committed"
	} else {
		o.what = "adds what looks like a secret (" + names(slices.Sorted(maps.Keys(kinds))) + ")"
	}
	if change.Kind == git.Modified && c.after.IsFile(change.Path) && change.OldMode != git.ModeSymlink {
		o.reverted = c.withoutLeaks(change.Path, found)
	}
	c.findings = append(c.findings, o)
}

// withoutLeaks undoes only the parts of a text file's change that hold the secrets. It returns nil if it cannot.
func (c *check) withoutLeaks(name string, found leaks) []byte {
	const maxMended = 16
	before, after := c.before.Read(name), c.after.Read(name)
	if before == nil || after == nil || bytes.IndexByte(after, 0) >= 0 || len(found) > maxMended {
		return nil
	}
	holds := func(_ int, text string) bool {
		for value := range found {
			if strings.Contains(text, value) {
				return true
			}
		}
		return false
	}
	// A secret of several lines is in no one line, so it is still there afterwards and the whole change goes.
	reverted, _ := revertHunks(string(before), string(after), holds)
	// A file that does not hold the secrets itself is a pointer to them.
	if holds(0, reverted) || !holds(0, string(after)) {
		return nil
	}
	return []byte(reverted)
}
