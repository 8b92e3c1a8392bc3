package deploy

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	t.Parallel()
	said, quotation, quoted := messages(t), regexp.MustCompile(`"([^"]+)"`), 0
	for _, row := range regexp.MustCompile(`(?m)^\|([^|]*)\|`).FindAllStringSubmatch(read(t, "docs/troubleshooting.md"), -1) {
		for _, quote := range quotation.FindAllStringSubmatch(row[1], -1) {
			quoted++
			for fragment := range strings.SplitSeq(quote[1], "…") {
				if !strings.Contains(said, fragment) {
					t.Errorf("docs/troubleshooting.md quotes %q, which no message holds", fragment)
				}
			}
		}
	}
	if quoted == 0 {
		t.Error("docs/troubleshooting.md has no table that quotes a message")
	}
}

// messages returns the product's templates and string literals. Comments and test helpers are left out, since no user sees them.
func messages(t *testing.T) string {
	t.Helper()
	var all []string
	for _, root := range source {
		err := fs.WalkDir(repository, root, func(name string, _ fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case name == "internal/test", name == "internal/fakehub", path.Base(name) == "testdata":
				return fs.SkipDir
			case path.Ext(name) == ".tmpl", path.Ext(name) == ".html":
				all = append(all, read(t, name))
			case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
				all = append(all, literals(read(t, name))...)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(all, "\n")
}

func literals(code string) (values []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if value, err := strconv.Unquote(literal); kind == token.STRING && err == nil {
			values = append(values, value)
		}
	}
	return values
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	names, _ := fs.Glob(repository, "docs/*.md") // the pattern is valid
	for _, name := range append(names, "README.md") {
		links, _ := outline(t, name)
		for _, link := range links {
			address, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", name, err)
				continue
			}
			if address.Scheme != "" || address.Host != "" {
				continue
			}
			target := name
			if address.Path != "" {
				target = path.Join(path.Dir(name), address.Path)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if address.Fragment != "" && path.Ext(target) == ".md" {
				if _, anchors := outline(t, target); !anchors[address.Fragment] {
					t.Errorf("%s links to %s, but %s has no such heading", name, link, target)
				}
			}
		}
	}
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// outline returns where a page's links and images lead, and the anchors that GitHub gives its headings.
func outline(t *testing.T, name string) (links []string, anchors map[string]bool) {
	t.Helper()
	page, anchors := []byte(read(t, name)), map[string]bool{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(page))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			links = append(links, string(node.Destination))
		case *ast.Image:
			links = append(links, string(node.Destination))
		case *ast.Heading:
			first := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(page))), ""), " ", "-")
			anchor := first
			for n := 1; anchors[anchor]; n++ {
				anchor = first + "-" + strconv.Itoa(n)
			}
			anchors[anchor] = true
		}
		return ast.WalkContinue, nil
	})
	return links, anchors
}
