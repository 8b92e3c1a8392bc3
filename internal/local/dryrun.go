package local

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"ralph/internal/acceptance"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/escape"
)

// DryRun shows what a run would do. It starts no agent and no gate, and writes nothing.
func (r *Runner) DryRun(ctx context.Context) error {
	p, err := r.read(ctx)
	if err != nil {
		return err
	}
	target, err := r.dir.Repo.Target(ctx, r.dir.Config.Git, p, r.stories.Path())
	if err != nil {
		return err
	}
	rec, err := r.dir.CurrentRecord(ctx, r.stories)
	if err != nil {
		return err
	}
	if target.New {
		target.Branch += " (new)"
	} else if target.Branch != target.From {
		saved, err := r.dir.Repo.Record(target.Branch)
		if err != nil {
			return err
		}
		rec = cmp.Or(saved, rec)
	}
	table := tabwriter.NewWriter(r.opts.Out, 0, 0, 2, ' ', 0)
	row := func(name, value string) {
		fmt.Fprintf(table, "%s\t%s\n", name, escape.OneLine(r.host.Redactor.String(value)))
	}
	row("Stories", r.stories.Path())
	row("Branch", target.Branch)
	row("Agent", r.describeAgent(r.dir.Config.Agent))
	for _, reviewer := range r.dir.Config.Review.Reviewers {
		if r.dir.Config.Review.Enabled {
			row("Reviewer", r.describeAgent(reviewer))
		}
	}
	if acceptance.Enabled(r.host, r.dir.Config) {
		row("Tester", r.describeAgent(r.dir.Config.Acceptance.Agent))
	}
	plan, err := r.dir.GatePlan(ctx)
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
	row("Limits", fmt.Sprintf("%d sessions, $%.2f, %d at once", r.dir.Config.Limits.Iterations(len(p.Stories)), r.dir.Config.Limits.Budget(len(p.Stories)), r.lanes(p)))
	for i, s := range runningOrder(rec) {
		row(fmt.Sprintf("%d.", i+1), s.ID+" "+s.Title)
	}
	return table.Flush()
}

func (r *Runner) describeAgent(who config.Agent) string {
	chosen, err := r.host.New(who)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(chosen.Name() + " " + who.Model)
}

// runningOrder returns the stories in the order that they would run one at a time, if each passed. It changes rec.
func runningOrder(rec *record.Record) (order []prd.Story) {
	rec.Retry("", nil)
	for id := rec.Next(); id != ""; id = rec.Next() {
		rec.Pass(id)
		order = append(order, *rec.PRD.Story(id))
	}
	return order
}
