package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/internal/check/gate"
	"ralph/internal/check/project"
	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
)

// A setupSite is where one round of setup runs.
type setupSite struct {
	proc.Site
	// note adds to the output of a command that fails.
	note string
	// leave must be called once the commands have run, whatever came of them.
	leave func() error
}

// siteForSetup gives setup the variables that were granted to it alone, if the checkout holds the base's own tree and
// nothing has run in it. Otherwise they go only to a download, whose packages setup then finds in its caches.
func (r *Runner) siteForSetup(ctx context.Context, tree string, untouched bool) (setupSite, error) {
	grant := r.SetupGrant()
	if grant == nil {
		return setupSite{Site: r.Site, leave: func() error { return nil }}, nil
	}
	isBase := slices.ContainsFunc(grant.Commits, func(commit string) bool {
		own, err := r.opts.Repo.TreeOf(commit)
		return err == nil && own == tree
	})
	if began := time.Now(); isBase && untouched {
		return setupSite{Site: grant.On(r.Site), leave: func() error { return r.Scrub(began) }}, nil
	}
	dir := filepath.Join(r.Site.Temp, "packages-"+rand.Text())
	site := setupSite{Site: r.Site, leave: func() error { return checkout.Remove(dir) }}
	failures, err := r.download(ctx, tree, dir)
	if err != nil {
		return site, fmt.Errorf("downloading dependencies: %w", err)
	}
	site.note = "\n\nThe registry's credentials are kept from this command. Ralph downloads with them beforehand, but only " +
		"npm's packages from a registry, Go's modules and pip's wheels." + failures
	script, env := project.UseDownload(dir, environ.Map(grant.Env))
	site.Env = environ.With(site.Env, env...)
	if err := gate.Setup(ctx, r.Site, []string{script}); err != nil {
		return site, errors.Join(err, site.leave())
	}
	return site, nil
}

// SetUpAsChanged runs setup as it would on a story's files, even if tree is the base's own.
func (r *Runner) SetUpAsChanged(ctx context.Context, plan project.Plan, tree string) error {
	r.used = true
	if err := r.provide(ctx, plan.Versions()); err != nil {
		return err
	}
	return r.runSetup(ctx, plan, tree, func(project.Setup, *gate.CommandError) bool { return false })
}

// download fetches a tree's dependencies in a new checkout of the base, whose home, caches and tools no session has
// touched, and moves them to dir. It returns the output of the commands that failed, since setup may do without them.
func (r *Runner) download(ctx context.Context, tree, dir string) (failures string, err error) {
	grant, began := r.SetupGrant(), time.Now()
	onBase := r.opts.Repo.Tree(grant.Commits[0])
	d := project.PlanDownload(onBase, r.opts.Repo.Tree(tree))
	if len(d.Fetch) == 0 {
		return "", nil
	}
	base, err := r.OpenBase(ctx)
	if err != nil {
		return "", err
	}
	defer base.Close()
	site, _, err := r.opts.Tools.Provide(ctx, base.Site, project.Resolve(r.opts.Config, onBase).Versions())
	if err != nil {
		return "", err
	}
	site = grant.On(site)
	site.Dir = filepath.Join(site.Temp, "download")
	if err := writeDownload(site.Dir, d); err != nil {
		return "", err
	}
	for _, command := range d.Fetch {
		err := gate.Setup(ctx, site, []string{command})
		if failed, ok := errors.AsType[*gate.CommandError](err); ok {
			failures = cmp.Or(failures, "\n\nThat download failed:\n"+failed.Output)
		} else if err != nil {
			return "", err
		}
	}
	if err := base.Scrub(began); err != nil {
		return "", err
	}
	return failures, os.Rename(filepath.Join(site.Dir, project.DownloadDir), dir)
}

func writeDownload(dir string, d project.Download) error {
	if err := os.MkdirAll(filepath.Join(dir, project.DownloadDir), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range d.Files {
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	return nil
}
