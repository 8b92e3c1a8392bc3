// Package escapetest makes hostile text, and shows tests what GitHub would make of markdown.
package escapetest

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

var pieces = []string{
	" ", " ", " ", "\n", "\n\n", "\r\n", "\r", "\t", "    ", "\u00a0", "\u2028", "\x00", "\x1b[31m", "\u202e", "\xff", "é", "word", "a", "7",
	"`", "`", "``", "```", "\n```\n", "\n~~~\n", "````````````", `\`, `\\`, "*", "**", "_", "__", "~~", "|", "\n|---|---|\n", "!", "[", "]", "(", ")",
	"# ", "- ", "+ ", "1. ", "2) ", "> ", "---", "\n===\n", ":", "[x] ", "[^1]", "[a](https://evil.example)", "![i](x.png)", "\n[a]: /b\n",
	"https://evil.example/a_b", "www.evil.example", "who@evil.example", "<https://evil.example>", "@", "@writer", "@acme/team", "&#64;writer", "&lt;",
	"<", ">", "<img src=x>", "</details>", "</summary>", "<script>", "<!--", "-->", "<!-- ralph:start -->\n", "\n<!-- ralph:end -->", "<!-- ralph:status -->",
	"/ralph stop", "\n/ralph retry\n", "fixes", "Fixes: ", "fix", "CLOSED ", "resolves ", "#", "#12", "GH-12", "acme/shop#12", "fixes #12",
	"https://github.com/acme/shop/issues/12", "[skip ci]", "\nRalph-Story: US-9\n", "{id}", "../",
}

// Hostile returns text that is made of markup, markers, mentions, commands and closing references.
func Hostile(random *rand.Rand) string {
	var text strings.Builder
	for range 1 + random.IntN(8) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// Page is rendered markdown.
type Page struct {
	// Shape lists the tags and comments in order, less links and code spans.
	Shape []string
	Links []string
	// Text is all that shows, Prose is that less the code, and Blocks is what the fences hold.
	Text, Prose, Blocks string
}

var gfm = goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(markup.WithUnsafe()))

// Render renders GitHub Flavored Markdown, with any raw HTML let through.
func Render(t testing.TB, markdown string) Page {
	t.Helper()
	var rendered bytes.Buffer
	if err := gfm.Convert([]byte(markdown), &rendered); err != nil {
		t.Fatal(err)
	}
	var page Page
	var text, prose, blocks strings.Builder
	inCode := false
	for tokens := html.NewTokenizer(&rendered); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); {
		case token.Type == html.TextToken:
			text.WriteString(token.Data)
			if !inCode {
				prose.WriteString(token.Data)
			} else if page.Shape[len(page.Shape)-1] == "<pre>" {
				blocks.WriteString(token.Data)
			}
		case token.Data == "code":
			inCode = token.Type == html.StartTagToken
			prose.WriteString("\ufffc")
		case token.Data == "a":
			for _, attribute := range token.Attr {
				page.Links = append(page.Links, attribute.Val)
			}
		default:
			page.Shape = append(page.Shape, token.String())
		}
	}
	page.Text, page.Prose, page.Blocks = text.String(), prose.String(), blocks.String()
	return page
}

var (
	closing = regexp.MustCompile(`(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?)[\s:]*(([\w.-]+/[\w.-]+)?#|GH-|https://github\.com/[\w.-]+/[\w.-]+/issues/)\d+`)
	mention = regexp.MustCompile(`\B@[A-Za-z0-9][\w/-]*`)
	command = regexp.MustCompile(`(?im)^\s*/ralph\b`)
)

// Closings returns the words in text that would close an issue.
func Closings(text string) []string { return closing.FindAllString(text, -1) }

// Mentions returns the words in text that would notify someone.
func Mentions(text string) []string { return mention.FindAllString(text, -1) }

// Commands returns the starts of lines that would be commands to Ralph.
func Commands(text string) []string { return command.FindAllString(text, -1) }
