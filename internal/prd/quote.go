package prd

import (
	"encoding/json"
	"strings"

	"ralph/internal/text/textfile"
)

// escape keeps text that Ralph writes into markdown from opening a comment; unescape undoes it.
func escape(text string) string   { return strings.ReplaceAll(text, "<!--", `<\!--`) }
func unescape(text string) string { return strings.ReplaceAll(text, `<\!--`, "<!--") }

// quote makes any text one line that is also a YAML string; unquote undoes it.
func quote(text string) string {
	return quoteEscapes.Replace(textfile.Quote(paragraphs(text)))
}

var quoteEscapes = strings.NewReplacer("<!--", `\u003c!--`, "\u2028", `\u2028`, "\u2029", `\u2029`, "\ufeff", `\ufeff`, "\ufffe", `\ufffe`, "\uffff", `\uffff`)

func unquote(text string) (plain string) {
	if json.Unmarshal([]byte(text), &plain) != nil || !strings.HasPrefix(text, `"`) {
		return text
	}
	return plain
}

// quoteBlock makes text a block quote, in which no line can pass for a heading, a field or a criterion.
func quoteBlock(text string) (lines []string) {
	for line := range strings.SplitSeq(escape(paragraphs(text)), "\n") {
		lines = append(lines, strings.TrimSpace("> "+line))
	}
	return lines
}

// unquoteBlock joins lines, and undoes quoteBlock if that is all they are.
func unquoteBlock(lines []string) string {
	text := strings.TrimSpace(strings.Join(lines, "\n"))
	var plain []string
	for line := range strings.SplitSeq(text, "\n") {
		rest, quoted := strings.CutPrefix(line, ">")
		if !quoted {
			return text
		}
		plain = append(plain, strings.TrimPrefix(rest, " "))
	}
	return unescape(strings.Join(plain, "\n"))
}

// criteriaBoxes writes criteria as checkboxes.
func criteriaBoxes(s Story) (lines []string) {
	mark := " "
	if s.Status == Done {
		mark = "x"
	}
	for _, c := range s.Criteria {
		lines = append(lines, "- ["+mark+"] "+escape(oneLine(c)))
	}
	return lines
}
