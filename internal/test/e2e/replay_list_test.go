package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

// replayCase is a line of a list of commits to replay.
type replayCase struct {
	name, commit string
	// expected matches the test command that the repository's CI runs.
	expected *regexp.Regexp
}

func (c replayCase) label() string {
	return strings.Replace(c.name, "/", "+", 1) + "@" + c.commit[:min(len(c.commit), 12)]
}

var replayLine = regexp.MustCompile(`^(\w[\w-]*/[\w.-]+)\s+([0-9a-f]{7,40})(?:\s+(.*))?$`)

// parseReplayList returns the cases whose names match only.
func parseReplayList(list string, only *regexp.Regexp) ([]replayCase, error) {
	var cases []replayCase
	for i, line := range strings.Split(list, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		match := replayLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("line %d is not of the form `owner/name commit [expected]`", i+1)
		}
		expected, err := regexp.Compile(match[3])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		c := replayCase{name: match[1], commit: match[2], expected: expected}
		if slices.ContainsFunc(cases, func(other replayCase) bool { return other.label() == c.label() }) {
			return nil, fmt.Errorf("line %d repeats an earlier one", i+1)
		}
		if only.MatchString(c.name) {
			cases = append(cases, c)
		}
	}
	return cases, nil
}

// realCommit is a commit of a mirror.
type realCommit struct {
	// dir is the mirror, and branch its default branch.
	dir, branch     string
	parent, subject string
	// patch leads from the first parent to the commit, and evidence cites the files that it changes.
	patch    []byte
	evidence string
}

func readCommit(t testing.TB, mirrors string, c replayCase) realCommit {
	t.Helper()
	places := []string{strings.Replace(c.name, "/", "+", 1) + "/repo", c.name + ".git", c.name}
	found := slices.IndexFunc(places, func(place string) bool {
		_, err := os.Stat(filepath.Join(mirrors, place))
		return err == nil
	})
	if found < 0 {
		t.Fatalf("%s holds none of %q", mirrors, places)
	}
	dir := filepath.Join(mirrors, places[found])
	line := func(args ...string) string { return strings.TrimSpace(gitIn(t, dir, args...)) }
	commit := realCommit{
		dir: dir, branch: line("branch", "--show-current"),
		parent: line("rev-parse", "--verify", c.commit+"^"), subject: line("log", "-1", "--format=%s", c.commit),
	}
	if commit.branch == "" {
		t.Fatalf("the HEAD of %s names no branch", dir)
	}
	commit.patch = []byte(gitIn(t, dir, "diff-tree", "-p", "--binary", commit.parent, c.commit))
	// A deleted file is cited by its name alone, and a reviewer's citations are limited in number.
	names := strings.Split(strings.TrimRight(gitIn(t, dir, "diff-tree", "-r", "-z", "--name-only", commit.parent, c.commit), "\x00"), "\x00")
	for _, name := range names[:min(len(names), 16)] {
		commit.evidence += name + ":1 "
	}
	return commit
}

func gitIn(t testing.TB, dir string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@localhost"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, testenv.Clean(t), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %s in %s: %v: %s", strings.Join(args, " "), dir, err, &stderr)
	}
	return string(out)
}

// replayOutcome is how a replayed run ended.
type replayOutcome string

const (
	outcomeDone replayOutcome = "done"
	// outcomeClean is a run that was stopped once its clean checkout had passed.
	outcomeClean replayOutcome = "clean"
	// outcomeStory is a run that was stopped once its story was committed, and outcomeBase once it had started.
	outcomeStory      replayOutcome = "story"
	outcomeBase       replayOutcome = "base"
	outcomeBlocked    replayOutcome = "blocked"
	outcomeNotStarted replayOutcome = "not started"
	outcomeTimedOut   replayOutcome = "timed out"
	outcomeCrashed    replayOutcome = "crashed"
	// outcomeError is a fault of the list, the mirror or the harness.
	outcomeError replayOutcome = "error"
)

type replayResult struct {
	replayCase
	outcome replayOutcome
	took    time.Duration
	// committed is set when the story has a commit, and gates ran on that.
	committed bool
	gates     []record.Gate
	// tested is set when the run started and the expected tests passed, on the base or on the story's commit.
	// landed is set when they passed on that commit.
	tested, landed bool
	// setAside counts the tests that were red on the base, and that the gates pass without.
	setAside int
	// reason is why the run needs a person, and protected is set when that is a protected file.
	reason    string
	protected bool
}

// row returns the result's cells, separated by tabs.
func (r replayResult) row() string {
	var notes []string
	for _, g := range r.gates {
		notes = append(notes, fmt.Sprintf("`%s` %s", g.Cmd, g.Outcome()))
	}
	if r.setAside > 0 {
		notes = append(notes, fmt.Sprintf("red on the base and set aside: %d of the tests", r.setAside))
	}
	if r.reason != "" {
		notes = append(notes, r.reason)
	}
	yes := map[bool]string{false: "no", true: "yes"}
	landed := yes[r.landed]
	if r.outcome == outcomeBase && !r.committed {
		landed = "-"
	}
	oneLine := strings.Join(strings.Fields(strings.Join(notes, "; ")), " ")
	return fmt.Sprintf("%s\t%s\t%.0f\t%s\t%s\t%s", r.label(), r.outcome, r.took.Seconds(), yes[r.tested], landed, oneLine)
}

func replayTable(results []replayResult) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "COMMIT\tOUTCOME\tSECONDS\tTESTED\tLANDED\tGATES")
	tested, landed, clean, stuck := 0, 0, 0, 0
	for _, r := range results {
		fmt.Fprintln(table, r.row())
		if r.tested {
			tested++
		}
		if r.landed {
			landed++
		}
		if r.landed && (r.outcome == outcomeDone || r.outcome == outcomeClean) {
			clean++
		}
		if r.reason != "" && !r.protected || r.outcome == outcomeTimedOut || r.outcome == outcomeCrashed {
			stuck++
		}
	}
	_ = table.Flush() // a Builder takes everything
	return fmt.Sprintf("%s\n%d of %d started and passed the expected tests.\n"+
		"%d of %d landed their story with those tests, and %d of those passed on the clean checkout too.\n"+
		"%d of %d needed a person for anything but a protected file.\n",
		&text, tested, len(results), landed, len(results), clean, stuck, len(results))
}
