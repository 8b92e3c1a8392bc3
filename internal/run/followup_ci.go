package run

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/remote"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const (
	maxCIFailures = 5
	maxLogExcerpt = 6000
)

// applyCI makes a BUG story of CI that fails on a finished run's head but not on the base.
func (u *followUps) applyCI(ctx context.Context, pull app.Pull) error {
	state := u.store.Record().State
	key := "ci:" + pull.HeadSHA
	if handled(u.store.Record(), key) {
		return nil
	}
	failures, err := u.hub.CIFailures(ctx, pull.HeadSHA)
	for _, base := range []string{state.Branch.Start, state.Branch.Base} {
		if err == nil && len(failures) > 0 {
			var old []app.CIFailure
			old, err = u.hub.CIFailures(ctx, base)
			failures = slices.DeleteFunc(failures, func(f app.CIFailure) bool {
				return slices.ContainsFunc(old, func(o app.CIFailure) bool { return o.Name == f.Name })
			})
		}
	}
	if err != nil || len(failures) == 0 {
		return hubstate.Optional(err)
	}
	// The head is either a person's later push, or GitHub's stale view of the pull request.
	if pull.HeadSHA != state.Finish.Head {
		if tip, err := u.store.Remote.Lookup(ctx, u.store.Repo, remote.BranchRef(state.Branch.Name)); err != nil || tip != pull.HeadSHA {
			return err
		}
	}
	story, logs, err := u.describeCI(ctx, failures[:min(len(failures), maxCIFailures)])
	if err != nil {
		return err
	}
	return u.store.Update(ctx, func(rec *record.Record) error {
		if handled(rec, key) || rec.Phase() != record.Done || rec.State.Finish.Head != state.Finish.Head {
			return record.ErrUnchanged
		}
		allowance := rec.State.Allowance
		if allowance.CIRounds >= allowance.MaxRounds {
			h := halt.New(record.HaltBlocked, fmt.Sprintf("CI still fails after %d BUG stories (`review.max_rounds`).", allowance.CIRounds))
			h.Output = logs
			rec.State.HaltWith(h)
			return nil // not marked as handled, so that a retry starts from this failure
		}
		markHandled(rec, key)
		rec.AddBug(story, record.Story{Origin: record.FromCI})
		return nil
	})
}

func (u *followUps) describeCI(ctx context.Context, failures []app.CIFailure) (story prd.Story, logs string, err error) {
	story = prd.Story{Title: "Make CI pass", Description: "The repository's CI fails on this branch, and not on its base."}
	for _, failure := range failures {
		output := failure.Summary
		if failure.Actions {
			log, err := u.hub.JobLog(ctx, failure.ID)
			if hubstate.Optional(err) != nil {
				return story, "", err
			}
			output += "\n" + log
		}
		story.Criteria = append(story.Criteria, fmt.Sprintf("The cause of the failure in the CI job %q is removed", failure.Name))
		logs += fmt.Sprintf("The CI job %q failed:\n%s\n\n", failure.Name, excerpt(u.redactor.String(output)))
	}
	story.Description += "\n\n" + escape.Fence(logs)
	return story, strings.TrimSpace(logs), nil
}

var logTimestamp = regexp.MustCompile(`(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z `)

// excerpt returns the part of a job's log that leads up to its last error. What follows that is clean-up.
func excerpt(log string) string {
	log = logTimestamp.ReplaceAllString(log, "")
	if at := strings.LastIndex(log, "##[error]"); at >= 0 {
		line, _, _ := strings.Cut(log[at:], "\n")
		log = log[:at] + line
	}
	var kept []string
	size := 0
	lines := strings.Split(strings.TrimSpace(log), "\n")
	for i, line := range slices.Backward(lines) {
		// Far from the end, only lines that name a failure earn their place.
		if size > maxLogExcerpt || size > maxLogExcerpt*2/3 && !failureSign.MatchString(line) && !failureSign.MatchString(lines[max(0, i-1)]) {
			continue
		}
		line = escape.Terminal(cut.Truncate(line, 500))
		kept, size = append(kept, line), size+len(line)+1
	}
	slices.Reverse(kept)
	return strings.Join(kept, "\n")
}

var failureSign = regexp.MustCompile(`(?i)\b(fail(ed|ure)?|error|panic|exception|not ok)\b`)
