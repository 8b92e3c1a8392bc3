package fakehub

import (
	"slices"
	"strings"
	"time"
)

type branchJSON struct {
	Label string   `json:"label"`
	Ref   string   `json:"ref"`
	SHA   string   `json:"sha"`
	User  userJSON `json:"user"`
	Repo  repoJSON `json:"repo"`
}

// pullJSON is a pull request as lists show it, with nothing on whether it can be merged.
type pullJSON struct {
	topicJSON
	Draft     bool       `json:"draft"`
	Head      branchJSON `json:"head"`
	Base      branchJSON `json:"base"`
	Reviewers []userJSON `json:"requested_reviewers"`
	MergedAt  *time.Time `json:"merged_at"`
}

type fullPullJSON struct {
	pullJSON
	Comments       int    `json:"comments"`
	Merged         bool   `json:"merged"`
	Mergeable      *bool  `json:"mergeable"`
	MergeableState string `json:"mergeable_state"`
}

func (r *Repo) pullJSON(is *issue) pullJSON {
	p, base := is.pull, r.json()
	head := base
	if p.fork != "" {
		fork := &Repo{hub: r.hub, id: r.id<<32 + userID(p.fork), owner: p.fork, name: r.name}
		head = fork.json()
		head.Fork, head.Owner = true, r.hub.userJSON(p.fork)
	}
	return pullJSON{
		topicJSON: r.topicJSON(is, "pulls"), Draft: p.draft,
		Head:      branchJSON{r.headLabel(p), p.head, p.headSHA, head.Owner, head},
		Base:      branchJSON{r.owner + ":" + p.base, p.base, p.baseSHA, base.Owner, base},
		Reviewers: mapped(p.reviewers, r.hub.userJSON), MergedAt: orNull(p.mergedAt),
	}
}

func (r *Repo) fullPullJSON(is *issue) fullPullJSON {
	out := fullPullJSON{pullJSON: r.pullJSON(is), Comments: is.comments, Merged: is.pull.merged(), MergeableState: "unknown"}
	if trial := is.pull.trial; trial != nil && is.Open {
		out.Mergeable, out.MergeableState = new(!trial.conflicts), r.checksState(is.pull)
		if trial.conflicts {
			out.MergeableState = "dirty"
		}
	}
	return out
}

func onPull(handle func(*call, *issue) (any, error)) handler {
	return func(c *call) (any, error) {
		is, err := c.repo.pull(int(c.id("pull_number")))
		if err != nil {
			return nil, err
		}
		return handle(c, is)
	}
}

func listPulls(c *call) (any, error) {
	owner, branch, byHead := strings.Cut(c.query("head"), ":") // GitHub ignores a head with no owner.
	found := filter(c.repo.pulls(), func(is *issue) bool {
		p := is.pull
		isHead := p.head == branch && strings.EqualFold(c.repo.headLabel(p), owner+":"+branch)
		return c.wantsState(is) && c.wants("base", p.base) && (!byHead || isHead)
	})
	direction := "desc"
	if !c.wants("sort", "created") {
		direction = "asc"
	}
	order(c, found, func(is *issue) time.Time { return is.UpdatedAt }, direction)
	return page(c, found, c.repo.pullJSON), nil
}

func createPull(c *call) (any, error) {
	var in NewPull
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if !c.repo.access(c.grant).allow("contents", "read") {
		return nil, invalid("PullRequest", "", "not all refs are readable")
	}
	if err := c.repo.materialise(); err != nil {
		return nil, err
	}
	is, err := c.repo.openPull(c.grant.login, in)
	if err != nil {
		return nil, err
	}
	return c.repo.fullPullJSON(is), nil
}

func getPull(c *call, is *issue) (any, error) {
	before := c.repo.fullPullJSON(is)
	if !is.Open {
		return before, nil
	}
	if err := c.repo.tryMerge(is.pull); err != nil || c.repo.settings.SlowMergeable {
		return before, err
	}
	return c.repo.fullPullJSON(is), nil
}

func updatePull(c *call, is *issue) (any, error) {
	if err := c.patchTopic(is); err != nil {
		return nil, err
	}
	return c.repo.fullPullJSON(is), nil
}

func requestReviewers(c *call, is *issue) (any, error) {
	var in struct{ Reviewers []string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	for _, login := range in.Reviewers {
		if strings.EqualFold(login, is.Author) {
			return nil, unprocessable("Review cannot be requested from pull request author.")
		}
		if c.repo.role(login) == None {
			return nil, unprocessable("Reviews may only be requested from collaborators.")
		}
	}
	for _, login := range in.Reviewers {
		if !slices.Contains(is.pull.reviewers, login) {
			is.pull.reviewers = append(is.pull.reviewers, login)
			c.repo.note(c.grant.login, is, "review_requested", "")
			c.repo.emitChange(c.grant.login, is, payload{Action: "review_requested", RequestedReviewer: new(c.hub.userJSON(login))})
		}
	}
	return c.repo.pullJSON(is), nil
}
