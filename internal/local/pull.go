package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"ralph/app"
	"ralph/internal/check/project/convention"
	"ralph/internal/config"
	"ralph/internal/record"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

// pullTarget is where `ralph run --pr` opens its pull request, and with whose token.
type pullTarget struct {
	origin     originRemote
	api, token string
	// defaultBranch is origin's default branch, which is never pushed to.
	defaultBranch string
}

// findPullTarget runs before the first session, so that a missing token costs nothing.
func findPullTarget(ctx context.Context, repo *Repo) (t *pullTarget, err error) {
	t = &pullTarget{origin: originRemote{repo: repo}, api: cmp.Or(os.Getenv("RALPH_GITHUB_API_URL"), os.Getenv("GITHUB_API_URL"))}
	if t.origin.Origin, err = repo.Origin(ctx); err != nil {
		return nil, fmt.Errorf("--pr: %w", err)
	}
	if t.api == "" && t.origin.Host != "github.com" {
		return nil, errors.New("--pr: `origin` is not on github.com; for another GitHub, set RALPH_GITHUB_API_URL")
	}
	t.api = cmp.Or(t.api, "https://api.github.com")
	if t.token = strings.TrimSpace(cmp.Or(os.Getenv("GH_TOKEN"), os.Getenv("GITHUB_TOKEN"))); t.token == "" {
		t.token = t.origin.credential(ctx)
	}
	if t.token == "" {
		return nil, errors.New("--pr needs your GitHub token; set GH_TOKEN or GITHUB_TOKEN, or let git's credential helper hold one (`gh auth setup-git`)")
	}
	if t.defaultBranch, err = t.origin.defaultBranch(ctx, t.token); err != nil {
		return nil, fmt.Errorf("--pr: asking `origin` for its default branch: %w", err)
	}
	return t, nil
}

// check refuses a branch that no pull request can come from. The target may be nil.
func (t *pullTarget) check(branch string) error {
	if t != nil && branch == t.defaultBranch {
		return fmt.Errorf("--pr would push straight to %s, the default branch; name another in the PRD's `branchName`", branch)
	}
	return nil
}

// open pushes the run's branch and opens its pull request, as a draft unless the run is finished.
func (t *pullTarget) open(ctx context.Context, repo *Repo, rec *record.Record, cfg config.Git, out io.Writer) error {
	branch, worked := rec.State.Branch, false
	for _, s := range rec.State.Stories {
		worked = worked || s.Result != nil && s.Result.Commit != ""
	}
	if !worked {
		fmt.Fprintln(out, "No story has a commit on this branch, so there is no pull request to open.")
		return nil
	}
	if err := t.check(branch.Name); err != nil {
		return err
	}
	if err := t.origin.push(ctx, branch.Name, t.token); err != nil {
		return err
	}
	template := report.FromTemplate(convention.Template(os.DirFS(repo.Root)), rec)
	request := app.UserPull{
		APIURL: t.api, Token: t.token, Owner: t.origin.Owner, Name: t.origin.Name, Draft: rec.Phase() != record.Done,
		NewPull: app.NewPull{Head: branch.Name, Title: report.Title(rec, cfg), Body: report.Description(rec, report.Links{}, template)},
	}
	if repo.OnOrigin(branch.Base) {
		request.Base = branch.Base
	}
	pull, err := app.OpenUserPull(ctx, request)
	if err != nil {
		return fmt.Errorf("%s is pushed, but opening its pull request: %w", branch.Name, err)
	}
	fmt.Fprintln(out, "Pull request:", escape.OneLine(pull.HTMLURL))
	return nil
}
