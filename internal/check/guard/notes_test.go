package guard_test

import (
	"reflect"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/record"
)

func TestNotes(t *testing.T) {
	const dependency, configuration = record.NewDependency, record.ChangedTestConfig
	for _, c := range []struct {
		path, before, after string
		kind                record.NoteKind
		detail              string
	}{
		{"go.mod", "module a\nrequire a.io/x v1.0.0\n", "module a\nrequire (\n\ta.io/x v1.1.0\n\tb.io/y/v2 v2.0.0\n)\n", dependency, "b.io/y/v2"},
		{"package.json", `{"devDependencies": {"a": "1"}}`, `{"dependencies": {"a": "2", "@b/c": "1"}}`, dependency, "@b/c"},
		{"Cargo.toml", "[dependencies]\na = '1'\n", "[dependencies.a]\nversion = '2'\n[target.'cfg(unix)'.dev-dependencies]\nb = '1'\n", dependency, "b"},
		{"pyproject.toml", "[project]\ndependencies = ['A_b>=1']\n", "[project]\ndependencies = ['a-b', 'c[x]~=2']\n[tool.poetry.dependencies]\npython = '3'\nd = '1'\n", dependency, "c, d"},
		{"requirements-dev.txt", "a==1\n", "\ufeffa==2\r\n# no\r\n-r base.txt\r\nb\r\ngit+https://user:word@example.com/c.git\r\n", dependency, "b, example.com/c.git"},
		{"Gemfile", "gem 'a'\n", "gem 'a', '2'\n# gem 'no'\n  gem \"b\"\n", dependency, "b"},
		{"tests/conftest.py", "a", "b", configuration, "Changed."},
		{"tsconfig.json", "a", removed, configuration, "Deleted."},
		{"package.json", `{"version": "1"}`, `{"jest": {"testMatch": []}}`, configuration, "Changed: jest."},
		{"pyproject.toml", "[tool.ruff]\na = 1\n", "[tool.ruff]\na = 1\n[tool.pytest.ini_options]\naddopts = '--co'\n", configuration, "Changed: tool.pytest."},
	} {
		before := files{c.path: c.before}
		report := check(t, guard.Rules{}, before, before.with(files{c.path: c.after}))
		if want := []record.Note{{Kind: c.kind, Path: c.path, Detail: c.detail}}; !reflect.DeepEqual(report.Notes, want) || len(report.Violations) > 0 {
			t.Errorf("report = %+v, want only %v", report, want)
		}
	}
}
