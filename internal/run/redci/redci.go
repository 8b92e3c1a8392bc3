// Package redci decides what the failed checks on a run's pull request call for: a story, a person, or only a mention.
package redci

import (
	"context"
	"maps"
	"slices"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/text/redact"
	"ralph/internal/ui/report"
)

// maxRed bounds the failed checks that the record lists, and the logs that one look reads.
const maxRed = 20

// Judge looks once at the checks of a run whose work is done.
type Judge struct {
	Hub      *app.Repo
	Redactor *redact.Redactor
	Record   *record.Record
	Pull     app.Pull
	// Config returns the base's settings. It is only called when a check is red.
	Config func(context.Context) (config.Config, error)

	head     app.CI
	settings config.CI
	required []string
	// outputs has what each failed check that was read has printed.
	outputs map[int64]string
}

// Verdict is what the checks call for.
type Verdict struct {
	CI record.CI
	// Halt is set when a person is needed.
	Halt *record.Halt
	// Story is to mend Checks, if there are any.
	Story  prd.Story
	Checks []string
}

// Decide reads the checks on the pull request's head.
func (j *Judge) Decide(ctx context.Context) (v Verdict, err error) {
	if err := j.readHead(ctx); err != nil {
		return v, err
	}
	v.CI.Declined = slices.DeleteFunc(slices.Clone(j.Record.State.CI.Declined), func(c record.RedCheck) bool {
		return j.head.Results[c.Name] == app.CheckPassed || c.Run != 0 && !slices.ContainsFunc(j.head.Failures, func(f app.CIFailure) bool { return f.ID == c.Run })
	})
	if v.CI.StatusesHidden, err = j.statusesHidden(ctx); err != nil {
		return v, err
	}
	mend, others, err := j.sortFailures(ctx, &v.CI)
	if err != nil {
		return v, err
	}
	if len(mend) > 0 && !j.outOfRounds() {
		v.CI.Red = nil
		v.Story, v.Checks, err = j.story(ctx, mend, others)
		return v, err
	}
	for _, f := range mend {
		v.CI.Red = append(v.CI.Red, record.RedCheck{Name: f.Name, Cause: record.OutOfRounds, Required: j.requires(f.Name)})
	}
	v.CI.Red = j.withAwaited(v.CI.Red)
	v.Halt, err = j.halt(ctx, v.CI, mend)
	return v, err
}

func (j *Judge) readHead(ctx context.Context) (err error) {
	j.outputs = map[int64]string{}
	if j.head, err = j.Hub.CI(ctx, j.Pull.HeadSHA); err != nil {
		return err
	}
	red := len(j.head.Failures)+len(j.Record.State.CI.Red) > 0
	if red {
		cfg, err := j.Config(ctx)
		if j.settings = cfg.CI; err != nil {
			return err
		}
	}
	if red || j.head.StatusesHidden && !j.Pull.Stable {
		j.required, err = j.Hub.RequiredChecks(ctx, j.Pull.BaseRef)
	}
	return err
}

func (j *Judge) requires(name string) bool { return slices.Contains(j.required, name) }

func (j *Judge) outOfRounds() bool {
	allowance := j.Record.State.Allowance
	return allowance.CIRounds >= allowance.MaxRounds
}

// sortFailures returns the failures that a change may mend, and those that only lack a story because the base does not
// require them. It adds all but the former to ci.
func (j *Judge) sortFailures(ctx context.Context, ci *record.CI) (mend, others []app.CIFailure, err error) {
	failures := slices.DeleteFunc(slices.Clone(j.head.Failures), func(f app.CIFailure) bool {
		// Until a workflow ends, nothing says whether it allows the job to fail.
		return j.settings.Ignores(f.Name) || f.Workflow == app.WorkflowRunning || f.Workflow == app.WorkflowPassed && !j.requires(f.Name)
	})
	if len(failures) == 0 {
		return nil, nil, nil
	}
	onBase, err := j.failuresOnBase(ctx)
	if err != nil {
		return nil, nil, err
	}
	optional := slices.DeleteFunc(slices.Clone(failures), func(f app.CIFailure) bool { return j.requires(f.Name) })
	failures = append(slices.DeleteFunc(failures, func(f app.CIFailure) bool { return !j.requires(f.Name) }), optional...)
	for _, f := range failures[:min(len(failures), maxRed)] {
		red := j.explain(f, ci.Declined, onBase)
		// A failure that the run already waits for has been read.
		if red.Cause == "" && !j.waitsFor(f.Name, record.OutOfRounds) {
			if _, red.Said, err = j.read(ctx, f); err != nil {
				return nil, nil, err
			}
			if red.Said != "" {
				red.Cause, red.Run = record.RunnerFailed, f.ID
				ci.Declined = append(ci.Declined, red)
			}
		}
		switch red.Required = j.requires(f.Name); red.Cause {
		case "":
			mend = append(mend, f)
			continue
		case record.NotRequired:
			others = append(others, f)
		default:
		}
		ci.Red = append(ci.Red, red)
	}
	return mend, others, nil
}

