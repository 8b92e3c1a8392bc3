package feedback

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/record"
)

func TestWhatWordsWant(t *testing.T) {
	for want, all := range map[string][]string{
		"courtesy": {"Thanks!", "LGTM, thank you 🎉", "👍", ":+1:", "Nice catch", "ok, makes sense", "Thanks for the quick fix"},
		"question": {"Is this safe with two writers?", "Why? I ask because it is slow.", "Could you explain this?", "ok?", "?"},
		"remark":   {"Thanks, but rename it", "Could you rename it?", "Use `a ? b : c`", "this", "yes", "```suggestion\n}\n```", "```suggestion\n```", "42"},
	} {
		for _, words := range all {
			got := "remark"
			if IsCourtesy(words, false) {
				got = "courtesy"
			} else if isQuestion(words) {
				got = "question"
			}
			if got != want {
				t.Errorf("%q is a %s, want a %s", words, got, want)
			}
		}
	}
	if IsCourtesy("ok", true) || !IsCourtesy("Thanks", true) {
		t.Error("after a question, ok is an answer and thanks is none")
	}
}

func TestReadSuggestion(t *testing.T) {
	for words, want := range map[string]*record.Suggestion{
		"```suggestion\n\ta  \n\n```":                      {Lines: []string{"\ta  ", ""}},
		"```suggestion\n```":                               {},
		"- Typo:\n  ````suggestion\n  ```go\n   b\n  ````": {Lines: []string{"```go", " b"}, HasProse: true},
		"```suggestion\na\n```\nor\n```suggestion\nb\n```": nil,
		"```suggestion\na":                                 nil,
		"````\n```suggestion\na\n```\n````":                nil,
	} {
		if diff := cmp.Diff(want, readSuggestion(words)); diff != "" {
			t.Errorf("%q:\n%s", words, diff)
		}
	}
}
