package project

import (
	"slices"
	"strings"
	"testing"

	"ralph/internal/config"
)

func versions(plan Plan) string {
	var all []string
	for _, tool := range plan.Tools {
		all = append(all, strings.TrimSuffix(tool.Name+"@"+tool.Version, "@"))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestToolsComeFromTheRepositorysFiles(t *testing.T) {
	setUp := func(action, with string) string { return "{uses: " + action + "@v5, with: {" + with + "}}" }
	for want, tree := range map[string]files{
		"node@24":                      {"package.json": jestProject, ".nvmrc": "\ufeffv24\r\n"},
		"node@>=24":                    {"package.json": jestProject, ".nvmrc": "lts/*\n"},
		"node@>=20 pnpm@9.1.0":         {"package.json": `{"packageManager": "pnpm@9.1.0+sha512.ab", "engines": {"node": ">=20"}}`},
		"node pnpm@8":                  {"package.json": jestProject, "pnpm-lock.yaml": "lockfileVersion: '6.0'\n"},
		"node yarn@1":                  {"package.json": jestProject, "yarn.lock": ""},
		"go@1.23.1 node@20.1.0":        {".tool-versions": "# tools\nnodejs 20.1.0 18.0.0\ngolang 1.23.1 # pinned\n"},
		"jq npm:prettier@3 python@3.9": {"mise.toml": "[tools]\npython = ['3.9', '3.8']\njq = 'latest'\n'npm:prettier' = {version = '3', postinstall = 'x'}\n'http://x/y' = '1'\n[hooks]\nenter = 'x'\n"},
		"python@3.12":                  {"api/pyproject.toml": "[tool.pytest]", "api/.python-version": "3.12\n"},
		"go@>=1.22 golangci-lint@2":    {"go.mod": "go 1.22\n", "Makefile": "lint:\n\tgolangci-lint run\n", ".golangci.yml": "version: \"2\"\n"},
		"rust@1.80":                    {"Cargo.toml": "", "rust-toolchain.toml": "[toolchain]\nchannel = \"1.80\"\n"},
		"go@1.24 golangci-lint@2.1":    withSteps(files{"go.mod": "go 1.22\n"}, setUp("actions/setup-go", "go-version: 1.24.x"), setUp("golangci/golangci-lint-action", "version: v2.1")),
		"go@>=1.25":                    withSteps(files{"go.mod": "go 1.25\n"}, setUp("actions/setup-go", "go-version: '1.21'"), "go test ./..."),
		"python@3.10":                  withSteps(files{".v": "3.10"}, setUp("actions/setup-python", "python-version-file: .v"), "pytest"),
		"node@18":                      withSteps(files{".nvmrc": "18"}, setUp("actions/setup-node", "node-version: 22"), "npm test"),
		"go go:example.com/t/v2@2.0.1 node pnpm@9": withSteps(nil, "go install example.com/t/v2@v2.0.1", "npm i -g pnpm@9", "pnpm test", "go test ./..."),
	} {
		if got := versions(Detect(tree.tree())); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestConfiguredToolsWin(t *testing.T) {
	cfg := config.Config{Tools: []config.Tool{{Name: "node", Version: "22"}}}
	if got := versions(Resolve(cfg, files{".nvmrc": "18", ".python-version": "3.12"}.tree())); got != "node@22 python@3.12" {
		t.Errorf("got %q", got)
	}
}

func TestAStoryCannotBringAToolOfItsOwn(t *testing.T) {
	base := Detect(files{"mise.toml": "[tools]\n'npm:prettier' = '2'\nnode = '18'\n"}.tree())
	later := files{"mise.toml": "[tools]\nnode = '22'\nuv = '0.9'\n'npm:fake-make' = '1'\n"}
	if got := versions(base.Extend(config.Default(), later.tree())); got != "node@22 npm:prettier@2 uv@0.9" {
		t.Errorf("got %q", got)
	}
}
