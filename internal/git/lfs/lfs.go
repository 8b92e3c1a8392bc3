// Package lfs moves a repository's Git LFS objects to and from a server, with the git-lfs program.
//
// Transfers run in the bare repository, apart from any checkout. The filters that run in checkouts have no token and
// no server, so a tree's objects must be fetched before it is checked out.
package lfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ralph/internal/git"
)

// ErrNotInstalled means that a tree needs git-lfs, which is not on the PATH.
var ErrNotInstalled = errors.New("git-lfs is not installed")

// Options describe a store.
type Options struct {
	Repo *git.Repo
	// Cache is a directory that keeps downloaded objects for later stores.
	Cache string
	// Server runs a transfer with the LFS endpoint, as often as is worthwhile.
	Server func(ctx context.Context, transfer func(endpoint git.Remote) error) error
}

// Store is the LFS objects of one repository. It is safe for concurrent use.
type Store struct {
	opts    Options
	objects string

	mu sync.Mutex
	// complete is the last tree that lacked no object; used is set once a tree has had an LFS rule.
	complete string
	used     bool
}

// offline overrides what a checkout's .lfsconfig, which a session can write, could tell the filters.
var offline = git.Config{
	{"lfs.url", "file://" + os.DevNull}, {"lfs.fetchinclude", ""}, {"lfs.fetchexclude", ""},
	{"lfs.skipdownloaderrors", "false"}, {"lfs.allowincompletepush", "false"}, {"lfs.locksverify", "false"},
}

// Open makes a new repository of Ralph's own use git-lfs, if that is installed.
func Open(opts Options) (*Store, error) {
	s := &Store{opts: opts, objects: filepath.Join(opts.Repo.Dir(), "lfs", "objects")}
	if err := os.MkdirAll(s.objects, 0o755); err != nil {
		return nil, err
	}
	return s, opts.Repo.Configure(slices.Concat(git.LFSFilter(), offline))
}

// Objects returns the directory of the objects.
func (s *Store) Objects() string { return s.objects }

// Fetch downloads the objects that a checkout of tree needs and the store lacks.
func (s *Store) Fetch(ctx context.Context, tree string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lacking, err := s.mayLack(ctx, tree)
	if err == nil && lacking {
		var pointers []git.Pointer
		if pointers, err = s.pointers(ctx, tree); err == nil {
			err = s.download(ctx, pointers)
		}
	}
	if err == nil {
		s.complete = tree
	}
	return err
}

// mayLack answers without starting git when tree differs little from the last.
func (s *Store) mayLack(ctx context.Context, tree string) (bool, error) {
	if s.complete == "" {
		return true, nil
	}
	changes, err := s.opts.Repo.Changes(ctx, s.complete, tree)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(changes, func(c git.Change) bool { return path.Base(c.Path) == attributes || path.Base(c.OldPath) == attributes }) {
		return true, nil
	}
	if !s.used {
		return false, nil
	}
	pointers, err := s.pointersAmong(changes)
	return slices.ContainsFunc(pointers, s.lacks), err
}

const attributes = ".gitattributes"

// pointers lists the files of a tree that are pointers, and that its attributes give to Git LFS.
func (s *Store) pointers(ctx context.Context, tree string) ([]git.Pointer, error) {
	repo := s.opts.Repo
	if used, err := repo.Grep(ctx, tree, `^[^#]*[[:space:]]filter=lfs`, ":(glob)**/"+attributes); err != nil || !used {
		return nil, err
	}
	if git.LFSFilter() == nil {
		return nil, ErrNotInstalled
	}
	s.used = true
	// With an empty work tree, git reads the attributes from the index.
	empty, err := os.MkdirTemp(repo.Dir(), "attributes")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	env := []string{"GIT_WORK_TREE=" + empty, "GIT_INDEX_FILE=" + filepath.Join(empty, ".git-index")}
	if _, err := repo.Run(ctx, git.Call{Args: []string{"read-tree", tree}, Dir: empty, Env: env}); err != nil {
		return nil, err
	}
	out, err := repo.Run(ctx, git.Call{Args: []string{"ls-files", "-z", "--format=%(objectmode) %(objectname)", ":(attr:filter=lfs)"}, Dir: empty, Env: env})
	if err != nil {
		return nil, err
	}
	var files []git.Change
	for _, entry := range out.Fields() {
		mode, object, _ := strings.Cut(entry, " ")
		files = append(files, git.Change{NewMode: mode, NewObject: object})
	}
	return s.pointersAmong(files)
}

func (s *Store) pointersAmong(changes []git.Change) (pointers []git.Pointer, err error) {
	for _, c := range changes {
		if c.NewMode != git.ModeFile && c.NewMode != git.ModeExecutable {
			continue
		}
		pointer, ok, err := s.opts.Repo.Pointer(c.NewObject)
		if err != nil {
			return nil, err
		}
		if ok {
			pointers = append(pointers, pointer)
		}
	}
	return pointers, nil
}

// lacks reports whether an object is missing. An empty file needs none.
func (s *Store) lacks(p git.Pointer) bool {
	_, err := os.Stat(p.In(s.objects))
	return err != nil && p.Size > 0
}

func (s *Store) download(ctx context.Context, pointers []git.Pointer) error {
	var wanted []git.Edit
	for _, p := range pointers {
		if s.lacks(p) && link(p, s.opts.Cache, s.objects) != nil {
			wanted = append(wanted, git.Edit{Path: p.OID, Content: []byte(p.String())})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	// git-lfs fetches by commit, so it is given one that holds just what is wanted.
	tree, err := s.opts.Repo.Edit("", wanted)
	if err != nil {
		return err
	}
	commit, err := s.opts.Repo.WriteProvisional(tree, nil, "Fetch LFS objects\n")
	if err != nil {
		return err
	}
	if err := s.transfer(ctx, "fetch", "origin", commit); err != nil {
		return fmt.Errorf("downloading LFS objects: %w", err)
	}
	for _, p := range pointers {
		_ = link(p, s.objects, s.opts.Cache) // the next store downloads what the cache lacks
	}
	return nil
}

func link(p git.Pointer, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(p.In(to)), 0o755); err != nil {
		return err
	}
	return os.Link(p.In(from), p.In(to))
}

// Upload sends the objects that changes point to, of those that the store holds.
func (s *Store) Upload(ctx context.Context, changes []git.Change) error {
	if !s.inUse() {
		return nil
	}
	pointers, err := s.pointersAmong(slices.DeleteFunc(slices.Clone(changes), func(c git.Change) bool { return c.NewObject == c.OldObject }))
	if err != nil {
		return err
	}
	return s.upload(ctx, pointers)
}

func (s *Store) inUse() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func (s *Store) upload(ctx context.Context, pointers []git.Pointer) error {
	// This many ids keep a command line within every system's limit.
	const perCall = 500
	var ids []string
	for _, p := range pointers {
		if p.Size > 0 && !s.lacks(p) {
			ids = append(ids, p.OID)
		}
	}
	for chunk := range slices.Chunk(ids, perCall) {
		if err := s.transfer(ctx, append([]string{"push", "--object-id", "origin"}, chunk...)...); err != nil {
			return fmt.Errorf("uploading LFS objects: %w", err)
		}
	}
	return nil
}

func (s *Store) transfer(ctx context.Context, args ...string) error {
	if git.LFSFilter() == nil {
		return ErrNotInstalled
	}
	return s.opts.Server(ctx, func(endpoint git.Remote) error { return s.opts.Repo.RunLFS(ctx, endpoint, args...) })
}
