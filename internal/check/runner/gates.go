package runner

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/record"
)

// Gates save images in these directories, under a checkout's temporary one. Those of trial runs are not kept.
const (
	ArtifactDir      = "artifacts"
	trialArtifactDir = "artifacts-trial"
)

// Results are what gates said of a tree.
type Results struct {
	Gates []record.Gate
	// Rewritten are the changes that passing gates made to the tree's own files. They have been undone.
	Rewritten []git.Change
}

// Run runs gates on the tree that the checkout holds, a blocking one that fails twice, and restores the tree.
// each gets each gate's final result.
func (r *Runner) Run(ctx context.Context, gates []config.Gate, tree string, each func(record.Gate)) (results Results, err error) {
	s, err := r.newSequence(tree, ArtifactDir)
	if err != nil {
		return results, err
	}
	for _, g := range gates {
		result, err := s.runTwice(ctx, g)
		if err != nil {
			return results, err
		}
		results.Gates = append(results.Gates, result)
		each(result)
	}
	err = s.end(ctx)
	results.Rewritten = s.rewritten
	return results, err
}

// FirstRed runs gates once each on the tree that the checkout holds, and returns the first that fails, or nil.
// The caller restores the checkout.
func (r *Runner) FirstRed(ctx context.Context, gates []config.Gate, tree string) (*record.Gate, error) {
	s, err := r.newSequence(tree, trialArtifactDir)
	if err != nil {
		return nil, err
	}
	for _, g := range gates {
		if result, err := s.run(ctx, g); err != nil || !result.Passed {
			return &result, err
		}
	}
	return nil, nil
}

// Try is FirstRed on a tree that the checkout does not hold yet.
func (r *Runner) Try(ctx context.Context, gates []config.Gate, tree string) (*record.Gate, error) {
	if err := r.Restore(ctx, tree); err != nil {
		return nil, err
	}
	return r.FirstRed(ctx, gates, tree)
}

// sequence runs gates one after another, each on the same committed files, whatever the one before did to them.
type sequence struct {
	*Runner
	site proc.Site
	// tree is what is judged. held is that tree with the build output of the gates so far, which later ones may use.
	tree, held string
	// last is the result of the gate whose changes have yet to be undone; nil when there is none.
	last *record.Gate
	// undone is every change that gates have made, and rewritten is described in Results.
	undone    []git.Edit
	rewritten []git.Change
}

func (r *Runner) newSequence(tree, artifacts string) (*sequence, error) {
	s := &sequence{Runner: r, site: r.Site, tree: tree, held: tree}
	s.site.Env = append(slices.Clip(s.site.Env), "RALPH_ARTIFACTS="+filepath.Join(s.site.Temp, artifacts))
	root, err := os.OpenRoot(s.site.Temp)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.RemoveAll(artifacts); err != nil {
		return nil, err
	}
	return s, root.Mkdir(artifacts, 0o755)
}

// runTwice runs a blocking gate that fails once more. A pass then counts, as flaky.
func (s *sequence) runTwice(ctx context.Context, g config.Gate) (record.Gate, error) {
	result, err := s.run(ctx, g)
	if err == nil && result.Blocking && !result.Passed {
		return s.runAgain(ctx, g)
	}
	return result, err
}

func (s *sequence) runAgain(ctx context.Context, g config.Gate) (record.Gate, error) {
	result, err := s.run(ctx, g)
	result.Flaky = result.Passed
	return result, err
}

func (s *sequence) run(ctx context.Context, g config.Gate) (record.Gate, error) {
	if err := s.undo(ctx); err != nil {
		return record.Gate{}, err
	}
	shown, cmd := s.held, g.Cmd
	if len(s.undone) > 0 && project.OnlyLooksForChanges(s.opts.Repo.Tree(s.tree), g) {
		// Such a gate asks what the gates before it changed, so it gets their changes back, uncommitted.
		changed, err := s.opts.Repo.Edit(s.tree, s.undone)
		if err != nil {
			return record.Gate{}, err
		}
		shown, g.Cmd = s.tree, "git restore --source="+changed+" --worktree :/ || exit\n"+cmd
	}
	if err := s.ShowAsCommit(ctx, shown); err != nil {
		return record.Gate{}, err
	}
	result, err := gate.Run(ctx, s.site, g)
	result.Cmd, s.last = cmd, &result
	return result, err
}

// undo takes back what the last gate did to the files, but for its build output.
func (s *sequence) undo(ctx context.Context) error {
	last := s.last
	if last == nil {
		return nil
	}
	s.last = nil
	found, err := s.Compare(ctx, s.held)
	if err != nil {
		// Restoring copes with files that git cannot read.
		return s.RestoreWith(ctx, s.tree, s.held)
	}
	changes, err := s.opts.Repo.Changes(ctx, s.held, found)
	if err != nil || len(changes) == 0 {
		return err
	}
	var output []git.Edit
	for _, c := range changes {
		s.undone = append(s.undone, c.Apply()...)
		if last.Passed && s.isOutput(c) {
			output = append(output, c.Apply()...)
		} else if last.Passed {
			s.rewritten = append(s.rewritten, c)
		}
	}
	if s.held, err = s.opts.Repo.Edit(s.held, output); err != nil {
		return err
	}
	return s.RestoreWith(ctx, s.tree, s.held)
}

// isOutput reports whether a change is to a file that the tree lacks, and that is no code among the tree's own.
func (s *sequence) isOutput(c git.Change) bool {
	files := s.opts.Repo.Tree(s.tree)
	if _, err := files.Stat(c.OldPath); err == nil {
		return false
	}
	class := guard.Classify(s.opts.Config.Guards, c.Path)
	_, newDir := files.Stat(path.Dir(c.Path))
	return newDir != nil || class == guard.Other || class == guard.Generated
}

// end leaves the checkout with exactly the tree.
func (s *sequence) end(ctx context.Context) error {
	if err := s.undo(ctx); err != nil || s.held == s.tree {
		return err
	}
	return s.Restore(ctx, s.tree)
}
