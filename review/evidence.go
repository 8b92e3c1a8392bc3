package review

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/git"
	"ralph/internal/record"
)

const (
	maxEvidence  = 4000
	maxCitations = 16
	maxPath      = 500
)

// citation is evidence that resolved: a line of a file, a deleted file, or a gate.
type citation struct {
	path string
	line int
	gate string
}

// resolver holds evidence to the files and gates of one request.
type resolver struct {
	tree  fs.FS
	gates []record.Gate
	// roots are the spellings of the checkout's absolute path.
	roots []string
	// changed are the changed files other than tests. deleted are those among them that may be cited though gone.
	changed, deleted map[string]bool
	lines            map[string]int
}

func newResolver(req Request) *resolver {
	r := &resolver{tree: req.Tree, gates: req.Gates, changed: map[string]bool{}, deleted: map[string]bool{}, lines: map[string]int{}}
	if dir := req.Session.Site.Dir; dir != "" {
		r.roots = []string{filepath.Clean(dir)}
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			r.roots = append(r.roots, resolved)
		}
	}
	onlyDeletes := true
	for _, c := range req.Changes {
		if guard.Classify(req.Guards, c.Path) != guard.Test {
			r.changed[c.Path], onlyDeletes = true, onlyDeletes && c.Kind == git.Deleted
		}
	}
	for _, c := range req.Changes {
		if onlyDeletes && c.Kind == git.Deleted {
			r.deleted[c.Path] = true
		}
	}
	return r
}

var (
	lineReference = regexp.MustCompile(`(?::L?|#L)(\d{1,9})\b`)
	gateReference = regexp.MustCompile("(?i)\\bgate: ?[`'\"]?")
)

// delimiters may stand between a citation and the words around it.
const delimiters = " \t\n,;`'\"(["

// resolve returns the best citation that resolves: one in the change, else the first in a file, else a gate.
func (r *resolver) resolve(evidence string) (citation, bool) {
	evidence = evidence[:min(len(evidence), maxEvidence)]
	var found []citation
	for _, match := range lineReference.FindAllStringSubmatchIndex(evidence, maxCitations) {
		line, _ := strconv.Atoi(evidence[match[2]:match[3]])
		if c, ok := r.fileEndingAt(evidence[:match[0]], line); ok {
			found = append(found, c)
		}
	}
	for word := range strings.FieldsFuncSeq(evidence, func(c rune) bool { return strings.ContainsRune(delimiters+")", c) }) {
		if name := r.relative(strings.TrimRight(word, ".:")); r.deleted[name] {
			found = append(found, citation{path: name})
		}
	}
	for _, match := range gateReference.FindAllStringIndex(evidence, maxCitations) {
		if g := r.gateStarting(evidence[match[1]:]); g.Passed {
			found = append(found, citation{gate: g.Name})
		}
	}
	for _, c := range found {
		if r.changed[c.path] {
			return c, true
		}
	}
	if len(found) == 0 {
		return citation{}, false
	}
	return found[0], true
}

// fileEndingAt finds the file whose path ends the text. A path may hold spaces and brackets, so the longest wins.
func (r *resolver) fileEndingAt(text string, line int) (citation, bool) {
	for start := max(0, len(text)-maxPath); start < len(text); start++ {
		if start > 0 && strings.IndexByte(delimiters, text[start-1]) < 0 {
			continue
		}
		name := r.relative(strings.TrimRight(text[start:], "`"))
		if r.deleted[name] {
			return citation{path: name}, true
		}
		if lines := r.countLines(name); lines > 0 {
			return citation{path: name, line: line}, line >= 1 && line <= lines
		}
	}
	return citation{}, false
}

// gateStarting returns the gate with the longest name that starts the text.
func (r *resolver) gateStarting(text string) (found record.Gate) {
	for _, g := range r.gates {
		if len(g.Name) <= len(found.Name) || len(g.Name) > len(text) || !strings.EqualFold(text[:len(g.Name)], g.Name) {
			continue
		}
		if rest := strings.TrimLeft(text[len(g.Name):], ".:"); rest == "" || strings.IndexByte(delimiters+")]", rest[0]) >= 0 {
			found = g
		}
	}
	return found
}

// relative returns a path as the tree spells it, or nothing when it lies outside the checkout.
func (r *resolver) relative(name string) string {
	name = path.Clean(strings.TrimSpace(name))
	for _, root := range r.roots {
		if rest, ok := strings.CutPrefix(name, root+"/"); ok {
			return rest
		}
	}
	if name == "." || !fs.ValidPath(name) {
		return ""
	}
	return name
}

// countLines returns zero for anything but a regular file that is reached without a link.
func (r *resolver) countLines(name string) int {
	if n, ok := r.lines[name]; ok || name == "" {
		return n
	}
	for at := name; at != "."; at = path.Dir(at) {
		info, err := fs.Lstat(r.tree, at)
		if err != nil || at == name && !info.Mode().IsRegular() || at != name && !info.IsDir() {
			return 0
		}
	}
	file, err := r.tree.Open(name)
	if err != nil {
		return 0
	}
	defer file.Close()
	r.lines[name] = linesIn(file)
	return r.lines[name]
}

func linesIn(file io.Reader) int {
	lines, unfinished := 0, 0
	buffer := make([]byte, 32<<10)
	for {
		n, err := file.Read(buffer)
		if n > 0 {
			lines += bytes.Count(buffer[:n], []byte("\n"))
			unfinished = 1 - bytes.Count(buffer[n-1:n], []byte("\n"))
		}
		if errors.Is(err, io.EOF) {
			return lines + unfinished
		}
		if err != nil {
			return 0
		}
	}
}
