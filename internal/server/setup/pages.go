package setup

import (
	"bytes"
	"html/template"
	"net/http"
)

// The form page is also printed as a data: address, so it is kept short.
var (
	formTemplate = template.Must(template.New("form").Parse(`<!doctype html><meta charset="utf-8"><title>Ralph setup</title>` +
		`<form method="post" action="{{.Action}}"><input type="hidden" name="manifest" value="{{.Manifest}}">` +
		`<button>Create the App on GitHub</button></form><script>document.forms[0].submit()</script>`))

	outcomeTemplate = template.Must(template.New("outcome").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>Ralph setup</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 36rem; margin: 4rem auto; padding: 0 1rem">
{{if .Problem}}<h1>Setup did not finish</h1>
<p>{{.Problem}}</p>
{{else}}<h1>The App is created</h1>
<p><a href="{{.InstallURL}}">Install it on your repositories</a>, then go back to the terminal.</p>
{{end}}`))
)

func formPage(action, manifest string) ([]byte, error) {
	var page bytes.Buffer
	err := formTemplate.Execute(&page, struct{ Action, Manifest string }{action, manifest})
	return page.Bytes(), err
}

// outcome is what the browser is told when it comes back from GitHub.
type outcome struct {
	InstallURL string
	Problem    error
}

func (o outcome) write(w http.ResponseWriter) {
	var page bytes.Buffer
	switch err := outcomeTemplate.Execute(&page, o); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case o.Problem != nil:
		writePage(w, http.StatusBadRequest, page.Bytes())
	default:
		writePage(w, http.StatusOK, page.Bytes())
	}
}

func writePage(w http.ResponseWriter, status int, page []byte) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "strict-origin")
	w.Header().Set("X-Frame-Options", "DENY")
	w.WriteHeader(status)
	_, _ = w.Write(page)
}
