package review

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/record"
	"ralph/internal/text/escape"
)

// A check is a kind of gate that a criterion can name.
type check struct {
	name string
	// named matches it in a criterion, and done in a gate's name or command.
	named, done *regexp.Regexp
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
	checks = []check{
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
	// shellTest is the shell's own test command, which runs no tests.
	shellTest = regexp.MustCompile(`(?:^|[;&|!(] *|\bif )test +[-!"'$]`)
)

// demand is what a criterion about the process asks for.
type demand struct {
	commit, codeRabbit, allGates bool
	checks                       []check
	qualifiers                   []string
}

// demandOf recognises a criterion only when every word of it is about the process, so "Tests cover the empty cart"
// and "The new tests pass" are left to the reviewer.
func demandOf(criterion string) (demand, bool) {
	text := strings.Trim(escape.OneLine(strings.NewReplacer("`", "", "*", "").Replace(strings.ToLower(criterion))), " .!=")
	if commitCriterion.MatchString(text) {
		return demand{commit: true}, true
	}
	if codeRabbitCriterion.MatchString(text) {
		return demand{codeRabbit: true}, true
	}
	text = typeErrors.ReplaceAllString(text, "typecheck passes")
	if len(text) > maxTitle || !outcome.MatchString(text) && !strings.HasPrefix(text, "run ") {
		return demand{}, false
	}
	d := demand{qualifiers: qualifiers.FindAllString(text, -1)}
	for _, c := range checks {
		if c.named.MatchString(text) {
			d.checks, text = append(d.checks, c), c.named.ReplaceAllString(text, "")
		}
	}
	d.allGates = len(d.checks) == 0 && allGates.MatchString(text)
	for _, known := range []*regexp.Regexp{qualifiers, allGates, outcome, filler} {
		text = known.ReplaceAllString(escape.OneLine(text), "")
	}
	return d, (len(d.checks) > 0 || d.allGates) && strings.Trim(text, " .,:;/&()+-") == ""
}

// IsProcess reports whether a criterion is Ralph's to meet and not the agent's, such as "Typecheck passes".
func IsProcess(criterion string) bool {
	_, ok := demandOf(criterion)
	return ok
}

// Settle returns the standing of a story's criteria when review is off: the gates settle those about the process,
// and the rest are unverified.
func Settle(criteria []string, gates []record.Gate) []record.Criterion {
	var settled []record.Criterion
	for _, text := range criteria {
		c := record.Criterion{Text: text, Standing: record.Unverified, Note: "Review is off."}
		if IsProcess(text) {
			c = settle(text, gates, nil)
		}
		settled = append(settled, c)
	}
	return settled
}

// settle judges a criterion about the process by what ran. It never finds one unmet.
func settle(text string, gates []record.Gate, codeRabbitPassed *bool) record.Criterion {
	c := record.Criterion{Text: text, Process: true, Standing: record.Verified}
	switch d, _ := demandOf(text); {
	case d.commit:
	case !d.codeRabbit:
		c.Gate, c.Note = d.meet(gates)
	case codeRabbitPassed == nil:
		c.Note = "CodeRabbit never ran."
	case !*codeRabbitPassed:
		c.Note = "CodeRabbit's review did not pass."
	}
	if c.Note != "" {
		c.Standing = record.Unverified
	}
	return c
}

// meet returns a gate that shows the demand to be met, or else why none does.
func (d demand) meet(gates []record.Gate) (gate, why string) {
	var relevant []record.Gate
	if d.allGates {
		relevant = gates
	}
	for _, c := range d.checks {
		found := matching(gates, c.done)
		if len(found) == 0 {
			return "", "No gate ran the " + c.name + "."
		}
		relevant = append(relevant, found...)
	}
	for _, word := range d.qualifiers {
		if len(matching(relevant, words(regexp.QuoteMeta(word)))) == 0 {
			return "", "No gate ran " + word + "."
		}
	}
	if len(relevant) == 0 {
		return "", "No gate ran."
	}
	if i := slices.IndexFunc(relevant, func(g record.Gate) bool { return !g.Passed }); i >= 0 {
		return "", "The gate " + relevant[i].Name + " failed."
	}
	return relevant[0].Name, ""
}

func matching(gates []record.Gate, re *regexp.Regexp) []record.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g record.Gate) bool {
		described := g.Name + " " + shellTest.ReplaceAllString(g.Cmd, " ")
		return !re.MatchString(strings.ReplaceAll(strings.ToLower(described), "_", " "))
	})
}
