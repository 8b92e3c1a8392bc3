package fakehub

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Push is one change to a ref, by git, the API or a person.
type Push struct {
	Actor  string
	Ref    string
	Old    string // empty when the ref was created
	New    string // empty when it was deleted
	Forced bool   // Old is not an ancestor of New
	At     time.Time
}

// rejection is why a ref may not change.
type rejection struct {
	reason string // beside the ref, in git's report
	detail string // what GitHub prints as "remote:" lines
	status int    // for the API
}

func (e *rejection) Error() string { return e.reason }

func (r *Repo) classify(p *Push) error {
	if p.Old == "" || p.New == "" {
		return nil
	}
	forward, err := r.isAncestor(p.Old, p.New)
	p.Forced = !forward
	return err
}

// vet decides whether a token may make a change, whose objects are present.
func (r *Repo) vet(g *grant, p *Push) error {
	branch, isBranch := strings.CutPrefix(p.Ref, heads)
	switch current := r.refs[p.Ref]; {
	case strings.HasPrefix(p.Ref, "refs/pull/"),
		r.settings.OnlyBranches && !isBranch && !strings.HasPrefix(p.Ref, "refs/tags/"):
		return &rejection{reason: "deny updating a hidden ref", status: 422}
	case !strings.HasPrefix(p.Ref, "refs/") || strings.Count(p.Ref, "/") < 2 || strings.ContainsAny(p.Ref, " \n\"\x00"):
		return &rejection{reason: "funny refname", status: 422}
	case current != p.Old && p.Old == "":
		return &rejection{reason: fmt.Sprintf("cannot lock ref '%s': reference already exists", p.Ref), status: 422}
	case current != p.Old:
		return &rejection{reason: fmt.Sprintf("cannot lock ref '%s': is at %s but expected %s", p.Ref, cmp.Or(current, zeroSHA), p.Old), status: 422}
	case p.New == "" && p.Ref == heads+r.defaultBranch:
		return &rejection{reason: "refusing to delete the current branch: " + p.Ref, status: 422}
	}
	if err := cmp.Or(r.classify(p), r.vetName(p), r.vetContent(p)); err != nil {
		return err
	}
	if err := r.vetWorkflows(g, p); err != nil || !isBranch {
		return err
	}
	if err := r.vetLFS(p); err != nil {
		return err
	}
	return r.vetRules(branch, p)
}

// vetWorkflows compares each new commit with its first parent, so a merge that brings in a workflow counts too.
func (r *Repo) vetWorkflows(g *grant, p *Push) error {
	if p.New == "" || r.access(g).allow("workflows", "write") {
		return nil
	}
	changed, err := r.git("", "log", "--first-parent", "-m", "--name-only", "--format=", p.New, "--not", "--all", "--", ".github/workflows")
	if err != nil || changed == "" || r.settings.KnownWorkflows && r.onAnotherBranch(p.New, strings.Fields(changed)) {
		return err
	}
	path, _, _ := strings.Cut(changed, "\n")
	return &rejection{
		reason: "refusing to allow a GitHub App to create or update workflow `" + path + "` without `workflows` permission",
		status: 403,
	}
}

// move changes refs, all or none, and brings the pull requests up to date.
func (r *Repo) move(actor string, pushes ...*Push) error {
	var script strings.Builder
	for _, p := range pushes {
		fmt.Fprintf(&script, "update %s %s\n", p.Ref, cmp.Or(p.New, zeroSHA))
	}
	if _, err := r.git(script.String(), "update-ref", "--stdin"); err != nil {
		return err
	}
	for _, p := range pushes {
		p.Actor, p.At = actor, r.hub.now()
		r.pushes = append(r.pushes, *p)
		if r.refs[p.Ref] = p.New; p.New == "" {
			delete(r.refs, p.Ref)
		}
	}
	return r.syncPulls(actor)
}
