package cut

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestNoCharacterIsSplit(t *testing.T) {
	const text = "aé日😀b"
	for limit := -1; limit <= len(text)+1; limit++ {
		start, end, short := Start(text, limit), End(text, limit), Truncate(text, limit)
		for _, got := range []string{start, end, short} {
			if !utf8.ValidString(got) || len(got) > max(limit, 0) || limit >= len(text) && got != text {
				t.Errorf("a limit of %d gave %q", limit, got)
			}
		}
		if !strings.HasPrefix(text, start) || !strings.HasSuffix(text, end) || len(start) < min(limit, len(text))-3 {
			t.Errorf("a limit of %d gave %q and %q", limit, start, end)
		}
	}
	if got := Truncate(text, 7); got != "aé…" {
		t.Errorf("Truncate gave %q", got)
	}
}

func TestListsSayWhatTheyLeaveOut(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	if got := Names(names, 2) + "; " + Names(names, 4) + "; " + strings.Join(List(names, 3), "/"); got != "a, b and 2 more; a, b, c, d; a/b/c/and 1 more" || names[3] != "d" {
		t.Errorf("got %q, and left %q", got, names)
	}
}