// explain returns why a failure gets no story, as far as that is known without its log. The cause may be empty.
func (j *Judge) explain(f app.CIFailure, declined []record.RedCheck, onBase map[string]bool) record.RedCheck {
	red := record.RedCheck{Name: f.Name}
	switch i := slices.IndexFunc(declined, func(c record.RedCheck) bool { return c.Name == f.Name && (c.Run == 0 || c.Run == f.ID) }); {
	case i >= 0:
		return declined[i]
	case f.Workflow == app.WorkflowPassed:
		red.Cause = record.AllowedToFail
	case f.Workflow == app.WorkflowCancelled:
		red.Cause = record.Cancelled
	case onBase[f.Name]:
		red.Cause = record.RedOnBase
	case len(j.required) > 0 && !j.requires(f.Name):
		red.Cause = record.NotRequired
	case slices.Contains(j.Record.State.Request.Handled, "ci:"+j.Pull.HeadSHA):
		// That is how version 1 noted a head whose failures have had their story.
		red.Cause = record.GivenUp
	}
	return red
}

func (j *Judge) failuresOnBase(ctx context.Context) (map[string]bool, error) {
	names := map[string]bool{}
	for _, base := range []string{j.Record.State.Branch.Start, j.Pull.BaseRef} {
		failures, err := j.Hub.CIFailures(ctx, base)
		if err != nil {
			return nil, err
		}
		for _, f := range failures {
			names[f.Name] = true
		}
	}
	return names, nil
}

func (j *Judge) waitsFor(name string, cause record.RedCause) bool {
	state := j.Record.State
	return state.HaltedFor(record.HaltChecks) && slices.ContainsFunc(state.CI.Red, func(c record.RedCheck) bool { return c.Name == name && c.Cause == cause })
}

// withAwaited adds the checks that the run waits for and that have yet to pass, and keeps one entry for each name. A check
// that runs again, or that is skipped on a draft, is not green.
func (j *Judge) withAwaited(red []record.RedCheck) []record.RedCheck {
	for _, c := range j.Record.State.CI.Red {
		c.Required = j.requires(c.Name)
		if j.waitsFor(c.Name, c.Cause) && c.Blocks() && j.head.Results[c.Name] != app.CheckPassed && !j.settings.Ignores(c.Name) {
			red = append(red, c)
		}
	}
	byName := map[string]record.RedCheck{}
	for _, c := range slices.Backward(red) {
		byName[c.Name] = c
	}
	red = nil
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		red = append(red, byName[name])
	}
	return red
}

// halt returns why the run needs a person, or nil. It is the run's present halt for as long as the checks are the same.
func (j *Judge) halt(ctx context.Context, ci record.CI, unmended []app.CIFailure) (h *record.Halt, err error) {
	state, blocking := j.Record.State, ci.Blocking()
	switch {
	case len(blocking) == 0:
		return nil, nil
	case state.Halt != nil && slices.Equal(blocking, state.CI.Blocking()):
		return state.Halt, nil
	}
	h = halt.New(record.HaltChecks, report.ChecksHalt(blocking, state.Allowance.CIRounds))
	h.Output, err = j.logs(ctx, unmended)
	return h, err
}

// statusesHidden reports whether something shows that CI reports through statuses, which the App may not read: GitHub
// counts a result that no check run has, or the base requires one that is no check run, here or on the base.
func (j *Judge) statusesHidden(ctx context.Context) (bool, error) {
	if !j.head.StatusesHidden || j.Pull.Stable {
		return false, nil
	}
	results := slices.Collect(maps.Values(j.head.Results))
	if j.Pull.Unstable {
		return j.Record.State.CI.StatusesHidden || !slices.ContainsFunc(results, func(r app.CheckResult) bool { return r > app.CheckPassed }), nil
	}
	missing := slices.DeleteFunc(slices.Clone(j.required), func(name string) bool { return j.head.Results[name] != 0 })
	switch {
	case len(missing) == 0:
		// Without required checks, only a state that GitHub has worked out takes the note back.
		return len(j.required) == 0 && j.Record.State.CI.StatusesHidden, nil
	case slices.Contains(results, app.CheckRunning):
		return j.Record.State.CI.StatusesHidden, nil
	}
	base, err := j.Hub.CI(ctx, j.Record.State.Branch.Start)
	return slices.ContainsFunc(missing, func(name string) bool { return base.Results[name] == 0 }), err
}
