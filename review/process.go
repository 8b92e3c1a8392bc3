package review

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/prd/criterion"
	"ralph/internal/record"
)

// shellTest is the shell's own test command, which runs no tests.
var shellTest = regexp.MustCompile(`(?:^|[;&|!(] *|\bif )test +[-!"'$]`)

// IsProcess reports whether a criterion is Ralph's to meet and not the agent's, such as "Typecheck passes".
func IsProcess(text string) bool { return criterion.IsProcess(text) }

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
	switch d, _ := criterion.Parse(text); {
	case d.Commit:
	case !d.CodeRabbit:
		c.Gate, c.Note = meet(d, gates)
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
func meet(d criterion.Demand, gates []record.Gate) (gate, why string) {
	var relevant []record.Gate
	if d.AllGates {
		relevant = gates
	}
	for _, c := range d.Checks {
		found := matching(gates, c.Gate)
		if len(found) == 0 {
			return "", "No gate ran the " + c.Name + "."
		}
		relevant = append(relevant, found...)
	}
	for _, word := range d.Qualifiers {
		if len(matching(relevant, regexp.MustCompile(`\b`+regexp.QuoteMeta(word)+`\b`))) == 0 {
			return "", "No gate ran " + word + "."
		}
	}
	if len(relevant) == 0 {
		return "", "No gate ran."
	}
	if i := slices.IndexFunc(relevant, func(g record.Gate) bool { return !g.Passed }); i >= 0 {
		return "", "The gate " + relevant[i].Name + " failed."
	}
	if i := slices.IndexFunc(relevant, func(g record.Gate) bool { return len(g.SetAside) > 0 }); i >= 0 {
		return "", "Some tests of the gate " + relevant[i].Name + " fail, as they do on the base."
	}
	return relevant[0].Name, ""
}

func matching(gates []record.Gate, re *regexp.Regexp) []record.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g record.Gate) bool {
		described := g.Name + " " + shellTest.ReplaceAllString(g.Cmd, " ")
		return !re.MatchString(strings.ReplaceAll(strings.ToLower(described), "_", " "))
	})
}

// UnverifyLeftGates takes back the verdict on a criterion, such as "Tests pass", that also concerns a gate left to CI.
func UnverifyLeftGates(criteria []record.Criterion, ran []record.Gate, leftToCI []record.LeftGate) {
	for _, left := range leftToCI {
		if slices.ContainsFunc(ran, func(g record.Gate) bool { return g.Name == left.Name }) {
			continue
		}
		asIfRed := append(slices.Clip(ran), record.Gate{Name: left.Name, Cmd: left.Cmd})
		for i, c := range criteria {
			if c.Process && c.Gate != "" && Settle([]string{c.Text}, asIfRed)[0].Standing != record.Verified {
				criteria[i].Standing, criteria[i].Gate, criteria[i].Note = record.Unverified, "", "The gate "+left.Name+" is left to CI."
			}
		}
	}
}
