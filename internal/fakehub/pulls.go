package fakehub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Pull is a pull request.
type Pull struct {
	Issue
	Head      string // the branch
	HeadSHA   string
	Base      string
	Fork      string // the owner of the fork that Head is in; empty for this repository
	Draft     bool
	Merged    bool
	Reviewers []string // asked, and yet to review
}

// NewPull describes a pull request to open.
type NewPull struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	Head  string `json:"head"`
	Base  string `json:"base"` // main, if a person leaves it empty
	Draft bool   `json:"draft"`
	// Fork, if not nil, is committed on top of Base to a branch Head in the actor's own fork.
	Fork Files `json:"-"`
}

type pull struct {
	head, headSHA  string
	base, baseSHA  string
	fork           string
	draft          bool
	reviewers      []string
	reviews        []*Review
	reviewComments []*ReviewComment
	trial          *trialMerge // nil until it is worked out for this head and base
	mergeSHA       string
	mergedAt       time.Time
}

func (p *pull) merged() bool { return p.mergeSHA != "" }

// OpenPull opens a pull request as a person and returns its number. A duplicate or empty one is an error.
func (r *Repo) OpenPull(actor string, in NewPull) (int, error) {
	in.Base = cmp.Or(in.Base, r.defaultBranch)
	return withGit(r, func() (int, error) {
		is, err := r.openPull(actor, in)
		if err != nil {
			return 0, err
		}
		return is.Number, nil
	})
}

// SetDraft turns a pull request into a draft, or marks it ready.
func (r *Repo) SetDraft(actor string, number int, draft bool) {
	defer r.lock()()
	r.setDraft(actor, must(r.pull(number)), draft)
}

// Pull returns a pull request.
func (r *Repo) Pull(number int) Pull {
	defer r.lock()()
	return r.copyPull(must(r.pull(number)))
}

// Pulls returns every pull request, open or not, oldest first.
func (r *Repo) Pulls() []Pull {
	defer r.lock()()
	return mapped(r.pulls(), r.copyPull)
}

func (r *Repo) copyPull(is *issue) Pull {
	p := is.pull
	return Pull{
		Issue: r.copyIssue(is), Head: p.head, HeadSHA: p.headSHA, Base: p.base, Fork: p.fork,
		Draft: p.draft, Merged: p.merged(), Reviewers: slices.Clone(p.reviewers),
	}
}

func (r *Repo) pulls() []*issue {
	return filter(r.issues, func(is *issue) bool { return is.pull != nil })
}

func (r *Repo) pull(number int) (*issue, error) {
	is, err := r.issue(number)
	if err != nil || is.pull == nil {
		return nil, errNotFound
	}
	return is, nil
}

func (r *Repo) openPull(actor string, in NewPull) (*issue, error) {
	if err := checkTopic(in.Title, in.Body); err != nil {
		return nil, err
	}
	p := &pull{head: in.Head, base: in.Base, draft: in.Draft}
	if owner, branch, ok := strings.Cut(in.Head, ":"); ok && strings.EqualFold(owner, r.owner) {
		p.head = branch
	}
	r.follow(p)
	if p.baseSHA == "" {
		return nil, invalid("PullRequest", "base", "")
	}
	if in.Fork != nil {
		sha, err := r.importCommit(actor, p.baseSHA, in.Title, in.Fork)
		if err != nil {
			return nil, err
		}
		p.fork, p.headSHA = actor, sha
	}
	if err := r.vetPull(p); err != nil {
		return nil, err
	}
	if err := r.setPullRef(len(r.issues)+1, p.headSHA); err != nil {
		return nil, err
	}
	is := r.newIssue(actor, in.Title, in.Body)
	is.pull = p
	r.emitChange(actor, is, payload{Action: "opened"})
	return is, nil
}

func (r *Repo) vetPull(p *pull) error {
	if p.headSHA == "" {
		return invalid("PullRequest", "head", "")
	}
	for _, is := range r.pulls() {
		if other := is.pull; is.Open && other.head == p.head && other.base == p.base && other.fork == p.fork {
			return invalid("PullRequest", "", fmt.Sprintf("A pull request already exists for %s.", r.headLabel(p)))
		}
	}
	common, err := r.git("", "merge-base", p.headSHA, p.baseSHA)
	switch {
	case saidNo(err):
		return invalid("PullRequest", "", fmt.Sprintf("The %s branch has no history in common with %s", p.head, p.base))
	case err != nil:
		return err
	case common == p.headSHA:
		return invalid("PullRequest", "", fmt.Sprintf("No commits between %s and %s", p.base, p.head))
	case p.draft && r.settings.NoDrafts:
		return invalid("PullRequest", "", noDraftsMessage)
	}
	return nil
}

const noDraftsMessage = "Draft pull requests are not supported in this repository."

func (r *Repo) headLabel(p *pull) string { return cmp.Or(p.fork, r.owner) + ":" + p.head }

func pullRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }

func (r *Repo) setPullRef(number int, sha string) error {
	if r.refs[pullRef(number)] == sha {
		return nil
	}
	if _, err := r.git("", "update-ref", pullRef(number), sha); err != nil {
		return err
	}
	r.refs[pullRef(number)] = sha
	return nil
}

// follow brings a pull request's commits up to its branches, and reports whether both still exist.
func (r *Repo) follow(p *pull) bool {
	head, base := r.refs[heads+p.head], r.refs[heads+p.base]
	if p.fork != "" {
		head = p.headSHA
	}
	if head != p.headSHA || base != p.baseSHA {
		p.headSHA, p.baseSHA, p.trial = cmp.Or(head, p.headSHA), cmp.Or(base, p.baseSHA), nil
	}
	return head != "" && base != ""
}

func (r *Repo) syncPulls(actor string) error {
	for _, is := range filter(r.pulls(), func(is *issue) bool { return is.Open }) {
		before := is.pull.headSHA
		if !r.follow(is.pull) {
			r.setOpen(actor, is, false)
			continue
		}
		after := is.pull.headSHA
		if err := r.setPullRef(is.Number, after); err != nil {
			return err
		}
		if after != before {
			is.UpdatedAt = r.hub.now()
			r.emitChange(actor, is, payload{Action: "synchronize", Before: before, After: after})
		}
	}
	return nil
}

func (r *Repo) setDraft(actor string, is *issue, draft bool) {
	if is.pull.draft == draft {
		return
	}
	is.pull.draft = draft
	event, action := "ready_for_review", "ready_for_review"
	if draft {
		event, action = "convert_to_draft", "converted_to_draft"
	}
	r.note(actor, is, event, "")
	r.emitChange(actor, is, payload{Action: action})
}
