package plan

import (
	"strings"
	"testing"
	"testing/fstest"

	"ralph/internal/config"
	"ralph/internal/prd"
)

func TestProtected(t *testing.T) {
	cfg, _, err := config.Parse([]byte(`{"quality_gates": {"test": "sh test.sh"}, "protected_paths": ["migrations/"]}`))
	if err != nil {
		t.Fatal(err)
	}
	tree := fstest.MapFS{"test.sh": {Data: []byte("true\n")}, "package.json": {Data: []byte(`{"scripts": {"test": "node --test"}}`)}}
	for _, c := range []struct{ text, files, want string }{
		{text: "`.github/workflows/ci.yml` runs the linter", want: "seems to change .github/workflows/ci.yml,"},
		{text: "Add Node 24 to the CI matrix", want: "change a workflow"},
		{text: "ci: cache modules", want: "change a workflow"},
		{text: "Run the tests in CI", want: "change a workflow"},
		{text: "Add a coverage report to ./test.sh.", want: "change test.sh,"},
		{text: "test.sh also runs the linter", want: "change test.sh,"},
		{text: "Change the `test` script to use Vitest", want: "change a gate's script"},
		{text: "Create migrations/2.sql", want: "change migrations/2.sql"},
		{text: "Skip the flaky upload test on Windows", want: "skip a test"},
		{text: "Mark TestUpload as skipped", want: "skip a test"},
		{text: "Update .github/workflows/ci.yml", files: ".github/workflows/ci.yml", want: "lists .github/workflows/ci.yml in its `files`"},

		{text: "Skip the flaky test", files: "tests/upload_test.sh"},
		{text: "Add an approval workflow", files: "src/approve.js"},
		{text: "Add left-pad to package.json"},
		{text: "Add a test, so that `test.sh` passes"},
		{text: "Fix the totals and check them with test.sh"},
		{text: "`sh test.sh` prints ok"},
		{text: "Do not change .github/workflows/ci.yml"},
		{text: "Use the Go version that is set in .github/workflows/ci.yml"},
		{text: "Add a flag to skip tests"},
		{text: "Disable test mode for live keys"},
		{text: "CI passes"},
	} {
		story := prd.Story{ID: "US-001", Title: "A story", Status: prd.Todo, Criteria: []string{c.text}, Files: strings.Fields(c.files)}
		done := story
		done.Status = prd.Done
		got := Protected(prd.PRD{Stories: []prd.Story{story, done}}, cfg, tree, true)
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
			t.Errorf("%q with the files %q gives %q, want %q", c.text, c.files, got, c.want)
		}
		if written := Protected(prd.PRD{Stories: []prd.Story{story}}, cfg, tree, false); c.files != "" && len(written) > 0 {
			t.Errorf("a writer who listed %q is warned: %q", c.files, written)
		}
	}
}
