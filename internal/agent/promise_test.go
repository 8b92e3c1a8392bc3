package agent

import "testing"

func TestReadPromise(t *testing.T) {
	const blocked, failed, complete = "<promise>BLOCKED: which key?</promise>\n", "<promise>FAILED: no disk</promise>\n", "<promise>COMPLETE</promise>\n"
	asks := Promise{Blocked: true, Text: "which key?"}
	for message, want := range map[string]Promise{
		"":                          {},
		blocked:                     asks,
		complete:                    {Complete: true},
		failed + complete:           {Failed: true, Text: "no disk"},
		blocked + failed + complete: asks,
		"<promise>no_change: the title</promise>\r\n" + failed:     {NoChange: true, Text: "the title"},
		"<promise>DISPUTED: too strict</promise>\n" + failed:       {Disputed: true, Text: "too strict"},
		"\ufeff  <Promise> blocked:which key? </promise> \r\nmore": asks,
		"<promise>BLOCKED</promise>":                               {Blocked: true},
		"I will not say " + blocked:                                {},
		"> " + blocked:                                             {},
		"<promise>BLOCKED: a</promise> or <promise>b</promise>":    {},
		"<promise>COMPLETED</promise>":                             {},
		"```\n" + blocked + "```\n":                                {},
		"````md\n```\n" + blocked + "```\n````\n":                  {},
		"~~~\n```\n" + blocked:                                     {},
		"```go\nx\n```\n" + blocked:                                asks,
		"```inline``` code\n" + blocked:                            asks,
	} {
		if got := ReadPromise(message); got != want {
			t.Errorf("%q: got %+v, want %+v", message, got, want)
		}
	}
}
