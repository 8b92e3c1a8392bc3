// Package livecheck is `ralph doctor --live`: it does in one repository each thing that a run needs, with no model, and
// then removes what it made.
package livecheck

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/run/remote"
	"ralph/internal/server/doctor"
	"ralph/internal/ui/report"
)

const (
	patience        = 5 * time.Minute
	cleanUpPatience = time.Minute

	purpose = "try what Ralph needs"
	// noIssue fills a commit template's {issue} without linking to one.
	noIssue  = 999999999
	file     = "ralph-doctor.txt"
	fileText = "`ralph doctor --live` made this to see whether Ralph can work here. It is never merged.\n"
)

// Options say where to try, and with which of the server's settings.
type Options struct {
	App *app.App
	// Repo is "owner/name".
	Repo          string
	RecordPrefix  string
	AllowedOwners []string
	Defaults      config.Defaults
	Report        *doctor.Report
}

// Run reports a line for each step. It cleans up even when ctx is cancelled.
func Run(ctx context.Context, opts Options) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	dir, err := os.MkdirTemp("", "ralph-doctor-")
	if err != nil {
		opts.Report.Fail("repository", err.Error(), "set TMPDIR to a directory that this user can write")
		return
	}
	defer os.RemoveAll(dir)
	repo, err := git.Init(ctx, dir, git.Isolated())
	if err != nil {
		opts.Report.Fail("repository", err.Error(), "install git")
		return
	}
	defer repo.Close()
	g := &gitSteps{report: opts.Report, repo: repo, defaults: opts.Defaults, name: "doctor-" + strings.ToLower(rand.Text()[:8])}
	if !open(ctx, opts, g) {
		return
	}
	p := &pullSteps{report: opts.Report, hub: g.server.Hub}
	defer cleanUp(ctx, g, p)
	g.pushRecord(ctx, opts.RecordPrefix)
	head := g.pushBranch(ctx, g.signCommit(ctx))
	if head == "" {
		opts.Report.Warn("pull request", "it was not tried, nor were ready, check run and thread reply, since they need the branch", "")
		return
	}
	p.run(ctx, g.branch, g.baseName, head)
}

// open finds the repository, and gives g its base.
func open(ctx context.Context, opts Options, g *gitSteps) bool {
	const subject = "repository"
	self, err := opts.App.Identity(ctx)
	if err != nil {
		return opts.Report.Check(subject, "", err)
	}
	found, err := opts.App.Find(ctx, opts.Repo)
	if errors.Is(err, app.ErrNotFound) {
		opts.Report.Fail(subject, opts.Repo+" does not exist, or the App is not installed on it", "check the name, or add the repository at "+self.InstallURL())
		return false
	}
	hub, info := opts.App.Repo(found), app.Info{}
	if err == nil {
		info, err = hub.Info(ctx)
	}
	switch isOwner := func(owner string) bool { return strings.EqualFold(owner, info.Owner) }; {
	case err != nil:
		opts.Report.Fail(subject, err.Error(), "check the installation at "+self.InstallURL())
	case len(opts.AllowedOwners) > 0 && !slices.ContainsFunc(opts.AllowedOwners, isOwner):
		opts.Report.Fail(subject, "Ralph ignores "+info.Owner, "add it to RALPH_ALLOWED_OWNERS")
	case info.Archived:
		opts.Report.Fail(subject, opts.Repo+" is archived", "unarchive it, or try another")
	default:
		g.server, g.author = remote.Repo{Hub: hub, URL: info.CloneURL}, git.Identity{Name: self.Login, Email: self.Email}
		if fix, err := g.readBase(ctx, info.DefaultBranch); err != nil {
			opts.Report.Fail(subject, err.Error(), fix)
			return false
		}
		opts.Report.OK(subject, fmt.Sprintf("%s/%s can be fetched, and %s is the base", info.Owner, info.Name, g.baseName))
		return true
	}
	return false
}

// readBase fetches the base's last commit, and reads the settings and rules that a run's branch would have.
func (g *gitSteps) readBase(ctx context.Context, defaultBranch string) (fix string, err error) {
	cfg, fix, err := g.fetchBase(ctx, defaultBranch)
	if chosen := cfg.Git.BaseBranch; err == nil && chosen != "" && chosen != defaultBranch {
		cfg, fix, err = g.fetchBase(ctx, chosen)
	}
	if err != nil {
		return fix, err
	}
	g.branch, g.message = cfg.Git.BranchPrefix+g.name, report.Chore(cfg.Git, purpose, noIssue)+"\n[skip ci]\n"
	// Git cannot have both a branch "ralph" and branches under "ralph/".
	for folder := path.Dir(g.branch); folder != "."; folder = path.Dir(folder) {
		if taken, _ := g.server.Lookup(ctx, g.repo, remote.BranchRef(folder)); taken != "" {
			g.branch = strings.ReplaceAll(g.branch, "/", "-")
		}
	}
	own, err := g.server.Hub.BranchRules(ctx, g.branch)
	if err != nil {
		return "try again", err
	}
	ofBase, err := g.server.Hub.MergeRules(ctx, g.baseName)
	g.mustSign = own.Signed || ofBase.Signed || cfg.Git.Sign
	return "try again", err
}

func (g *gitSteps) fetchBase(ctx context.Context, name string) (cfg config.Config, fix string, err error) {
	ref := remote.BranchRef(name)
	g.baseName = name
	err = g.server.Retry(ctx, func(server git.Remote) (err error) {
		if g.base, err = g.repo.Lookup(ctx, server, ref); g.base != "" {
			g.base, err = g.repo.FetchTip(ctx, server, ref)
		}
		return err
	})
	switch {
	case err != nil:
		return cfg, "give the App Contents: write, and check that git on this machine can reach GitHub", err
	case g.base == "":
		return cfg, "push a first commit to it, or correct git.base_branch in ralph.json", fmt.Errorf("it is empty, or has no branch %s", name)
	}
	cfg, _, err = g.defaults.Load(g.repo.Tree(g.base))
	return cfg, "correct ralph.json on " + name, err
}

func cleanUp(ctx context.Context, g *gitSteps, p *pullSteps) {
	const subject = "clean-up"
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpPatience)
	defer cancel()
	var done []string
	failures := g.report.Failures()
	if closed, err := p.close(ctx, g.branch); err != nil {
		g.report.Fail(subject, err.Error(), "close the pull request from "+g.branch+" yourself")
	} else if closed != 0 {
		done = append(done, fmt.Sprintf("#%d is closed (GitHub lets nobody delete a pull request)", closed))
	}
	for _, ref := range g.tried {
		if removed, err := g.remove(ctx, ref); err != nil {
			g.report.Fail(subject, ref+" may be left: "+err.Error(), "as someone whom the rules allow, run: git push origin :"+ref)
		} else if removed {
			done = append(done, ref+" is deleted")
		}
	}
	if len(done) == 0 && g.report.Failures() == failures {
		done = []string{"nothing was left"}
	}
	if len(done) > 0 {
		g.report.OK(subject, strings.Join(done, "\n"))
	}
}
