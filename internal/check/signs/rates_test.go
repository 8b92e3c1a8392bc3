//go:build replay

package signs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"ralph/internal/git"
)

// commitsPerClone is how many of each clone's latest commits are looked at.
const commitsPerClone = 150

// TestRates logs each sign's hits on the clones in SIGNS_MIRRORS, and fails for one that fires on 2% of the commits that
// add to source code.
func TestRates(t *testing.T) {
	clones, err := filepath.Glob(filepath.Join(os.Getenv("SIGNS_MIRRORS"), "*", "repo"))
	if err != nil || len(clones) == 0 {
		t.Skip("SIGNS_MIRRORS names no directory of NAME/repo clones")
	}
	commits, hits := 0, map[string]int{}
	for _, dir := range clones {
		n := countHits(t, dir, hits)
		t.Logf("%s: %d commits", dir, n)
		commits += n
	}
	for _, s := range all {
		t.Logf("%-22s %3d of %d commits, %.2f%%", s.name, hits[s.name], commits, 100*float64(hits[s.name])/float64(commits))
		if 50*hits[s.name] >= commits {
			t.Errorf("the sign %q is too common", s.name)
		}
	}
}

// countHits adds to hits the commits on which each sign fires, and returns how many commits add to source code.
func countHits(t *testing.T, dir string, hits map[string]int) (commits int) {
	t.Helper()
	repo := git.Open(dir, git.Isolated())
	defer repo.Close()
	log, err := repo.Run(t.Context(), git.Call{Args: []string{"log", "--no-merges", "--min-parents=1", "--format=%H %P", "-n", strconv.Itoa(commitsPerClone)}})
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(log.Stdout)) {
		in := Input{Repo: repo}
		in.After, in.Before, _ = strings.Cut(strings.TrimSpace(line), " ")
		var c *change
		if in.Changes, err = repo.Changes(t.Context(), in.Before, in.After); err == nil {
			c, err = read(t.Context(), in)
		}
		if err != nil {
			t.Logf("leaving out %.8s: %v", in.After, err) // a clone may lack large files
			continue
		}
		commits += min(1, len(c.sources))
		for _, s := range all {
			notes, err := s.find(t.Context(), c)
			if err != nil {
				t.Errorf("%.8s: %v", in.After, err)
			}
			hits[s.name] += min(1, len(notes))
			for _, n := range notes {
				t.Logf("%s: %.8s %s:%d %s", s.name, in.After, n.Path, n.Line, n.Detail)
			}
		}
	}
	return commits
}
