package inbox

import (
	"slices"
	"testing"

	"ralph/app"
)

func TestParseCommand(t *testing.T) {
	for body, want := range map[string]Line{
		"/ralph retry":                                   {"retry", ""},
		"/ralph":                                         {"", ""},
		"@Shop[bot], stop please.":                       {"stop", ""},
		"@shop accept US-001":                            {"accept", "US-001"},
		"@shop stop using globals":                       {"", ""},
		"- is this safe, @shop?":                         {"", ""},
		"\ufeff/RALPH Stop.":                             {"stop", ""},
		"  /ralph\u00a0retry use *UTC*":                  {"retry", "use *UTC*"},
		"Thanks!\r\n/ralph retry one\r\ntwo":             {"retry", "one\ntwo"},
		"> /ralph stop\n\n/ralph status":                 {"status", ""},
		"/ralph fix this <!-- hidden -->\n\n> their own": {"fix", "this"},
	} {
		if got, ok := Read(body, "shop"); !ok || got.Line != want {
			t.Errorf("%q is %+v, %t; want %+v", body, got, ok, want)
		}
	}
	for _, body := range []string{
		"please /ralph stop", "/ralphy stop", "> /ralph stop", "> quoted\n/ralph stop", "`/ralph stop`", "`a\n/ralph stop`",
		"```\n/ralph stop\n```", "~~~\n/ralph stop", "    /ralph stop", "<!--\n/ralph stop\n-->", "- /ralph stop", "<pre>\n/ralph stop\n</pre>",
		"> @shop stop", "`@shop` stop", "me@shop.test", "@shopper stop", "@shop-bot stop", "@shop/team stop", "https://x.test/@shop", "<!-- @shop -->", "```\n@shop\n```",
	} {
		if got, ok := Read(body, "shop"); ok {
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

func TestRequestsAreToldFromCommands(t *testing.T) {
	for body, want := range map[string]bool{
		"/ralph why?": true, "/ralph rename it": true, "It is wrong.\n/ralph fix": true, "/ralph\nRename it": true, "@shop stop using globals": true,
		"@shop rebase": true, "/ralph update the README": true, "/ralph check whether it is safe": true,
		"/ralph fix": false, "/ralph dance": false, "/ralph stop, wrong way": false, "/ralph update the branch from main, please": false, "@shop stop": false,
	} {
		m, _ := Read(body, "shop")
		cmd := Command{Message: m, Comment: app.Post{Kind: app.InConversation}, OnPull: true}
		if got := cmd.IsRequest(slices.Contains([]string{"fix", "stop", "update", "check"}, m.Verb)); got != want {
			t.Errorf("%q is a request: %t, want %t", body, got, want)
		}
	}
}
