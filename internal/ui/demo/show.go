package demo

import (
	"bytes"
	"context"
	"fmt"
	"html"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	markup "github.com/yuin/goldmark/renderer/html"

	"ralph/internal/fakehub"
	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/text/escape"
)

// show prints the pull request, and leaves it on disk beside a clone of its branch.
func (d *Demo) show(ctx context.Context, pull fakehub.Pull) error {
	body, err := plainText(pull.Body)
	if err != nil {
		return fmt.Errorf("reading the pull request: %w", err)
	}
	clone, saved := d.path(sampleName), d.path("pull-request.md")
	if err := os.WriteFile(saved, []byte(pull.Body+"\n"), 0o644); err != nil {
		return err
	}
	page := d.path("pull-request.html")
	if err := d.web.save(page, pull); err != nil {
		return err
	}
	commits, err := d.clone(ctx, clone, pull)
	if err != nil {
		return fmt.Errorf("cloning the sample: %w", err)
	}
	state := "ready for review"
	if pull.Draft {
		state = "still a draft"
	}
	rule := strings.Repeat("─", 100)
	_, err = fmt.Fprint(d.opts.Out, escape.Terminal(strings.Join([]string{
		"", rule,
		fmt.Sprintf("Pull request #%d, %s: %s", pull.Number, state, pull.Title),
		fmt.Sprintf("%s into %s", pull.Head, pull.Base),
		rule, body, "", "COMMITS", commits, rule,
		"The pull request: " + saved,
		"In a browser:     " + (&url.URL{Scheme: "file", Path: page}).String(),
		"The repository:   " + clone,
		fmt.Sprintf("To look around:   git -C %s log -p origin/%s..", proc.Quote(clone), pull.Base),
		"",
	}, "\n")))
	return err
}

// clone makes an ordinary clone of the branch that also has the run's record, and lists the branch's commits.
func (d *Demo) clone(ctx context.Context, to string, pull fakehub.Pull) (string, error) {
	origin, err := d.repo.Dir()
	if err != nil {
		return "", err
	}
	var out git.Output
	for _, args := range [][]string{
		{"clone", "--quiet", "--branch", pull.Head, origin, to},
		{"-C", to, "fetch", "--quiet", "origin", "refs/ralph/*:refs/ralph/*"},
		{"-C", to, "log", "--reverse", "--format=%h %s", "origin/" + pull.Base + ".."},
	} {
		if out, err = git.Run(ctx, git.Call{Args: args, Dir: d.dir, Env: git.Isolated()}); err != nil {
			return "", err
		}
	}
	return out.Line(), nil
}

var (
	heading     = regexp.MustCompile(`<h\d>.*</h\d>`)
	orderedList = regexp.MustCompile(`(?s)<ol>.*?</ol>`)
	tag         = regexp.MustCompile(`<[^>]*>`)
	blankLines  = regexp.MustCompile(`\n{2,}`)
	blocks      = strings.NewReplacer("<li>", "  - ", "<summary>", "\v", "<hr>", "\v")
)

// plainText turns a description into text for a terminal, without its links, which end with the stand-in.
func plainText(markdown string) (string, error) {
	var page bytes.Buffer
	// The HTML is only taken apart again, and a story's title is inside a raw element.
	if err := goldmark.New(goldmark.WithRendererOptions(markup.WithUnsafe())).Convert([]byte(markdown), &page); err != nil {
		return "", err
	}
	// A vertical tab marks where a blank line is wanted.
	text := heading.ReplaceAllStringFunc(page.String(), func(h string) string { return "\v" + strings.ToUpper(h) })
	text = orderedList.ReplaceAllStringFunc(text, func(list string) string {
		for n := 1; strings.Contains(list, "<li>"); n++ {
			list = strings.Replace(list, "<li>", fmt.Sprintf("  %d. ", n), 1)
		}
		return list
	})
	text = blankLines.ReplaceAllString(tag.ReplaceAllString(blocks.Replace(text), ""), "\n")
	text = strings.NewReplacer("\v\n", "\n", "\v", "\n").Replace(text)
	return strings.TrimSpace(html.UnescapeString(text)), nil
}
