package livecheck

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ralph/app"
	"ralph/internal/server/doctor"
)

const needsBoth = "give the App Pull requests: write and Contents: write, and check that this machine can reach GitHub's GraphQL API"

// pullSteps tries what a run does with its pull request.
type pullSteps struct {
	report *doctor.Report
	hub    *app.Repo
	pull   app.Pull
	// unsure is set when a pull request may have been opened that pull does not name.
	unsure bool
}

func (p *pullSteps) run(ctx context.Context, branch, base, head string) {
	var err error
	p.pull, err = p.hub.CreatePull(ctx, app.NewPull{Head: branch, Base: base, Title: "chore: " + purpose, Body: fileText})
	switch {
	case err != nil:
		p.unsure = !errors.Is(err, app.ErrForbidden)
		p.report.Fail("pull request", err.Error()+"\nReady and thread reply were not tried.", "give the App Pull requests: write, and approve that on the installation")
	case p.pull.Draft:
		p.report.OK("pull request", fmt.Sprintf("#%d is open as a draft", p.pull.Number))
		p.step("ready", "the draft can be marked ready for review", needsBoth, p.markReady(ctx))
	default:
		p.report.Warn("pull request", "the repository has no drafts, so Ralph's pull requests look ready while it works", "none is needed; go by the issue's label")
	}
	check := app.Check{HeadSHA: head, Title: "ralph doctor", Summary: fileText, Conclusion: "neutral"}
	p.step("check run", "it can be made and updated", "give the App Checks: write, and approve that on the installation", p.writeCheck(ctx, check))
	if err == nil {
		p.step("thread reply", "a review thread can be answered and resolved", needsBoth, p.answerThread(ctx))
	}
}

func (p *pullSteps) step(subject, detail, fix string, err error) {
	if err != nil {
		p.report.Fail(subject, err.Error(), fix)
	} else {
		p.report.OK(subject, detail)
	}
}

func (p *pullSteps) markReady(ctx context.Context) error {
	if err := p.hub.SetDraft(ctx, p.pull, false); err != nil {
		return err
	}
	now, err := p.hub.Pull(ctx, p.pull.Number)
	if err == nil && now.Draft {
		return errors.New("GitHub took the request, and the pull request is still a draft")
	}
	return err
}

func (p *pullSteps) writeCheck(ctx context.Context, check app.Check) error {
	if err := p.hub.WriteCheck(ctx, check); err != nil {
		return err
	}
	check.Conclusion = "success"
	return p.hub.WriteCheck(ctx, check)
}

func (p *pullSteps) answerThread(ctx context.Context) error {
	n := p.pull.Number
	first, err := p.hub.StartThread(ctx, p.pull, file, 1, "This thread is for Ralph to answer.")
	if err != nil {
		return err
	}
	if err := p.hub.ReplyToThread(ctx, n, first, "", "This is the answer."); err != nil {
		return err
	}
	threads, err := p.hub.Threads(ctx, n)
	if err != nil {
		return err
	}
	states, err := p.hub.ThreadStates(ctx, n)
	if err != nil {
		return err
	}
	answered := func(t app.Thread) bool { return t.Posts[0].ID == first && len(t.Posts) > 1 }
	if states[first].NodeID == "" || !slices.ContainsFunc(threads, answered) {
		return errors.New("GitHub does not list the thread with its reply")
	}
	return p.hub.ResolveThread(ctx, states[first].NodeID)
}

// close closes the pull request and returns its number, or zero if there is none.
func (p *pullSteps) close(ctx context.Context, branch string) (int, error) {
	if p.unsure {
		found, err := p.hub.FindPull(ctx, branch)
		if found == nil {
			return 0, err
		}
		p.pull = *found
	}
	if p.pull.Number == 0 {
		return 0, nil
	}
	return p.pull.Number, p.hub.ClosePull(ctx, p.pull.Number)
}
