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
	"ralph/internal/check/results"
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

// Reports has, by a gate's name, what each of its tests did. A nil entry is a gate that showed no test.
type Reports map[string]*results.Report

// Results are what gates said of a tree.
type Results struct {
	Gates   []record.Gate
	Reports Reports
	// Rewritten are the changes that passing gates made to the tree's own files. They have been undone.
	Rewritten []git.Change
}

// How says how gates are judged and measured.
type How struct {
	Excused  record.Excused
	Coverage bool
	// Each gets each gate's final result. It may be nil.
	Each func(record.Gate)
}

// Run runs gates on the tree that the checkout holds, a blocking one that fails twice, and restores the tree.
func (r *Runner) Run(ctx context.Context, gates []config.Gate, tree string, how How) (found Results, err error) {
	s, err := r.newSequence(tree, ArtifactDir)
	if err != nil {
		return found, err
	}
	s.coverage, s.excused = how.Coverage, how.Excused
	for _, g := range gates {
		result, err := s.judge(ctx, g)
		if err != nil {
			return found, err
		}
		if found.Gates = append(found.Gates, result); how.Each != nil {
			how.Each(result)
		}
	}
	err = s.end(ctx)
	found.Reports, found.Rewritten = s.reports, s.rewritten
	return found, err
}

// RunTests runs gates once each on the tree that the checkout holds, for what the tests in some files do, or all
// tests when only is nil. The caller restores the checkout.
func (r *Runner) RunTests(ctx context.Context, gates []config.Gate, tree string, only []string) (Reports, error) {
	s, err := r.newSequence(tree, trialArtifactDir)
	if err != nil {
		return nil, err
	}
	for _, g := range gates {
		if _, s.reports[g.Name], err = s.start(ctx, g, &results.Request{Only: only}); err != nil {
			return nil, err
		}
	}
	return s.reports, nil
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
	// coverage and excused are described in How, and reports in Results.
	coverage bool
	excused  record.Excused
	reports  Reports
}

func (r *Runner) newSequence(tree, artifacts string) (*sequence, error) {
	s := &sequence{Runner: r, site: r.Site, tree: tree, held: tree, reports: Reports{}}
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

// run runs a gate as it is.
func (s *sequence) run(ctx context.Context, g config.Gate) (record.Gate, error) {
	result, _, err := s.start(ctx, g, nil)
	return result, err
}

// start runs a gate once, and measures it unless want is nil.
func (s *sequence) start(ctx context.Context, g config.Gate, want *results.Request) (result record.Gate, report *results.Report, err error) {
	if err := s.undo(ctx); err != nil {
		return result, nil, err
	}
	shown, cmd := s.held, g.Cmd
	if len(s.undone) > 0 && project.OnlyLooksForChanges(s.opts.Repo.Tree(s.tree), g) {
		// Such a gate asks what the gates before it changed, so it gets their changes back, uncommitted.
		changed, err := s.opts.Repo.Edit(s.tree, s.undone)
		if err != nil {
			return result, nil, err
		}
		shown, g.Cmd = s.tree, "git restore --source="+changed+" --worktree :/ || exit\n"+cmd
	}
	if err := s.ShowAsCommit(ctx, shown); err != nil {
		return result, nil, err
	}
	if want == nil {
		result, err = gate.Run(ctx, s.site, g)
	} else {
		result, report, err = gate.Measure(ctx, s.site, g, *want)
	}
	result.Cmd, s.last = cmd, &result
	return result, report, err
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
