package app

import (
	"context"
	"fmt"
)

// CICheck is the latest run of one of the repository's own checks on a commit.
type CICheck struct {
	Name string
	// Finished is set once it has a conclusion. One that was skipped or cancelled has neither Passed nor Failed.
	Finished, Passed, Failed bool
}

// CIChecks lists the check runs on a commit. It leaves out the App's own and deployments.
func (r *Repo) CIChecks(ctx context.Context, sha string) ([]CICheck, error) {
	runs, err := r.latestCheckRuns(ctx, sha)
	if err != nil {
		return nil, fmt.Errorf("listing the check runs on %s: %w", sha, err)
	}
	return convert(runs, func(w wireCheckRun) bool { return !w.isOwn(r.app.cfg.AppID) && !w.deploys() }, func(w wireCheckRun) CICheck {
		return CICheck{Name: w.Name, Finished: w.Conclusion != "", Passed: w.Conclusion == "success", Failed: w.failed()}
	}), nil
}
