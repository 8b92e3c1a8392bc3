package prd

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

var (
	scenarioStart = regexp.MustCompile(`(?i)^[\s*_#]*scenario(?: outline| template)?(?: [\d.]+)?[*_]*:[*_\s]*`)
	scenarioStep  = regexp.MustCompile(`(?i)^[\s*_+-]*(given|when|then|and|but|examples)\b`)
)

// stepOf returns the lower-case Gherkin keyword that a line starts with, or "".
func stepOf(l textfile.Line) string {
	if m := scenarioStep.FindStringSubmatch(l.Text[:min(len(l.Text), 200)]); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// takeScenarios makes one criterion of each Gherkin scenario, in a code block or not.
func (r *sectionReader) takeScenarios(lines []textfile.Line) int {
	l := lines[0]
	if l.Role == textfile.FenceOpen {
		r.takeGherkinBlock(lines)
		return 0
	}
	named := scenarioStart.MatchString(l.Text) && (r.mode == gatherItems || !r.labelled)
	bare := r.mode == gatherItems && stepOf(l) == "given" && !isItem(l) && (!r.open || indentOf(l) == 0)
	if l.Role == textfile.Code || !named && !bare {
		return 0
	}
	pieces, n := readScenario(lines)
	if len(pieces) < 2 {
		return 0
	}
	r.items, r.open, r.fresh = append(r.items, pieces), false, false
	return n
}

// takeGherkinBlock reads the scenarios in a code block. The block also stays in the description, for its background.
func (r *sectionReader) takeGherkinBlock(lines []textfile.Line) {
	end := 1
	for end < len(lines) && lines[end].Role == textfile.Code {
		end++
	}
	code := lines[1:end]
	declared := slices.Contains([]string{"gherkin", "feature", "cucumber"}, lines[0].Language())
	if !declared && r.mode != gatherItems {
		return
	}
	for i := 0; i < len(code); {
		n := 1
		if step := stepOf(code[i]); scenarioStart.MatchString(code[i].Text) || step == "given" || step == "when" {
			var pieces []string
			pieces, n = readScenario(code[i:])
			if slices.ContainsFunc(code[i:i+n], func(l textfile.Line) bool { return stepOf(l) == "then" }) || declared && step == "" {
				r.items, r.open, r.fresh = append(r.items, pieces), false, false
			}
		}
		i += n
	}
}

// readScenario returns the name and steps of the scenario that lines start with, and how many lines it has.
func readScenario(lines []textfile.Line) (pieces []string, n int) {
	plain := strings.NewReplacer("**", "")
	first := strings.TrimSpace(plain.Replace(scenarioStart.ReplaceAllString(lines[0].Text, "")))
	named := scenarioStart.MatchString(lines[0].Text)
	if named && first != "" {
		first += ":"
	}
	pieces, n = []string{first}, 1
	concluded := false
	for i := 1; i < len(lines); i++ {
		l := lines[i]
		step, text := stepOf(l), strings.TrimSpace(l.Text)
		if l.IsBlank() {
			continue
		}
		goesOn := len(pieces) > 1 && (strings.HasPrefix(text, "|") || indentOf(l) > indentOf(lines[i-1]) && !lines[i-1].IsBlank())
		if l.Role != textfile.Plain && l.Role != textfile.Code || hasBox(l) || step == "" && !goesOn || concluded && step == "given" {
			break
		}
		if it, ok := itemOf(l); ok {
			text = it.text
		}
		pieces, n, concluded = append(pieces, plain.Replace(text)), i+1, concluded || step == "then"
	}
	return pieces, n
}
