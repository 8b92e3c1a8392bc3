package guard

import "regexp"

var word = regexp.MustCompile(`\w+`)

func wordsOf(text string) map[string]bool {
	words := map[string]bool{}
	for _, w := range word.FindAllString(text, -1) {
		words[w] = true
	}
	return words
}

// captured returns the span of the first group that matched.
func captured(match []int) (from, to int) {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return match[i], match[i+1]
		}
	}
	return match[0], match[1]
}

func findAll(re *regexp.Regexp, text string) [][]int {
	if re == nil {
		return nil
	}
	return re.FindAllStringSubmatchIndex(text, -1)
}
