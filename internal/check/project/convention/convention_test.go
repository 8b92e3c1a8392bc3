package convention

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/config"
)

func TestFind(t *testing.T) {
	const workflow = "jobs:\n  title:\n    steps:\n      - uses: amannn/action-semantic-pull-request@v5\n        with:\n"
	usual := config.Style{Conventional: true, MaxHeader: 100}
	for _, c := range []struct {
		name, text, unknown string
		want                config.Style
	}{
		{"README.md", "We use commitlint.", "", config.Style{}},
		{"package.json", `{"devDependencies": {"jest": "1"}}`, "", config.Style{}},
		{"package.json", `{"commitlint": {"extends": ["@commitlint/config-conventional"]}}`, "", usual},
		{".commitlintrc", "\ufeffextends:\r\n  - '@commitlint/config-angular'\r\n", "", config.Style{Conventional: true, MaxHeader: 72, Types: angularTypes}},
		{".commitlintrc.yml", "rules:\n  header-max-length:\n    - 2\n    - always\n    - 60\n  type-enum: [1, always, [x]]\n", "", config.Style{Conventional: true, MaxHeader: 60}},
		{"commitlint.config.ts", "export default {rules: {\n// 'references-empty': [2, 'never'],\n'scope-empty': [RuleConfigSeverity.Error, 'never'], 'scope-enum': [2, 'always', ['api', 'ui']]}}",
			"", config.Style{Conventional: true, MaxHeader: 100, Scope: "api"}},
		{"commitlint.config.js", "module.exports = {extends: ['gitmoji']}", "gitmoji", usual},
		{".commitlintrc.json", `{"rules": {"signed-off-by": [2, "always", "Signed-off-by:"]}}`, "signed-off-by", usual},
		{".github/workflows/pr.yml", workflow + "          types: |\n            fix\n            feat\n          requireScope: true\n",
			"", config.Style{Conventional: true, MaxHeader: 100, Types: []string{"fix", "feat"}, Scope: "ralph"}},
		{".pre-commit-config.yaml", "repos:\n- repo: https://github.com/compilerla/conventional-pre-commit\n", "", usual},
	} {
		found := Find(fstest.MapFS{c.name: {Data: []byte(c.text)}})
		if diff := cmp.Diff(c.want, found.Style); diff != "" || !strings.Contains(found.Unknown, c.unknown) || c.unknown == "" && found.Unknown != "" {
			t.Errorf("%s: the unknown part is %q, want %q; the style differs by:\n%s", c.name, found.Unknown, c.unknown, diff)
		}
	}
}
