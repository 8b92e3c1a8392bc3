package inbox

import (
	"slices"
	"testing"
)

func TestParseCommand(t *testing.T) {
	for body, want := range map[string]Line{
		"/ralph retry":                                   {"retry", ""},
		"/ralph":                                         {"help", ""},
		"\ufeff/RALPH Stop.":                             {"stop", ""},
		"  /ralph\u00a0retry use *UTC*":                  {"retry", "use *UTC*"},
		"Thanks!\r\n/ralph retry one\r\ntwo":             {"retry", "one\ntwo"},
		"> /ralph stop\n\n/ralph status":                 {"status", ""},
		"/ralph fix this <!-- hidden -->\n\n> their own": {"fix", "this"},
	} {
		if got, ok := Parse(body); !ok || got != want {
			t.Errorf("%q is %+v, %t; want %+v", body, got, ok, want)
		}
	}
	for _, body := range []string{
		"please /ralph stop", "/ralphy stop", "> /ralph stop", "> quoted\n/ralph stop", "`/ralph stop`", "`a\n/ralph stop`",
		"```\n/ralph stop\n```", "~~~\n/ralph stop", "    /ralph stop", "<!--\n/ralph stop\n-->", "- /ralph stop", "<pre>\n/ralph stop\n</pre>",
	} {
		if got, ok := Parse(body); ok {
			t.Errorf("%q is the command %+v", body, got)
		}
	}
}

func TestSplitAllow(t *testing.T) {
	hint, paths, err := SplitAllow("--allow ./test.sh Go on --allow='a b.sh' —allow `c` now")
	if want := []string{"test.sh", "a b.sh", "c"}; err != nil || hint != "Go on now" || !slices.Equal(paths, want) {
		t.Errorf("got %q, %q, %v", hint, paths, err)
	}
	for _, text := range []string{"--allow", "--allow ../x", "--allow /etc/passwd", "--allow ."} {
		if _, _, err := SplitAllow(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestOwnWordsKeepCodeAndDropQuotations(t *testing.T) {
	const code = "```suggestion\n>&2 echo done\n```"
	if got := OwnWords("> ```\r\n> quoted\r\n" + code + "\n- a\n  ```\n> quoted"); got != code+"\n- a\n  ```" {
		t.Errorf("got %q", got)
	}
}
