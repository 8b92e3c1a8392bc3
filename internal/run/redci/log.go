package redci

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/run/hubstate"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

const (
	// maxChecks is how many failed checks one story is told of.
	maxChecks     = 5
	maxLogExcerpt = 6000
)

// lostRunner matches the words in which Actions says that a job's machine failed, or that it never had one.
var lostRunner = regexp.MustCompile(`(?im)^(?:##\[error\])?((?:The runner has received a shutdown signal|The (?:self-)?hosted runner\b.* lost communication with the server|` +
	`The hosted runner encountered an error|The job was not (?:acquired by Runner|started because)|GitHub Actions has encountered an internal error).*)`)

// read returns the end of what a failed check printed and, if its runner was at fault, GitHub's words for that.
func (j *Judge) read(ctx context.Context, f app.CIFailure) (output, runnerFault string, err error) {
	if output, known := j.outputs[f.ID]; known {
		return output, "", nil
	}
	output = f.Summary
	if f.Actions {
		log, err := j.Hub.JobLog(ctx, f.ID)
		if hubstate.Optional(err) != nil {
			return "", "", err
		}
		notes, err := j.Hub.FailureNotes(ctx, f.ID)
		if err != nil {
			return "", "", err
		}
		if strings.TrimSpace(log) == "" {
			log = strings.Join(notes, "\n")
		}
		output += "\n" + log
		if said := lostRunner.FindStringSubmatch(strings.Join(append(notes, excerpt(output)), "\n")); said != nil {
			return "", cut.Truncate(escape.OneLine(j.Redactor.String(said[1])), 300), nil
		}
	}
	j.outputs[f.ID] = excerpt(j.Redactor.String(output))
	return j.outputs[f.ID], "", nil
}

// logs returns what the first of some failed checks printed.
func (j *Judge) logs(ctx context.Context, failures []app.CIFailure) (string, error) {
	var logs []string
	for _, f := range failures[:min(len(failures), maxChecks)] {
		output, runnerFault, err := j.read(ctx, f)
		if err != nil {
			return "", err
		}
		logs = append(logs, fmt.Sprintf("The CI job %q failed:\n%s", f.Name, output+runnerFault))
	}
	return strings.TrimSpace(strings.Join(logs, "\n\n")), nil
}

// story returns the story for some failed checks. A required check often only sums up others, so it is shown those too.
func (j *Judge) story(ctx context.Context, mend, others []app.CIFailure) (story prd.Story, checks []string, err error) {
	for _, f := range mend[:min(len(mend), maxChecks)] {
		if !slices.Contains(checks, f.Name) {
			checks = append(checks, f.Name)
		}
	}
	for _, name := range checks {
		criterion := fmt.Sprintf("The cause of the failure in the CI job %q is removed", name)
		if len(checks) > 1 {
			criterion += ", unless it lies outside the repository's files"
		}
		story.Criteria = append(story.Criteria, criterion)
	}
	logs, err := j.logs(ctx, slices.Concat(mend, others))
	story.Title = report.CheckStoryTitle(checks)
	story.Description = "The repository's CI fails on this branch, and not on its base.\n\n" + escape.Fence(logs)
	return story, checks, err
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
