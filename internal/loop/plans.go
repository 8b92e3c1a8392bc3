package loop

import (
	"context"
	"slices"
	"sync"

	"ralph/internal/check"
	"ralph/internal/check/project"
)

// treePlan is a plan, and the last tree that was searched for it.
type treePlan struct {
	project.Plan
	tree string
}

// plans knows the gates and the setup of the base and of the branch.
type plans struct {
	*Options
	// base is the plan of the commit start, the newest of the base branch that the branch holds. They change only while
	// no story is being worked on.
	base  project.Plan
	start string

	mu     sync.Mutex
	branch treePlan
}

// setBase starts again from the plan of a commit of the base, so that no commit of the branch can take a gate away.
func (p *plans) setBase(start string) error {
	tree, err := p.Repo.TreeOf(start)
	if err != nil {
		return err
	}
	p.base, p.start = project.Resolve(p.Config, p.Repo.Tree(tree)), start
	p.branch = treePlan{p.base, tree}
	return nil
}

// extend returns a plan with what tree adds to it. It searches the tree only when a file that matters has changed.
func (p *plans) extend(ctx context.Context, plan treePlan, tree string) treePlan {
	changes, err := p.Repo.Changes(ctx, plan.tree, tree)
	if err != nil || slices.ContainsFunc(check.Paths(changes), project.AffectsPlan) {
		plan.Plan = plan.Extend(p.Config, p.Repo.Tree(tree))
	}
	return treePlan{plan.Plan, tree}
}

// ofBranch adds what a tree of the branch brings to the branch's plan, and returns that plan.
func (p *plans) ofBranch(ctx context.Context, tree string) treePlan {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.branch = p.extend(ctx, p.branch, tree)
	return p.branch
}
