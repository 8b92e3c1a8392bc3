package feedback

import (
	"regexp"
	"strings"

	"ralph/internal/record"
	"ralph/internal/text/textfile"
)

// maxPointer is the most bytes that a sentence has if it only points at other comments.
const maxPointer = 60

var (
	courtesy = regexp.MustCompile(`(?i)^(?:[^\pL\pN?]|:[\w+-]+:|\+1|\b(?:thanks?|thx|ty|cheers|you|a lot|so much|very much|many|ralph|` +
		`for (?:the|this|that)(?: (?:quick )?(?:fix|change|answer|explanation|update))?|for (?:fixing|explaining)|` +
		`lgtm|(?:looks|sounds) (?:good|great|fine)(?: to me| now)?|makes sense|got it|understood|fair enough|ok|okay|` +
		`nice|great|perfect|good|cool|awesome|neat|work|job|catch|one|much better|done|that|this)\b)+$`)
	kindWord = regexp.MustCompile(`(?i)thank|thx|\bty\b|cheers|lgtm|good|great|fine|sense|got it|understood|fair|\bok|nice|perfect|cool|awesome|neat|better|done|\+1|:\w+:|\p{So}`)
	thanks   = regexp.MustCompile(`(?i)thank|thx|\bty\b|cheers`)
	// reference finds words that mean little without what others have said.
	reference = regexp.MustCompile(`(?i)\b(?:above|below|earlier|previous|inline|feedback|nits?|remarks|threads?|comments|said|says|suggest\w*|discuss\w*|` +
		`mentioned|agreed?|what do you think|thoughts|(?:my|his|her|their|last|\w+'s) (?:comment|review|point|idea|question)|the review|` +
		`(?:do|fix|address|apply|handle|answer) (?:it|that|this|so|them|these|those|all))\b`)
	politeRequest = regexp.MustCompile(`(?i)\b(?:(?:can|could|would|will) (?:you|we)(?: please)? (\w+)|please (\w+))`)
	code          = regexp.MustCompile("(?s)```.*?```|`[^`]*`|https?://\\S+")
)

// IsCourtesy reports whether words only thank or agree. After a question, agreeing is an answer.
func IsCourtesy(words string, afterQuestion bool) bool {
	return courtesy.MatchString(words) && kindWord.MatchString(words) && (!afterQuestion || thanks.MatchString(words))
}

// isQuestion reports whether words ask for an answer. "Could you rename it?" asks for a change.
func isQuestion(words string) bool {
	words = code.ReplaceAllString(words, "")
	for _, m := range politeRequest.FindAllStringSubmatch(words, -1) {
		if verb := strings.ToLower(m[1] + m[2]); verb != "explain" && verb != "tell" && verb != "say" && verb != "confirm" && verb != "clarify" {
			return false
		}
	}
	return strings.ContainsAny(words, "?？")
}

func refers(words string) bool { return reference.MatchString(code.ReplaceAllString(words, "")) }

// readSuggestion returns the one suggestion in words, or nil if they hold none, several, or one that is not closed.
func readSuggestion(words string) *record.Suggestion {
	var s record.Suggestion
	var margin string
	blocks, open := 0, false
	for _, line := range textfile.Lines(words) {
		switch {
		case line.Role == textfile.FenceOpen && line.Language() == "suggestion":
			blocks, open = blocks+1, true
			margin = line.Text[:len(line.Text)-len(strings.TrimLeft(line.Text, " \t"))]
		case open && line.Role == textfile.FenceClose:
			open = false
		case open:
			s.Lines = append(s.Lines, strings.TrimPrefix(line.Text, margin))
		case !line.IsBlank():
			s.HasProse = true
		}
	}
	if blocks != 1 || open {
		return nil
	}
	return &s
}
