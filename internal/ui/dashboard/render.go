package dashboard

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/mux"
	"github.com/yuin/goldmark"

	"ralph/internal/record/event"
	"ralph/internal/ui/report"
)

//go:embed templates static
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"cost":     report.Cost,
	"duration": duration,
	"since":    func(t time.Time) string { return report.Duration(max(0, time.Since(t).Seconds())) },
	"ago":      ago,
	"percent":  func(share float64) string { return fmt.Sprintf("%.2f%%", share) },
	"iso":      func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"stamp":    func(t time.Time) string { return t.UTC().Format("2 Jan 15:04 UTC") },
	"markdown": markdown,
	"diff":     diffLines,
	"stepName": func(step event.Step) string { return string(step) },
	"spans":    spans,
}).ParseFS(files, "templates/*.html"))

// render writes a whole page or none of it.
func (d *Dashboard) render(w http.ResponseWriter, status int, name string, view any) {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name+".html", view); err != nil {
		d.cfg.Log.WithError(err).Error("rendering the dashboard")
		http.Error(w, "The page could not be made; see the server's log.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the client has gone
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=300")
	http.ServeFileFS(w, r, files, "static/"+mux.Vars(r)["name"])
}

func duration(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1f s", max(0, seconds))
	}
	return report.Duration(seconds)
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", int(d.Hours()))
	default:
		return fmt.Sprintf("%d days ago", int(d.Hours()/24))
	}
}

// span is a stretch of a message.
type span struct {
	Text string
	Code bool
}

// spans splits a message at its pairs of backticks.
func spans(message string) []span {
	parts := strings.Split(message, "`")
	if len(parts)%2 == 0 {
		return []span{{Text: message}}
	}
	spans := make([]span, len(parts))
	for i, part := range parts {
		spans[i] = span{Text: part, Code: i%2 == 1}
	}
	return spans
}

// markdown renders what Ralph wrote for GitHub, in which others' words are escaped. Goldmark drops raw HTML and unsafe links.
func markdown(text string) (template.HTML, error) {
	var page bytes.Buffer
	err := goldmark.Convert([]byte(text), &page)
	return template.HTML(page.String()), err //nolint:gosec // see above
}

// diffLine is a line of a diff, with the class that colours it.
type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	inHeader := false
	for text := range strings.Lines(diff) {
		class := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[text[0]]
		if inHeader = strings.HasPrefix(text, "diff ") || inHeader && class != "hunk"; inHeader {
			class = "file"
		}
		lines = append(lines, diffLine{class, text})
	}
	return lines
}
