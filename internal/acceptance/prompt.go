package acceptance

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"ralph/internal/check"
	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/prd/criterion"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// maxListed is how many changed files a prompt names.
const maxListed = 100

//go:embed prompt.tmpl
var promptText string

var promptTemplate = template.Must(template.New("acceptance").Funcs(template.FuncMap{
	"line":      escape.OneLine,
	"fenced":    escape.Fence,
	"isProcess": criterion.IsProcess,
	"number":    func(i int) int { return i + 1 },
}).Parse(promptText))

func prompt(req Request) (string, error) {
	data := struct {
		Request
		Gates  []config.Gate
		Source []string
	}{Request: req, Gates: req.Runner.Runnable(req.Plan.Gates, req.Baseline)}
	for _, name := range check.Paths(req.Changes) {
		if guard.Classify(req.Config.Guards, name) == guard.Source {
			data.Source = append(data.Source, name)
		}
	}
	data.Source = cut.List(data.Source, maxListed)
	var out strings.Builder
	if err := promptTemplate.Execute(&out, data); err != nil {
		return "", fmt.Errorf("writing the tester's prompt: %w", err)
	}
	return req.Redactor.String(out.String()), nil
}
