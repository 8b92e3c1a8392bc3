package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd"
	"ralph/internal/prd/plan"
	"ralph/internal/prd/source"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/proc/sandbox"
	"ralph/internal/run/halt"
	"ralph/internal/run/remote"
	"ralph/internal/run/store"
	"ralph/internal/trigger"
)

// baseBranch is what a run takes from the branch that it will be merged into: its configuration, its stories, and
// the makings of its checkouts.
type baseBranch struct {
	worker        *Config
	store         *store.Store
	repo          trigger.Repo
	defaultBranch string
	// chosen is the branch's name where there is no record to give it.
	chosen string
	// configured is the base that the default branch's ralph.json asks for.
	configured string
	// noGrants keeps the variables of RALPH_GRANT_ENV from the checkouts' commands.
	noGrants bool
	// fork keeps private submodules and the repository's installed tools from them too.
	fork    bool
	refused refusals
	// dir is scratch space for checkouts and submodules.
	dir string
	// prefetched waits for the fetch that prefetch started. It may be nil.
	prefetched func() (fetchedBase, error)

	// read sets the rest. commit is the branch's tip, and config the ralph.json that it holds.
	commit   string
	config   config.Config
	warnings []string
	contents remote.Contents
}

// name returns the base as far as it is known: that of the run's branch, or the one that its stories or its ralph.json ask for.
func (b *baseBranch) name() string {
	if b.chosen != "" {
		return b.chosen
	}
	state := b.store.Record().State
	return cmp.Or(state.Branch.Base, state.Request.Base, b.configured, b.defaultBranch)
}

// fetchedBase is the tip of a branch, or "", and what a fresh clone would know.
type fetchedBase struct {
	name, commit string
	origin       checkout.Origin
}

func (b *baseBranch) fetch(ctx context.Context, server remote.Repo, name string) (fetchedBase, error) {
	fetcher := remote.BaseFetcher{Remote: &server, DefaultBranch: b.defaultBranch, RecordPrefix: b.worker.RecordPrefix}
	if strings.HasPrefix(name, "-") || strings.Contains(name, "*") || !git.ValidRef(ctx, remote.BranchRef(name)) {
		return fetchedBase{name: name}, nil
	}
	commit, err := b.worker.Data.Seed(ctx, b.store.Repo, b.repo.ID, remote.BranchRef(name), fetcher.Fetch)
	return fetchedBase{name, commit, fetcher.Origin}, err
}

// prefetch starts the fetch that read needs. Stop ends it and waits for it.
func (b *baseBranch) prefetch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	server, name := b.store.Remote, b.name()
	b.prefetched = sync.OnceValues(func() (fetchedBase, error) { return b.fetch(ctx, server, name) })
	wait := func() { _, _ = b.prefetched() } // load gets the same result
	go wait()
	return func() {
		cancel()
		wait()
	}
}

// load fetches a branch and reads its ralph.json.
func (b *baseBranch) load(ctx context.Context, name string) (fetched fetchedBase, err error) {
	if b.prefetched != nil {
		fetched, err = b.prefetched()
	}
	if fetched.name != name {
		fetched, err = b.fetch(ctx, b.store.Remote, name)
	}
	if err != nil {
		return fetched, fmt.Errorf("fetching %s: %w", name, err)
	}
	if b.commit = fetched.commit; b.commit == "" && name != b.defaultBranch {
		return fetched, halt.CannotStart(fmt.Sprintf("The repository has no branch `%.200s` to use as the base. Push it, or correct `baseBranch` or `git.base_branch`.", name), "")
	}
	if b.commit == "" {
		return fetched, halt.CannotStart(fmt.Sprintf("The repository is empty, or has no branch `%s`. Push a first commit to it.", name), "")
	}
	if b.config, b.warnings, err = b.worker.Defaults.Load(b.store.Repo.Tree(b.commit)); err != nil {
		return fetched, halt.CannotStart(fmt.Sprintf("`ralph.json` cannot be used. Correct it on `%s`.", name), err.Error())
	}
	return fetched, nil
}

var numbered = regexp.MustCompile(`^(ralph-)?\d+-`)

// isRalphs reports whether a branch is named like Ralph's own, whose files an agent wrote.
func (b *baseBranch) isRalphs(name string) bool {
	prefix := b.config.Git.BranchPrefix
	return name != b.defaultBranch && (strings.HasPrefix(name, "ralph/") || strings.HasPrefix(name, "ralph-records/") ||
		prefix != "" && strings.HasPrefix(name, prefix) || (prefix == "" || strings.HasPrefix(name, "ralph-")) && numbered.MatchString(name) ||
		strings.HasPrefix(remote.BranchRef(name), b.worker.RecordPrefix))
}

