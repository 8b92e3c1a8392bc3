package local

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// maxPinned bounds the ignored paths that stay ignored whatever a session does to .gitignore.
const maxPinned = 2000

// DirtyError lists the user's own uncommitted changes.
type DirtyError struct{ Paths []string }

func (e *DirtyError) Error() string {
	return "the work tree has uncommitted changes, which Ralph will not touch; commit or stash them, or use --isolate: " + firstFew(e.Paths)
}

// firstFew names the first few of a list.
func firstFew(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// status is how the files and the index differ from a commit. Dependency directories count as ignored.
type status struct{ changed, untracked, ignored []string }

func (w *workTree) status(ctx context.Context, commit string) (s status, err error) {
	excludes := w.repo.State("dependencies")
	if err := replaceFile(excludes, []byte(checkout.DependencyDirs)); err != nil {
		return s, err
	}
	if err := replaceFile(filepath.Join(w.git.Dir(), "HEAD"), []byte(commit+"\n")); err != nil {
		return s, err
	}
	out, err := w.runGit(ctx, git.Call{
		Args: []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"},
		Env:  []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0=" + excludes},
	})
	for _, entry := range out.Fields() {
		switch code, name := entry[:2], entry[3:]; code {
		case "!!":
			s.ignored = append(s.ignored, name)
		case "??":
			// Of what is untracked, only a repository is listed as a directory. It is left alone, as ignored files are.
			if strings.HasSuffix(name, "/") {
				s.ignored = append(s.ignored, name)
				continue
			}
			s.untracked = append(s.untracked, name)
		default:
			s.changed = append(s.changed, name)
		}
	}
	if err != nil {
		return s, err
	}
	edited, err := w.editsInSubmodules(ctx, commit)
	s.changed = append(s.changed, edited...)
	return s, err
}

var patternEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// pinned returns patterns for what is ignored now, so that a session that empties .gitignore exposes no .env to a
// commit or a restore. The shallowest paths go first.
func (s status) pinned() string {
	names := slices.SortedStableFunc(slices.Values(s.ignored), func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	var patterns strings.Builder
	for _, name := range names[:min(len(names), maxPinned)] {
		patterns.WriteString("/" + patternEscapes.Replace(name) + "\n")
	}
	return patterns.String()
}
