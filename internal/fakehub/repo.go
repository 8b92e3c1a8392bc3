package fakehub

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"sync"
)

// Repo is a repository with its issues, pull requests and checks.
type Repo struct {
	hub           *Hub
	id            int64
	owner         string
	defaultBranch string

	installation *installation // guarded by the hub's lock

	// These are written under both locks, so either is enough to read them.
	name     string
	settings Settings

	// mu guards what follows, and is held while git changes anything. Unexported methods expect it to be held.
	mu       sync.Mutex
	roles    map[string]Role
	rules    []Rule
	maxPush  int
	labels   []*label
	issues   []*issue // issue n is at n-1
	comments []*Comment
	checks   []*checkRun
	statuses []*status
	// protectedChecks are the checks that classic protection requires, by branch.
	protectedChecks map[string][]string

	seed   Files             // the first commit, until the git repository is made
	refs   map[string]string // nil until then
	pushes []Push
	lfs    lfsStorage
}

// Settings are a repository's switches.
type Settings struct {
	Archived bool
	// Public lets anyone fetch with git and Git LFS, with any valid token or none.
	Public bool
	// LFSFull refuses uploads to Git LFS, as when the account has used its budget.
	LFSFull bool
	// NoDrafts refuses draft pull requests, as some plans do.
	NoDrafts bool
	// OnlyBranches refuses pushes to refs outside refs/heads and refs/tags.
	OnlyBranches bool
	// NoSigning leaves commits made through the API unsigned, as Enterprise Server does by default.
	NoSigning bool
	// MaxFileBytes refuses a push with a larger file, and Secret one that holds that text.
	MaxFileBytes int
	Secret       string
	// KnownWorkflows takes a workflow from a token without that permission, if another branch has it as it is.
	KnownWorkflows bool
	// SlowMergeable answers `mergeable: null` to the first read after a pull request's head or base has moved.
	SlowMergeable bool
}

// CreateRepo creates "owner/name" with one commit on main that holds files, or empty if there are none.
func (h *Hub) CreateRepo(fullName string, files Files) *Repo {
	return h.createRepo(fullName, "main", files)
}

func (h *Hub) createRepo(fullName, defaultBranch string, files Files) *Repo {
	h.mu.Lock()
	defer h.mu.Unlock()
	owner, name, _ := strings.Cut(fullName, "/")
	taken := h.names[strings.ToLower(fullName)]
	if owner == "" || name == "" || taken != nil && strings.EqualFold(taken.name, name) {
		panic("fakehub: " + fullName + " is taken, or is not of the form owner/name")
	}
	r := &Repo{
		hub: h, id: h.firstRepoID() + int64(len(h.repos)), owner: owner, name: name, defaultBranch: defaultBranch,
		installation: h.install(owner), seed: maps.Clone(files), lfs: newLFSStorage(),
		roles: map[string]Role{"admin": Admin, "maintainer": Maintain, "writer": Write, "triager": Triage, "reader": Read},
	}
	h.repos = append(h.repos, r)
	h.names[strings.ToLower(fullName)] = r
	return r
}

func (h *Hub) firstRepoID() int64 { return cmp.Or(h.opts.FirstRepoID, 100001) }

func (h *Hub) repoByID(id int64) *Repo {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := id - h.firstRepoID(); i >= 0 && i < int64(len(h.repos)) {
		return h.repos[i]
	}
	return nil
}

func (h *Hub) repoByName(owner, name string) *Repo {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.names[strings.ToLower(owner+"/"+name)]
}

func (r *Repo) lock() (unlock func()) {
	r.mu.Lock()
	return r.mu.Unlock
}

// ID never changes.
func (r *Repo) ID() int64 { return r.id }

// Owner is the account's login.
func (r *Repo) Owner() string { return r.owner }

// Name is the present name, without the owner.
func (r *Repo) Name() string {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return r.name
}

// FullName is "owner/name".
func (r *Repo) FullName() string { return r.owner + "/" + r.Name() }

// CloneURL is where git finds the repository, given a token as the password.
func (r *Repo) CloneURL() string { return r.hub.url + "/" + r.FullName() + ".git" }

// Configure replaces the repository's settings.
func (r *Repo) Configure(s Settings) {
	defer r.lock()()
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.settings = s
}

// Rename gives the repository a new name under the same owner. The old one redirects until it is used again.
func (r *Repo) Rename(actor, name string) {
	defer r.lock()()
	var changes changesJSON
	changes.Repository.Name = &fromJSON{r.name}
	r.hub.mu.Lock()
	r.name = name
	r.hub.names[strings.ToLower(r.owner+"/"+name)] = r
	r.hub.mu.Unlock()
	r.emit(actor, "repository", payload{Action: "renamed", Changes: &changes})
}

func (r *Repo) htmlURL() string { return r.hub.url + "/" + r.owner + "/" + r.name }

func (r *Repo) apiURL() string { return r.hub.APIURL() + "/repos/" + r.owner + "/" + r.name }

type repoNameJSON struct {
	ID       int64  `json:"id"`
	NodeID   string `json:"node_id"`
	Name     string `json:"name"`
	FullName string `json:"full_name"`
	Private  bool   `json:"private"`
}

type repoJSON struct {
	repoNameJSON
	Owner         userJSON `json:"owner"`
	Fork          bool     `json:"fork"`
	Archived      bool     `json:"archived"`
	Disabled      bool     `json:"disabled"`
	HasIssues     bool     `json:"has_issues"`
	DefaultBranch string   `json:"default_branch"`
	URL           string   `json:"url"`
	HTMLURL       string   `json:"html_url"`
	CloneURL      string   `json:"clone_url"`
}

func (r *Repo) nameJSON() repoNameJSON {
	return repoNameJSON{ID: r.id, NodeID: nodeID("R", r.id), Name: r.name, FullName: r.owner + "/" + r.name, Private: !r.settings.Public}
}

func (r *Repo) json() repoJSON {
	return repoJSON{
		repoNameJSON: r.nameJSON(), Owner: r.hub.ownerJSON(r.owner), Archived: r.settings.Archived, HasIssues: true,
		DefaultBranch: r.defaultBranch, URL: r.apiURL(), HTMLURL: r.htmlURL(), CloneURL: r.htmlURL() + ".git",
	}
}

func getRepo(c *call) (any, error) { return c.repo.json(), nil }

func nodeID(kind string, ids ...int64) string {
	for _, id := range ids {
		kind += "_" + strconv.FormatInt(id, 10)
	}
	return kind
}
