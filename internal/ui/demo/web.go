package demo

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"

	"ralph/internal/fakehub"
	"ralph/internal/git"
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("").Parse(pageText))

// web serves the pages that the stand-in lacks: the issue, the pull request, and the commits and files that they link to.
type web struct {
	hub    *fakehub.Hub
	repo   *fakehub.Repo
	url    string
	server *http.Server
}

// page is an issue or a pull request.
type page struct {
	Title, State string
	Number       int
	Posts        []post
}

type post struct {
	Author string
	Body   template.HTML
}

func serveWeb(hub *fakehub.Hub, repo *fakehub.Repo) (*web, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	w := &web{hub: hub, repo: repo, url: "http://" + listener.Addr().String(), server: &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}}
	at := "GET /" + repo.FullName()
	mux.HandleFunc(at+"/issues/{number}", w.conversation)
	mux.HandleFunc(at+"/pull/{number}", w.conversation)
	mux.HandleFunc(at+"/{kind}/{commit}", w.object)
	mux.HandleFunc(at+"/{kind}/{commit}/{path...}", w.object)
	go func() { _ = w.server.Serve(listener) }() // it ends with Close
	return w, nil
}

func (w *web) conversation(out http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("number")) // nothing has the number zero
	pulls, issues := w.repo.Pulls(), w.repo.Issues()
	var p page
	if i := slices.IndexFunc(pulls, func(p fakehub.Pull) bool { return p.Number == number }); i >= 0 {
		p = w.pullPage(pulls[i])
	} else if i := slices.IndexFunc(issues, func(is fakehub.Issue) bool { return is.Number == number }); i >= 0 {
		p = page{Title: issues[i].Title, State: "Issue", Number: number, Posts: []post{w.post("writer", issues[i].Body)}}
	} else {
		http.NotFound(out, r)
		return
	}
	for _, c := range w.repo.Comments(number) {
		p.Posts = append(p.Posts, w.post(c.Author, c.Body))
	}
	_ = pageTemplate.Execute(out, p) // the client has gone
}

func (w *web) pullPage(pull fakehub.Pull) page {
	state := "Ready for review"
	if pull.Draft {
		state = "Draft"
	}
	return page{Title: pull.Title, State: state, Number: pull.Number, Posts: []post{w.post("ralph", pull.Body)}}
}

// post keeps raw HTML, in which Ralph folds its stories. Ralph has escaped others' words, and the page allows no script.
func (w *web) post(author, markdown string) post {
	var body bytes.Buffer
	converter := goldmark.New(goldmark.WithExtensions(extension.TaskList, extension.Table), goldmark.WithRendererOptions(markup.WithUnsafe()))
	_ = converter.Convert([]byte(strings.ReplaceAll(markdown, w.hub.URL(), w.url)), &body) // a buffer takes everything
	return post{author, template.HTML(body.String())}                                      //nolint:gosec // see above
}

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// object shows a commit, a folder or a file as plain text.
func (w *web) object(out http.ResponseWriter, r *http.Request) {
	name := r.PathValue("commit")
	dir, err := w.repo.Dir()
	if err != nil || !commitID.MatchString(name) {
		http.NotFound(out, r)
		return
	}
	if r.PathValue("kind") != "commit" {
		name += ":" + r.PathValue("path")
	}
	shown, err := git.Run(r.Context(), git.Call{Args: []string{"-C", dir, "show", name}, Dir: dir, Env: git.Isolated(), Limit: 1 << 20})
	if err != nil {
		http.NotFound(out, r)
		return
	}
	out.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.Copy(out, bytes.NewReader(shown.Stdout)) // the client has gone
}

// save writes a pull request's page to a file, without the links that end with the demo.
func (w *web) save(path string, pull fakehub.Pull) error {
	var page bytes.Buffer
	if err := pageTemplate.Execute(&page, w.pullPage(pull)); err != nil {
		return fmt.Errorf("making the pull request's page: %w", err)
	}
	links := regexp.MustCompile(` href="` + regexp.QuoteMeta(w.url) + `[^"]*"`)
	return os.WriteFile(path, links.ReplaceAll(page.Bytes(), nil), 0o644)
}
