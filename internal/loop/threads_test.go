package loop

import (
	"strings"
	"testing"
)

func TestFollowLines(t *testing.T) {
	// Each letter is a line, and the thread is on the second x.
	const then = "axbxc"
	for now, want := range map[string]int{"axbxc": 3, "axbxZZ": 3, "ZZaxbxc": 5, "ZaxbxZ": 4, "bxc": 1, "axbZc": -1, "ZxbZZ": -1, "ZxxxZZ": -1, "": -1} {
		got, ok := followLines(strings.Split(then, ""), strings.Split(now, ""), 3, 4)
		if !ok {
			got = -1
		}
		if got != want {
			t.Errorf("in %q the line is at %d, want %d", now, got, want)
		}
	}
}

func TestReadReplies(t *testing.T) {
	said := readReplies(`Not {"replies": [broken` + "\r\n<promise>COMPLETE</promise>\r\n### Gotchas Encountered\r\n- One\r\n  more\r\n```json\r\n" +
		`{"summary": "Do it", "replies": [{"thread": "2", "text": " Yes "}]}` + "\r\n```")
	if said.byThread[2].Text != "Yes" || said.summary != "Do it" || said.whole != `Not {"replies": [broken` {
		t.Errorf("got %+v", said)
	}
}
