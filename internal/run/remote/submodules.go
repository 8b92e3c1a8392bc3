package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"ralph/app"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/git/submodule"
	"ralph/internal/run/halt"
	"ralph/internal/server/datadir"
	"ralph/internal/trigger"
)

// servers reaches the repositories that a run's repository names, and sends a token only to those that the operator allows.
type servers struct {
	app *app.App
	// home is the run's own repository, and name its "owner/name".
	home   Repo
	name   string
	access submodule.Access
}

// reach runs op on a repository until git stops failing, a few times.
func (s servers) reach(ctx context.Context, address submodule.Address, op func(git.Remote) error) error {
	if strings.EqualFold(address.Repo, s.name) {
		return s.home.Retry(ctx, op)
	}
	for try := 1; ; try++ {
		server, err := s.remote(ctx, address)
		if err != nil {
			return err
		}
		if err = op(server); !WorthRetrying(err) || git.Unauthorised(err) || try == Tries {
			return err
		}
		if err := BackOff(ctx, try); err != nil {
			return err
		}
	}
}

func (s servers) remote(ctx context.Context, address submodule.Address) (server git.Remote, err error) {
	server.URL = address.URL
	switch {
	case address.Repo == "":
		server.IPs, err = address.PublicIPs(ctx, net.DefaultResolver.LookupNetIP)
	case s.access.Allows(s.name, address.Repo):
		// Where the App is not installed, the repository may still be public.
		server.Token, err = s.app.ReadToken(ctx, address.Repo)
		if errors.Is(err, app.ErrNotFound) {
			err = nil
		}
	}
	return server, err
}

// submoduleRepos fetches a run's submodules as its checkouts come to need them. It is safe for concurrent use.
type submoduleRepos struct {
	servers servers
	data    datadir.Dir
	repo    trigger.Repo
	// dir holds a bare repository for each address. Checkouts may read it.
	dir string

	mu      sync.Mutex
	sources map[submodule.Address]*checkout.Source
}

func (s *submoduleRepos) close() {
	for _, source := range s.sources {
		source.Repo.Close()
	}
}

// finder returns the Finder for the repository at a URL. With no trusted commit, each tree names its own submodules.
func (s *submoduleRepos) finder(repo *git.Repo, url string, trusted ...string) checkout.Finder {
	lister := &submodule.Lister{Repo: repo, Trusted: trusted}
	return func(ctx context.Context, tree string) ([]checkout.Submodule, error) {
		links, err := lister.Links(ctx, tree)
		if err != nil {
			return nil, halt.CannotUse(ctx, err, "`.gitmodules` cannot be read. Correct it on the base branch.", "")
		}
		found := make([]checkout.Submodule, len(links))
		for i, link := range links {
			source, err := s.find(ctx, link, url)
			if err != nil {
				return nil, err
			}
			found[i] = checkout.Submodule{Path: link.Path, Commit: link.Commit, Source: source}
		}
		return found, nil
	}
}

func (s *submoduleRepos) find(ctx context.Context, link submodule.Link, parent string) (*checkout.Source, error) {
	if link.URL == "" {
		return nil, halt.CannotStart("A submodule has no URL in the base branch's `.gitmodules`, which is the only one that Ralph trusts. Add it there.", link.Path)
	}
	address, err := submodule.Resolve(link.URL, parent, s.servers.home.URL)
	if err != nil {
		return nil, halt.CannotUse(ctx, err, "A submodule's URL is not one that a worker fetches. Correct `.gitmodules` on the base branch.", link.Path)
	}
	source, err := s.fetch(ctx, address, link.Commit)
	if err != nil {
		return nil, halt.CannotUse(ctx, err, s.advice(address, err), fmt.Sprintf("%s (%s at %s)", link.Path, address.URL, link.Commit))
	}
	return source, nil
}

var errNoCommit = errors.New("the server does not have that commit")

func (s *submoduleRepos) advice(address submodule.Address, err error) string {
	const lead = "A submodule cannot be fetched. "
	switch {
	case errors.Is(err, errNoCommit):
		return lead + "Push its commit, or point the submodule at one that is pushed."
	case address.Repo == "":
		return lead + "One on another host must be public, on a public network, and served over https with no redirect. " +
			"`RALPH_SUBMODULE_REPOS` opens only repositories on this host."
	case s.servers.access.Allows(s.servers.name, address.Repo):
		return lead + "`RALPH_SUBMODULE_REPOS` allows it, so check that it exists and that the App is installed on it."
	}
	return lead + fmt.Sprintf("If it is private, install the App on it, and have the operator add `%s=%s` to `RALPH_SUBMODULE_REPOS`.",
		s.servers.name, address.Repo)
}

// fetch returns the source for an address, once it holds commit.
func (s *submoduleRepos) fetch(ctx context.Context, address submodule.Address, commit string) (source *checkout.Source, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if source = s.sources[address]; source == nil {
		if source, err = s.open(ctx, address, commit); err != nil {
			return nil, err
		}
		s.sources[address] = source
	}
	if _, err := source.Repo.TreeOf(commit); err == nil {
		return source, nil
	}
	var tags git.Refs
	var missing error
	err = s.data.SeedSubmodule(ctx, source.Repo, s.repo.ID, address.URL, func(ctx context.Context, mirror *git.Repo) (err error) {
		if tags, err = s.fill(ctx, mirror, address, commit); errors.Is(err, errNoCommit) {
			// That is no reason to distrust the mirror.
			missing, err = err, nil
		}
		return err
	})
	// Checkouts that are open share the source, so its refs stay those of the first fetch.
	if source.Origin.Refs == nil {
		source.Origin.Refs = tags
	}
	return source, errors.Join(err, missing)
}

func (s *submoduleRepos) open(ctx context.Context, address submodule.Address, commit string) (*checkout.Source, error) {
	dir, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	repo, err := git.Init(ctx, dir, git.Isolated())
	if err != nil {
		return nil, err
	}
	large, err := openLFS(repo, lfsServer{s.servers, repo, address, commit}, s.data.LFSCache(s.repo.ID, address.URL))
	return &checkout.Source{
		Repo: repo, Objects: filepath.Join(dir, "objects"), Origin: checkout.Origin{URL: address.URL},
		Submodules: s.finder(repo, address.URL), LFS: large,
	}, err
}

// fill brings a mirror up to date, with commit even if no branch holds it, and returns its tags.
func (s *submoduleRepos) fill(ctx context.Context, mirror *git.Repo, address submodule.Address, commit string) (git.Refs, error) {
	var missing error
	fetch := func(server git.Remote) error {
		if _, err := mirror.Fetch(ctx, server, git.AllBranches, git.AllTags); err != nil {
			return err
		}
		if _, err := mirror.TreeOf(commit); err != nil {
			missing = mirror.FetchCommit(ctx, server, commit)
		}
		return nil
	}
	err := s.servers.reach(ctx, address, func(server git.Remote) error {
		err := fetch(server)
		// Some hosts answer a URL that lacks .git with a redirect, which is not followed.
		if err != nil && !strings.HasSuffix(server.URL, ".git") {
			if server.URL += ".git"; fetch(server) == nil {
				return nil
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if missing != nil {
		return nil, fmt.Errorf("%w: %w", errNoCommit, missing)
	}
	return mirror.Refs(ctx, "refs/tags")
}
