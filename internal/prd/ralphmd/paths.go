package ralphmd

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/internal/agent/memory"
	"ralph/internal/proc"
)

var (
	interpreter = regexp.MustCompile(`^(?:sh|bash|dash|zsh|python[\d.]*|node|ruby|perl)$`)
	flagPrefix  = regexp.MustCompile(`^--?[\w-]+=`)
	escaped     = regexp.MustCompile(`\\(.)`)
)

// whereabouts is where a path leads, seen from the package's root.
type whereabouts int

const (
	inside whereabouts = iota
	absent
	outside
)

func place(dir fs.FS, name string) whereabouts {
	_, err := memory.Resolve(dir, name)
	switch clean := path.Clean(name); {
	case errors.Is(err, memory.ErrOutside), clean == "..", strings.HasPrefix(clean, "../"):
		return outside
	case err != nil:
		return absent
	}
	return inside
}

func leaves(name string) error {
	return fmt.Errorf("names %.200q, which leaves the package; move the file into the package", name)
}

func missing(name string) string {
	return fmt.Sprintf("names %.200q, which is not in the package", name)
}

// located is what a shell command says about the package's files.
type located struct {
	// offsets are where the paths into the package begin.
	offsets  []int
	warnings []string
}

// locate finds the words of a shell command that name the package's files. A ./ or ../ word does when
// the package has that file, so that `go vet ./...` still means the project. If strict, one that is run
// as a program or script always does.
func locate(dir fs.FS, script string, strict bool) (located, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return located{}, fmt.Errorf("is not a valid shell command (%.200v); check its quotes", err.Error())
	}
	l := locator{dir: dir, strict: strict}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			for i, word := range node.Args {
				l.word(word, i == 0 || i == 1 && interpreter.MatchString(node.Args[0].Lit()))
			}
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn {
				l.word(node.Word, false)
			}
		case *syntax.Assign:
			if node.Value != nil {
				l.word(node.Value, false)
			}
		case *syntax.WordIter:
			for _, word := range node.Items {
				l.word(word, false)
			}
		}
	}
	slices.Sort(l.offsets)
	return l.located, l.err
}

type locator struct {
	located
	dir    fs.FS
	strict bool
	err    error
}

func (l *locator) word(word *syntax.Word, program bool) {
	name, whole := literal(word.Parts)
	offset := int(word.Pos().Offset())
	if lit, ok := word.Parts[0].(*syntax.Lit); ok {
		flag := flagPrefix.FindString(lit.Value)
		name, offset, program = name[len(flag):], offset+len(flag), program && flag == ""
	}
	if glob := strings.IndexAny(name, "*?["); glob >= 0 || !whole {
		// Only the directory before the first glob or expansion is known.
		if glob >= 0 {
			name = name[:glob]
		}
		name, _ = path.Split(name)
	}
	dotted := strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../")
	switch {
	case program && path.IsAbs(name):
		l.warnings = append(l.warnings, fmt.Sprintf("names the absolute path %.200q, which other machines may not have", name))
	case dotted, program && strings.Contains(name, "/") && name[0] != '~':
		l.path(name, offset, program, dotted)
	}
}

func (l *locator) path(name string, offset int, program, dotted bool) {
	where := place(l.dir, name)
	switch {
	case where == outside:
		l.err = leaves(name)
	case where == inside && (program || path.Clean(name) != "."):
		l.offsets = append(l.offsets, offset)
	case program && dotted && l.strict:
		l.offsets = append(l.offsets, offset)
		l.warnings = append(l.warnings, missing(name)+`; for a file of the project, write "$PWD/..."`)
	case program:
		l.warnings = append(l.warnings, missing(name)+"; it is looked for in the current directory")
	}
}

// literal returns a word without its quotes, up to its first expansion, and whether that is all of it.
func literal(parts []syntax.WordPart) (text string, whole bool) {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(escaped.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			inner, whole := literal(part.Parts)
			if b.WriteString(inner); !whole {
				return b.String(), false
			}
		default:
			return b.String(), false
		}
	}
	return b.String(), true
}

// anchor returns the command with the package's directory before each of the package's paths.
func (l located) anchor(script, packageDir string) string {
	var b strings.Builder
	from := 0
	for _, offset := range l.offsets {
		b.WriteString(script[from:offset] + proc.Quote(packageDir+"/"))
		from = offset
	}
	return b.String() + script[from:]
}
