package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/escape"
)

// dryRun shows what a run would do. It starts no agent and no gate, and writes nothing.
func (r *runner) dryRun(ctx context.Context) error {
	p, err := r.read(ctx)
	if err != nil {
		return err
	}
	target, err := r.repo.Target(ctx, r.cfg.Git, p, r.stories.Path())
	if err != nil {
		return err
	}
	rec, err := r.standing(ctx, r.stories)
	if err != nil {
		return err
	}
	if target.New {
		target.Branch += " (new)"
	} else if target.Branch != target.From {
		saved, err := r.repo.Record(target.Branch)
		if err != nil {
			return err
		}
		rec = cmp.Or(saved, rec)
	}
	table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
	row := func(name, value string) {
		fmt.Fprintf(table, "%s\t%s\n", name, escape.OneLine(r.host.Redactor.String(value)))
	}
	row("Stories", r.stories.Path())
	row("Branch", target.Branch)
	row("Agent", r.describeAgent(r.cfg.Agent))
	for _, reviewer := range r.cfg.Review.Reviewers {
		if r.cfg.Review.Enabled {
			row("Reviewer", r.describeAgent(reviewer))
		}
	}
	plan, err := r.plan(ctx)
	if err != nil {
		return err
	}
	for _, command := range plan.SetupScripts() {
		row("Setup", command)
	}
	for _, g := range plan.Gates {
		if g.Unusable != "" {
			g.Cmd += " (left to CI)"
		}
		row("Gate", g.Name+": "+g.Cmd)
	}
	if len(plan.Gates) == 0 {
		row("Gate", "none, so nothing would be built or tested")
	}
	row("Limits", fmt.Sprintf("%d sessions, $%.2f, %d at once", r.cfg.Limits.MaxIterations, r.cfg.Limits.Budget(len(p.Stories)), r.lanes(p)))
	for i, s := range runningOrder(rec) {
		row(fmt.Sprintf("%d.", i+1), s.ID+" "+s.Title)
	}
	return table.Flush()
}

func (r *runner) describeAgent(who config.Agent) string {
	hired, err := r.host.New(who)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(hired.Name() + " " + who.Model)
}

// runningOrder returns the stories in the order that one lane would take them, if each passed. It uses rec up.
func runningOrder(rec *record.Record) (order []prd.Story) {
	rec.Retry("", nil)
	for id := rec.Next(); id != ""; id = rec.Next() {
		rec.Pass(id)
		order = append(order, *rec.PRD.Story(id))
	}
	return order
}
