package report

import (
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
)

// verified is a verification seen as a run of one story without an id, so that it is worded as a run is.
type verified struct {
	view
	*record.Verification
	story prd.Story
}

func newVerified(v *record.Verification, links Links) verified {
	signs := slices.DeleteFunc(slices.Clone(v.Notes), func(n record.Note) bool { return n.Kind != record.Unfinished })
	rec := &record.Record{PRD: prd.PRD{Stories: []prd.Story{{Status: prd.Todo}}}, State: record.State{
		Baseline: v.Baseline, Stories: map[string]*record.Story{"": {Result: &v.Result, Acceptance: v.Acceptance, TesterSpend: v.TesterSpend}},
		Finish: &record.Finish{Head: v.Head, Gates: v.Gates, Reading: v.Reading, Unrun: v.Unrun, Notes: signs}, RefusedHosts: v.RefusedHosts,
	}}
	return verified{newView(rec, links), v, rec.PRD.Stories[0]}
}

// verdict is the verification in a few words of plain text.
func (v verified) verdict() string {
	switch red := v.RedGates(); {
	case len(red) > 0:
		return count(len(red), "gate is", "gates are") + " red"
	case v.Failure != "":
		return "The checks failed"
	case v.Rejected():
		return "A defect was found"
	case v.Regressed():
		return "A test of the base fails on the new code"
	case len(v.Gates) == 0:
		return "No gates ran"
	default:
		return "The gates pass"
	}
}

func (v verified) headline() string {
	parts := []string{v.verdict()}
	if n := len(v.eyes()); n > 0 {
		parts = append(parts, count(n, "thing needs", "things need")+" your eyes")
	}
	if n := v.tally(v.story); n.All > 0 {
		parts = append(parts, n.String())
	}
	if v.Spend.Sessions > 0 {
		parts = append(parts, costWithTester(v.Spend, v.TesterSpend))
	}
	return strings.Join(append(parts, Duration(v.Seconds)), " · ")
}

// eyes lists what a person should act on: first what no BUG story will mend here, and then what a run would list.
func (v verified) eyes() (lines []string) {
	for _, g := range v.Gates {
		if !slices.Contains(v.RedGates(), g.Name) {
			continue
		}
		line := "- The gate " + code(g.Name, 100) + " fails"
		if !g.Blocking {
			line += ", as it does on the base"
		}
		if names := record.TestNames(g.Failures); len(names) > 0 {
			line += ": " + codeNames(names)
		}
		lines = append(lines, line)
	}
	if v.Failure != "" && !slices.ContainsFunc(v.Gates, func(g record.Gate) bool { return g.Blocking && !g.Passed }) {
		lines = append(lines, "- "+text(v.Failure, 600))
	}
	if v.Review != nil {
		for _, c := range v.Review.Criteria {
			if c.Standing == record.Unmet {
				lines = append(lines, "- The reviewer found a criterion unmet: "+text(c.Text, 400)+aside(c.Note))
			}
		}
		for _, f := range v.Review.Findings {
			if f.Blocks() {
				lines = append(lines, v.findingLine(v.story, f))
			}
		}
	}
	return append(lines, v.needsEyes()...)
}

// Verification returns the evidence for a change as markdown, in at most room bytes.
func Verification(of *record.Verification, links Links, room int) string {
	v := newVerified(of, links)
	scope := fmt.Sprintf("Ralph checked a clean checkout of %s against %s, its merge base with %s.", links.commit(v.Head), links.commit(v.Base), code(v.BaseName, 200))
	if v.NoReview != "" {
		scope += " **It was not reviewed.** " + text(v.NoReview, 600)
	}
	top := paragraphs(redOnBase(v.Baseline.Excused), leftToCI(v.Record), "**"+v.headline()+"**", scope)
	room -= len(top) + 200
	take := func(items []string, most int) string {
		part := fit(items, "\n", min(room, most))
		room -= len(part)
		return part
	}
	items := v.eyes()
	eyes := take(items, room/2)
	var printed string
	if v.Output != "" {
		printed = folded("What failed", output(v.Output, min(6000, room/8)))
		room -= len(printed)
	}
	reading := take(v.readingOrder(), room/2)
	facts, opinions := v.findings(v.story, v.measured(&v.Result, v.Story("")))
	measured := take(slices.DeleteFunc(facts, func(fact string) bool { return slices.Contains(items, fact) }), room/2)
	return paragraphs(top, section("## Needs your eyes", eyes), printed, section("## Read in this order", reading),
		section("## Measured", measured), section("## Criteria and review", take(opinions, room)))
}

// redOnBase is excused for a change that no gate blocks.
func redOnBase(e record.Excused) string { return excused(record.Excused{Tests: e.Tests}) }

// VerificationData is a verification, for programs.
type VerificationData struct {
	Version  int    `json:"version"`
	Passed   bool   `json:"passed"`
	Headline string `json:"headline"`
	// NeedsYourEyes has the items of that part of the report, in markdown. It is never null.
	NeedsYourEyes []string `json:"needs_your_eyes"`
	// Criteria are as the reviewer and the tester together leave them.
	Criteria []record.Criterion `json:"criteria,omitempty"`
	*record.Verification
}

// NewVerificationData returns what Verification describes.
func NewVerificationData(of *record.Verification) VerificationData {
	v := newVerified(of, Links{})
	d := VerificationData{Version: DataVersion, Passed: of.Passed(), Headline: v.headline(), NeedsYourEyes: withoutBullets(v.eyes()), Verification: of}
	for _, c := range v.criteria(v.story) {
		d.Criteria = append(d.Criteria, c.Criterion)
	}
	return d
}

// VerificationCheck returns the check run for a verification. It is a success only if gates ran and nothing is red.
func VerificationCheck(of *record.Verification, links Links) CheckRun {
	v := newVerified(of, links)
	check := CheckRun{Title: v.headline(), Summary: Verification(of, links, Limit), Conclusion: "success"}
	if !of.Passed() {
		check.Conclusion = "failure"
	} else if len(of.Gates) == 0 || of.NoReview != "" {
		check.Conclusion = "neutral"
	}
	for _, g := range of.Gates {
		for _, t := range g.Failures {
			if !g.Passed {
				check.add("failure", t.File, 0, t.Name+" fails", t.Message)
			}
		}
	}
	if of.Review != nil {
		check.annotate(v.story, of.Review.Findings)
	}
	for _, n := range of.Notes {
		details := []string{n.Detail}
		for _, t := range n.Tests {
			details = append(details, strings.TrimSuffix(t.Name+": "+t.Message, ": "))
		}
		check.add("warning", n.Path, n.Line, noteKinds[n.Kind].text+" "+n.Path, strings.TrimSpace(strings.Join(details, "\n")))
	}
	for _, h := range of.Reading.Hunks {
		if h.Unnoticed {
			check.add("notice", h.Path, h.Line, "No test notices this", h.Reason)
		}
	}
	for _, h := range of.Unrun {
		check.add("notice", h.Path, h.Line, "No test runs this", fmt.Sprintf("No test runs lines %d to %d.", h.Line, max(h.Line, h.EndLine)))
	}
	return check
}

// NotVerified says why a commit has no evidence.
func NotVerified(head, reason, printed string, links Links) string {
	if printed != "" {
		printed = output(printed, 6000)
	}
	return paragraphs("**Ralph could not verify "+links.commit(head)+".** "+text(reason, 1000), printed)
}

// Verifying says that a commit's evidence is on its way.
func Verifying(head string, links Links) string {
	return "Ralph is verifying " + links.commit(head) + ", and will put its report here."
}
