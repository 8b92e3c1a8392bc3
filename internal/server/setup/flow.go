// Package setup takes a person through GitHub's App manifest flow.
package setup

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// codeLifetime is as long as GitHub keeps a manifest's code.
const codeLifetime = time.Hour

// Flow is one creation of an App.
type Flow struct {
	// Form returns the address to which the browser must post, and the manifest.
	Form func(redirectURL, state string) (action, manifest string, err error)
	// Finish exchanges GitHub's code for the credentials, keeps them, and returns the page that installs the App.
	// It is called at most once.
	Finish func(ctx context.Context, code string) (installURL string, err error)
	// Browse opens a page. It is nil on a machine with no browser.
	Browse func(url string) error
	// In is where the person may paste the address that GitHub redirected to, and Out where they read what to do.
	In  io.Reader
	Out io.Writer
}

// answer is a code from GitHub, and where to send the page that tells the browser what came of it.
type answer struct {
	code    string
	outcome chan<- outcome
}

// Run serves the flow on loopback until the App exists, and returns the page that installs it.
func (f Flow) Run(ctx context.Context) (installURL string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, codeLifetime, errors.New("GitHub has not answered in an hour: run `ralph setup` again"))
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("listening for GitHub's answer: %w", err)
	}
	defer listener.Close()
	base, state := "http://"+listener.Addr().String(), rand.Text()
	action, manifest, err := f.Form(base+"/callback", state)
	if err != nil {
		return "", err
	}
	form, err := formPage(action, manifest)
	if err != nil {
		return "", err
	}

	// The form holds the state, so its address must not be guessable either.
	start, answers := "/start/"+rand.Text(), make(chan answer)
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+start, func(w http.ResponseWriter, _ *http.Request) { writePage(w, http.StatusOK, form) })
	routes.Handle("GET /callback", callback(ctx, state, answers))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // without it the address can still be pasted
	defer func() {
		cancel()
		closing, done := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer done()
		if server.Shutdown(closing) != nil {
			_ = server.Close()
		}
	}()

	f.instruct(base+start, form)
	return f.await(ctx, state, answers)
}

func (f Flow) instruct(start string, form []byte) {
	if f.Browse != nil && f.Browse(start) == nil {
		fmt.Fprintf(f.Out, "Create the App in your browser. If no page has opened, go to:\n\n  %s\n\n"+
			"If your browser is on another machine, press Ctrl-C and add --no-browser.\n", start)
		return
	}
	fmt.Fprintf(f.Out, "To create the App with a browser on this machine, go to:\n\n  %s\n\n"+
		"With a browser on another machine, paste this whole line into its address bar:\n\ndata:text/html;base64,%s\n\n"+
		"GitHub then sends that browser to a page on 127.0.0.1, which will not load. Paste its address here:\n",
		start, base64.StdEncoding.EncodeToString(form))
}

// await finishes with the first code that comes with the right state, from the browser or the terminal.
func (f Flow) await(ctx context.Context, state string, answers <-chan answer) (string, error) {
	pasted := lines(ctx, f.In)
	for {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case a := <-answers:
			installURL, err := f.Finish(ctx, a.code)
			a.outcome <- outcome{InstallURL: installURL, Problem: err}
			return installURL, err
		case line := <-pasted:
			code, err := codeIn(line, state)
			if err == nil {
				return f.Finish(ctx, code)
			}
			fmt.Fprintf(f.Out, "%v. Paste the whole address, which ends in /callback?code=...&state=...\n", err)
		}
	}
}

// lines delivers the lines that are not blank. The end of the input is not an error: the browser may yet answer.
func lines(ctx context.Context, in io.Reader) <-chan string {
	out := make(chan string)
	go func() {
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			if line := strings.Trim(scanner.Text(), " \t\r\"'<>"); line != "" {
				select {
				case out <- line:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return out
}

// codeIn returns the code in an address that GitHub redirected to.
func codeIn(address, state string) (string, error) {
	address, _, _ = strings.Cut(address, "#")
	_, rawQuery, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rawQuery) // whatever cannot be read is missing below
	switch {
	case query.Get("code") == "":
		return "", errors.New("that address has no code")
	case subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(state)) != 1:
		return "", errors.New("that address lacks the state of this `ralph setup`")
	}
	return query.Get("code"), nil
}

func callback(ctx context.Context, state string, answers chan<- answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		code, err := codeIn(r.URL.RequestURI(), state)
		if err != nil {
			outcome{Problem: err}.write(w)
			return
		}
		result := make(chan outcome, 1)
		select {
		case answers <- answer{code, result}:
			(<-result).write(w)
		case <-ctx.Done():
			outcome{Problem: errors.New("this `ralph setup` has ended; see its terminal")}.write(w)
		}
	}
}
