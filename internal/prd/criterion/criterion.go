// Package criterion tells acceptance criteria about the process, such as "Typecheck passes", from those about the change.
package criterion

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/text/escape"
)

// maxLength is the longest criterion that can be about the process.
const maxLength = 200

// Check is a kind of gate that a criterion can name.
type Check struct {
	Name string
	// named matches it in a criterion, and Gate in a gate's name or command.
	named, Gate *regexp.Regexp
}

func words(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`\b(?:` + alternatives + `)\b`)
}

const (
	typeCheckers = `tsc|mypy|pyright`
	linters      = `eslint|ruff|clippy|vet|golangci-lint|flake8|pylint|rubocop|shellcheck|biome`
	testRunners  = `pytest|jest|vitest|mocha|rspec|unittest|phpunit|bats`
	formatters   = `prettier|gofmt|rustfmt|black`
	launchers    = `npm|pnpm|yarn|bun|deno|go|cargo|mvn|gradle|make|dotnet|swift|uv|npx`
)

var (
	checks = []Check{
		{"type check", words(`type[- ]?check(?:s|ing|er)?|types|` + typeCheckers),
			words(`type[-_ ]?check\w*|types|go (?:vet|build)|cargo (?:check|build|clippy)|` + typeCheckers)},
		{"linter", words(`lint(?:ing|ers?|s)?|` + linters), words(`lint\w*|` + linters)},
		{"tests", words(`test suite|tests?|specs|` + testRunners), words(`tests?|specs?|` + testRunners)},
		{"build", words(`build|builds|compilation|compiles`), words(`build|compile`)},
		{"format check", words(`format(?:ting)? check|formatter|fmt|` + formatters), words(`format\w*|fmt|` + formatters)},
	}
	// qualifiers narrow a check: the gate has to bear the same word.
	qualifiers = words(strings.Join([]string{typeCheckers, linters, testRunners, formatters, launchers, `e2e|integration|race`}, "|"))
	allGates   = words(`(?:quality )?(?:gates?|checks)`)
	outcome    = words(`pass(?:es|ed|ing)?|succeeds?|successful(?:ly)?|green|clean(?:ly)?|exits? (?:with )?(?:code )?0|(?:no|zero|without) (?:\w+ )?(?:errors?|warnings?|failures?)`)
	filler     = words(`all|the|existing|full|entire|whole|unit|and|or|must|should|still|continues?|to|ensure|that|runs?|with|is|are|remains?|stays?|has|reports?|checks?|project|code|noemit`)
	typeErrors = words(`(?:no|zero|without) (?:type|typescript) errors`)

	commitCriterion     = regexp.MustCompile(`^commit(?: message| with message)? ?: ?\S|^commit (?:all |the |your )*changes$`)
	codeRabbitCriterion = regexp.MustCompile(`^(?:run |pass )?(?:the |a )?code ?rabbit(?: review)?(?:(?: -| –| —|:|,)? (?:must |should )?pass(?:es)?)?(?: \(.*\))?$`)
)

// Demand is what a criterion about the process asks for.
type Demand struct {
	Commit, CodeRabbit, AllGates bool
	Checks                       []Check
	// Qualifiers are words, such as "e2e", that a gate has to bear.
	Qualifiers []string
}

// Parse recognises a criterion only when every word of it is about the process, so "Tests cover the empty cart"
// and "The new tests pass" are left to the reviewer.
func Parse(criterion string) (Demand, bool) {
	text := strings.Trim(escape.OneLine(strings.NewReplacer("`", "", "*", "").Replace(strings.ToLower(criterion))), " .!=")
	if commitCriterion.MatchString(text) {
		return Demand{Commit: true}, true
	}
	if codeRabbitCriterion.MatchString(text) {
		return Demand{CodeRabbit: true}, true
	}
	text = typeErrors.ReplaceAllString(text, "typecheck passes")
	if len(text) > maxLength || !outcome.MatchString(text) && !strings.HasPrefix(text, "run ") {
		return Demand{}, false
	}
	d := Demand{Qualifiers: qualifiers.FindAllString(text, -1)}
	for _, c := range checks {
		if c.named.MatchString(text) {
			d.Checks, text = append(d.Checks, c), c.named.ReplaceAllString(text, "")
		}
	}
	d.AllGates = len(d.Checks) == 0 && allGates.MatchString(text)
	for _, known := range []*regexp.Regexp{qualifiers, allGates, outcome, filler} {
		text = known.ReplaceAllString(escape.OneLine(text), "")
	}
	return d, (len(d.Checks) > 0 || d.AllGates) && strings.Trim(text, " .,:;/&()+-") == ""
}

// IsProcess reports whether a criterion is Ralph's to meet and not the agent's.
func IsProcess(criterion string) bool {
	_, ok := Parse(criterion)
	return ok
}

// ToJudge returns a story's criteria. If none is for a reviewer to check, the story's title is added as one.
func ToJudge(s prd.Story) []string {
	if slices.ContainsFunc(s.Criteria, func(c string) bool { return !IsProcess(c) }) {
		return s.Criteria
	}
	return append(slices.Clip(s.Criteria), "The change does what the story asks: "+s.Title)
}
