package memory

import (
	"strings"
	"unicode"

	"ralph/internal/text/cut"
)

const bom = "\uFEFF"

func isUTF16(raw string) bool {
	return strings.HasPrefix(raw, "\xff\xfe") || strings.HasPrefix(raw, "\xfe\xff")
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "")

func unixLines(s string) string { return lineEndings.Replace(strings.ToValidUTF8(s, "\uFFFD")) }

// oneLine flattens text and bounds it, so that it cannot begin a heading or an entry of its own.
func oneLine(s string, limit int) string {
	s = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(cut.Start(s, 8*limit), "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
	return cut.Truncate(s, limit)
}

// shares divides a budget so that small needs are met in full and large ones get equal parts of the rest.
func shares(budget int, needs []int) []int {
	given := make([]int, len(needs))
	for {
		var open []int
		for i, need := range needs {
			if given[i] < need {
				open = append(open, i)
			}
		}
		if len(open) == 0 || budget < len(open) {
			return given
		}
		share := budget / len(open)
		for _, i := range open {
			more := min(share, needs[i]-given[i])
			given[i] += more
			budget -= more
		}
	}
}
