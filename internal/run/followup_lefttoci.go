package run

import (
	"context"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/record"
)

// jobResult returns what a job's check runs say, or what all the checks say when the job is not known.
func jobResult(checks []app.CICheck, job string) record.CIResult {
	checks = slices.DeleteFunc(slices.Clone(checks), func(c app.CICheck) bool {
		// GitHub adds a matrix's values, or the jobs of a called workflow, to the name.
		return job != "" && c.Name != job && !strings.HasPrefix(c.Name, job+" (") && !strings.HasPrefix(c.Name, job+" / ")
	})
	switch {
	case slices.ContainsFunc(checks, func(c app.CICheck) bool { return c.Failed }):
		return record.CIFailed
	case slices.ContainsFunc(checks, func(c app.CICheck) bool { return !c.Finished }):
		return ""
	case slices.ContainsFunc(checks, func(c app.CICheck) bool { return c.Passed }):
		return record.CIPassed
	}
	return ""
}

// ciResults returns the function by which the loop asks what CI said of a commit. An error is no answer.
func ciResults(hub *app.Repo) func(ctx context.Context, commit, job string) record.CIResult {
	return func(ctx context.Context, commit, job string) record.CIResult {
		checks, _ := hub.CIChecks(ctx, commit)
		return jobResult(checks, job)
	}
}

// recordCIResults notes what CI has said, on the branch's head, of the gates that are left to it.
func (u *followUps) recordCIResults(ctx context.Context) error {
	head := u.store.Record().State.Branch.Head
	// While a worker is at it, the head is about to move, and a save would only make that worker's push lose a race.
	if len(u.store.Record().LeftToCI()) == 0 || u.store.Record().Phase() == record.Running {
		return nil
	}
	checks, err := u.hub.CIChecks(ctx, head)
	if err != nil {
		return err
	}
	return u.store.Update(ctx, func(rec *record.Record) error {
		before := rec.State.Baseline.LeftToCI
		after := slices.Clone(before)
		for i, g := range after {
			if result := jobResult(checks, g.Job); result != "" || g.CI != "" {
				after[i].CI, after[i].Head = result, head
			}
		}
		if slices.Equal(before, after) {
			return record.ErrUnchanged
		}
		rec.State.Baseline.LeftToCI = after
		return nil
	})
}