// read fetches the base branch and reads ralph.json from it, never from a file that an agent could have changed.
func (b *baseBranch) read(ctx context.Context) error {
	repo, name := b.store.Repo, b.name()
	fetched, err := b.load(ctx, name)
	if err == nil && name == b.defaultBranch {
		// Only the default branch's ralph.json can choose another base.
		if b.configured = b.config.Git.BaseBranch; b.name() != name {
			fetched, err = b.load(ctx, b.name())
		}
	}
	if err != nil {
		return err
	}
	if b.chosen == "" && b.isRalphs(b.name()) {
		return halt.CannotStart(fmt.Sprintf("The base `%s` is named like one of Ralph's own branches, whose rules an agent may have written. Choose another.", b.name()), "")
	}
	b.contents.Close()
	if b.contents, err = remote.OpenContents(ctx, remote.ContentsOptions{
		App: b.worker.App, Access: b.submoduleAccess(), Name: b.repo, Remote: b.store.Remote, Git: repo,
		Origin: fetched.origin, Data: b.worker.Data, Scratch: b.dir,
	}, b.commit); err != nil {
		return err
	}
	b.store.LFS = b.contents.LFS
	// Stories that add notes at the same place are not in conflict.
	return repo.MergeByUnion(b.config.Memory.PatternsFile)
}

const otherBase = "`baseBranch` is "

// renewWarnings returns a run's warnings, with those about ralph.json and protected files as they now are.
func (b *baseBranch) renewWarnings(old []string, stories prd.PRD, proposed bool) []string {
	warnings := slices.DeleteFunc(slices.Clone(old), func(w string) bool {
		return strings.HasPrefix(w, config.FileName) || strings.HasPrefix(w, plan.ProtectedPrefix) || strings.HasPrefix(w, otherBase)
	})
	if asked := b.store.Record().State.Request.Base; asked != "" && asked != b.name() {
		warnings = append(warnings, fmt.Sprintf("%s`%s`, but the pull request goes into `%s`; to change that, edit the pull request's base", otherBase, asked, b.name()))
	}
	for _, w := range b.warnings {
		warnings = append(warnings, config.FileName+strings.TrimPrefix(": "+w, ": "+config.FileName))
	}
	return append(warnings, plan.Protected(stories, b.config, b.store.Repo.Tree(b.commit), proposed)...)
}

// readStories also returns the path that it read, which is that of one source within a directory that holds several.
func (b *baseBranch) readStories(path string, view prd.View) (found string, p prd.PRD, warnings []string, err error) {
	files := b.store.Repo.Tree(b.commit)
	stories, err := source.OpenAs(files, path, view)
	if err == nil {
		p, warnings, err = stories.Read(files)
	}
	if err != nil {
		return "", p, nil, halt.Error{Halt: invalidPRD(err)}
	}
	return stories.Path(), p, warnings, nil
}

// checkouts returns what makes the checkouts of a branch, which holds the base up to the commit start, if it has begun.
func (b *baseBranch) checkouts(branch, start string) (checkout.Factory, error) {
	cache, err := b.worker.Data.Cache(b.repo.ID)
	if b.fork {
		// The base's setup had the grants, so its cache may hold private packages or a login.
		cache = ""
	}
	err = errors.Join(err, os.MkdirAll(attachmentDir(b.dir), 0o755))
	return checkout.Factory{
		// The branch may still hold a submodule that the base has dropped since they parted.
		Source: b.contents.Source(b.commit, cmp.Or(start, b.commit)), Read: append(b.contents.Readable(), attachmentDir(b.dir)),
		Dir: filepath.Join(b.dir, "checkouts"), Cache: cache, Branch: branch,
		Site: b.site, Setup: b.setupGrant(start),
	}, err
}

// attachmentDir returns the directory, in a run's scratch space, that sessions can read the files from.
func attachmentDir(scratch string) string { return filepath.Join(scratch, "attachments") }

// site returns a confined place for this repository's commands.
func (b *baseBranch) site(layout sandbox.Layout) (proc.Site, error) {
	layout.Grant = b.granted().Names
	policy, env, err := b.worker.Sandbox.Prepare(layout)
	return proc.Site{
		Dir: layout.Checkout, Temp: layout.Temp, Env: env, Sandbox: policy, Redactor: b.worker.Redactor,
		Network: b.network(env), Limits: b.worker.CommandLimits,
	}, err
}

// tools returns what gives the run's checkouts their tools. Call release when the run needs them no more.
func (b *baseBranch) tools() (provider mise.Provider, release func(), err error) {
	if !b.worker.InstallTools {
		return mise.OnPath{}, func() {}, nil
	}
	if b.fork {
		// The change may name any package as a tool, and its scripts can write to all that mise has installed.
		return mise.Installer{Dir: filepath.Join(b.dir, "fork-tools"), Site: b.site}, func() {}, nil
	}
	dir, release, err := b.worker.Data.Tools(b.repo.ID)
	return mise.Installer{Dir: dir, Site: b.site}, release, err
}
