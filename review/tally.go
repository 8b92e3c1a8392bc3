package review

import (
	"cmp"
	"slices"
	"strings"

	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// Limits on what is kept of a review; lengths are in bytes.
const (
	maxFindings = 20
	maxTitle    = 200
	maxDetail   = 1500
)

// tally checks opinions and merges them into one verdict.
type tally struct {
	req      Request
	evidence *resolver
	criteria []record.Criterion
	findings []record.Finding
	// codeRabbit is how its review went; it is nil until there is one.
	codeRabbit *bool
}

func newTally(req Request) *tally {
	t := &tally{req: req, evidence: newResolver(req)}
	for _, text := range req.Story.Criteria {
		t.criteria = append(t.criteria, record.Criterion{Text: text, Standing: record.Unverified, Process: IsProcess(text)})
	}
	return t
}

func (t *tally) add(o opinion, judgesCriteria bool) {
	for _, f := range o.findings {
		t.findings = append(t.findings, t.tidy(f))
	}
	if !judgesCriteria {
		t.codeRabbit = new(!slices.ContainsFunc(o.findings, record.Finding.Blocks))
	}
	for i, held := range t.criteria {
		if held.Process {
			continue
		}
		c := record.Criterion{Text: held.Text, Standing: record.Unverified, Note: "CodeRabbit judges no criteria."}
		if said, ok := o.claims[i]; ok {
			c = t.weigh(held.Text, said)
		} else if judgesCriteria {
			c.Note = "The reviewer left it out."
		}
		if rank := t.rank(c) - t.rank(held); rank > 0 || rank == 0 && held.Standing == record.Unverified && (judgesCriteria || held.Note == "") {
			t.criteria[i] = c
		}
	}
}

func (t *tally) weigh(text string, said claim) record.Criterion {
	c := record.Criterion{Text: text, Standing: said.standing}
	if said.standing == record.Manual {
		return c
	}
	cited, resolves := t.evidence.resolve(said.evidence)
	c.Path, c.Line, c.Gate = cited.path, cited.line, cited.gate
	if name, canFail := citedTest(t.req, said.evidence); name != "" && said.standing == record.Verified {
		c.Test, c.Tested, resolves = name, canFail, true
	}
	words := cut.Truncate(t.redact(escape.OneLine(said.evidence)), maxDetail)
	switch {
	case said.standing == record.Unmet:
		c.Note = words
	case words == "":
		c.Standing, c.Note = record.Unverified, "The reviewer gave no evidence."
	case !resolves:
		c.Standing, c.Note = record.Unverified, "The reviewer's evidence does not resolve: "+cut.Truncate(words, maxTitle)
	}
	return c
}

// rank orders two reviewers' judgements of one criterion; the higher counts.
func (t *tally) rank(c record.Criterion) int {
	switch {
	case c.Standing == record.Unmet:
		return 6
	case c.Tested && t.anchors(c):
		return 5
	case c.Tested:
		return 4
	case t.anchors(c):
		return 3
	case c.Standing == record.Verified:
		return 2
	case c.Standing == record.Manual:
		return 1
	}
	return 0
}

func (t *tally) anchors(c record.Criterion) bool {
	return c.Standing == record.Verified && t.evidence.changed[c.Path]
}

// couldAnchor reports whether any answer could be anchored.
func (t *tally) couldAnchor() bool {
	return len(t.evidence.changed) > 0 && slices.ContainsFunc(t.criteria, func(c record.Criterion) bool { return !c.Process })
}

func (t *tally) redact(text string) string { return t.req.Session.Site.Redactor.String(text) }

// tidy redacts before it cuts, so that no part of a secret is left.
func (t *tally) tidy(f record.Finding) record.Finding {
	title, detail := t.redact(escape.OneLine(f.Title)), strings.TrimSpace(t.redact(escape.Terminal(f.Detail)))
	if title == "" {
		if title = escape.OneLine(detail); len(title) <= maxTitle {
			detail = ""
		}
	}
	f.Title, f.Detail = cut.Truncate(cmp.Or(title, "A defect that the reviewer did not describe"), maxTitle), cut.Truncate(detail, maxDetail)
	f.File = cut.Truncate(t.redact(escape.OneLine(t.evidence.relative(f.File))), maxPath)
	if f.File == "" {
		f.Line = 0
	}
	return f
}

func (t *tally) verdict() Verdict {
	r := record.Review{Criteria: slices.Clone(t.criteria)}
	for i, c := range r.Criteria {
		if c.Process {
			r.Criteria[i] = settle(c.Text, t.req.Gates, t.codeRabbit)
		}
	}
	// The worst come first, so that the cap never drops a reason to fail for a minor one.
	for _, severity := range []record.Severity{record.Blocker, record.Major, record.Minor} {
		for _, f := range t.findings {
			if f.Severity == severity && len(r.Findings) < maxFindings && !slices.Contains(r.Findings, f) {
				r.Findings = append(r.Findings, f)
			}
		}
	}
	r.Passed = len(Defects(r)) == 0
	return Verdict{Review: r, Anchored: slices.ContainsFunc(r.Criteria, t.anchors)}
}
