package report_test

import (
	"encoding/json"
	"strings"
	"testing"

	"ralph/internal/record"
	"ralph/internal/ui/report"
)

func TestDataAgreesWithTheDescription(t *testing.T) {
	t.Parallel()
	r := sample(1, plain)
	data := report.NewData(r)
	if c := data.Counts; c.Passed != 1 || c.Stories != 3 || c.Criteria != 6 || c.ByStanding[record.Manual] != 1 {
		t.Errorf("the counts are %+v for %q", c, data.Headline)
	}
	_, eyes, _ := strings.Cut(report.Text(r), "## Needs your eyes\n")
	eyes, _, _ = strings.Cut(eyes, "\n## ")
	if n := strings.Count(eyes, "\n- "); n == 0 || n != len(data.NeedsYourEyes) {
		t.Errorf("the data has %d items, and the description these:\n%s", len(data.NeedsYourEyes), eyes)
	}
	wantInOrder(t, eyes, data.NeedsYourEyes...)

	encoded, err := json.Marshal(data)
	if err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, string(encoded), `{"version":1,`, `"type":"feat","status":"done","standing":"passed"`, `"result":{"commit":"1111111`, `"proof":"untested"`,
		`"parent":"US-0`, `"block":{`, `"standing":"unconfirmed"`, `"left_to_ci":[]`, `"finish":{"head"`)
}
