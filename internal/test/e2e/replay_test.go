package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"ralph/internal/fakehub"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

const replayStory = "US-001"

// replayer replays real commits as one-story runs, each on a worker of its own. See docs/replay.md.
type replayer struct {
	mirrors, out string
	// data is the workers' data directory, or "" for a new one each.
	data string
	jobs int
	// timeout bounds one run.
	timeout time.Duration
	// probe lets a run go on after the clean checkout has passed.
	probe bool
	// stop is outcomeBase or outcomeStory to end each run there, or "".
	stop replayOutcome
	// env holds the workers' variables, PATH among them.
	env []string
}

// workerEnviron returns the toolchain, mirror and certificate variables of a caller, and its settings for them.
func workerEnviron(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return !sandbox.Passes(name, value) && name != "RALPH_TOOLS" && name != "RALPH_SANDBOX_READ"
	})
}

// replayAll replays the cases as subtests, which fail only if the harness does.
func (p replayer) replayAll(t *testing.T, cases []replayCase) []replayResult {
	ralphBinary(t)
	results := make([]replayResult, len(cases))
	var group errgroup.Group
	group.SetLimit(p.jobs)
	for i, c := range cases {
		results[i] = replayResult{replayCase: c, outcome: outcomeError}
		group.Go(func() error {
			t.Run(c.label(), func(t *testing.T) {
				results[i] = p.replay(t, c)
				t.Log(results[i].row())
			})
			return nil
		})
	}
	_ = group.Wait() // a failure is its subtest's
	return results
}

// start labels an issue whose story is the commit, on a worker of its own.
func (p replayer) start(t testing.TB, c replayCase) (run, *server) {
	commit := readCommit(t, p.mirrors, c)
	// The id names a repository's caches and tools in the data directory.
	id := fnv.New32a()
	_, _ = id.Write([]byte(c.name))
	w := newWorld(t, fakehub.Options{FirstRepoID: int64(id.Sum32()) + 1})
	var err error
	if w.repo, err = w.hub.ImportRepo(fakehub.Import{FullName: c.name, Dir: commit.dir, Commit: commit.parent, Branch: commit.branch}); err != nil {
		t.Fatal(err)
	}
	// Moving a file between a checkout and its TMPDIR works only where the data is not below /tmp.
	data := cmp.Or(p.data, tempDirIn(t, "/var/tmp"))
	s := w.serve(slices.Concat([]string{"RALPH_TOOLS=on"}, p.env, w.replayAgent(commit), []string{"RALPH_SANDBOX=on", "RALPH_DATA_DIR=" + data})...)

	prd, err := json.Marshal(map[string]any{"branchName": "ralph/replay", "userStories": []any{
		map[string]any{"id": replayStory, "title": commit.subject, "acceptanceCriteria": []string{commit.subject}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return w.issue(w.repo.OpenIssue("writer", commit.subject, string(prd), "ralph")), s
}

func (p replayer) replay(t *testing.T, c replayCase) replayResult {
	r, s := p.start(t, c)
	began := time.Now()
	outcome := p.await(r, s, c)
	result := judge(r, c, outcome)
	result.took = time.Since(began)
	if err := saveRun(filepath.Join(p.out, c.label()), r, s); err != nil {
		t.Error(err)
	}
	s.terminate()
	return result
}

// replayAgent makes the world's agent a Claude Code that writes the commit's change and approves it, and returns the
// variables by which a worker finds that.
func (w *world) replayAgent(commit realCommit) []string {
	// Commands can read what is on PATH.
	bin := tempDir(w.t)
	patch := filepath.Join(bin, "commit.patch")
	err := errors.Join(os.WriteFile(patch, commit.patch, 0o644),
		os.WriteFile(filepath.Join(bin, "claude"), []byte("#!/bin/sh\nexec puppet "+w.url+"\n"), 0o755))
	if err != nil {
		w.t.Fatal(err)
	}
	w.agent(func(s session) string {
		work, message := "", "Done."
		switch {
		case s.Role == "review":
			message = fmt.Sprintf(`{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": %s}], "findings": []}`, quoteJSON(commit.evidence))
		case s.Role == "acceptance":
			message = `{"tests": []}`
		case s.is("implement", replayStory) && s.Nth == 1:
			work = "git apply --whitespace=nowarn " + patch + "\n"
		case s.is("implement", replayStory):
			// A later attempt usually finds the change there.
			work = "git apply --whitespace=nowarn " + patch + " 2>/dev/null || true\n"
		}
		return work + say(`{"type": "result", "subtype": "success", "total_cost_usd": 0, "result": `+quoteJSON(message)+"}")
	})
	return []string{
		"PATH=" + strings.Join([]string{bin, binDir, os.Getenv("PATH")}, ":"),
		"ANTHROPIC_API_KEY=dummy-anthropic-key", "ANTHROPIC_BASE_URL=" + w.url,
	}
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// await waits until a run's outcome is known.
func (p replayer) await(r run, s *server, c replayCase) replayOutcome {
	for deadline := time.Now().Add(p.timeout); time.Now().Before(deadline); {
		switch state := r.state(); {
		case state == "ralph:done":
			return outcomeDone
		case state == "ralph:blocked":
			return outcomeBlocked
		case p.stop == outcomeBase && started(r), p.stop == outcomeStory && judge(r, c, p.stop).committed:
			return p.stop
		// Until the probe ends, the record has only the story's own gates.
		case !p.probe && strings.Contains(s.log(), event.Probe.String()) && judge(r, c, outcomeClean).landed:
			return outcomeClean
		}
		select {
		case <-s.done:
			return outcomeCrashed
		case <-time.After(200 * time.Millisecond):
		}
	}
	return outcomeTimedOut
}

// started reports whether a run has got to its first session.
func started(r run) bool { return len(r.sessions("", "")) > 0 }

// judge reads what a run's record says of its gates.
func judge(r run, c replayCase, outcome replayOutcome) replayResult {
	result := replayResult{replayCase: c, outcome: outcome}
	if outcome == outcomeBlocked && !started(r) {
		result.outcome = outcomeNotStarted
	}
	state, err := record.UnmarshalState([]byte(r.recorded(record.StateFile)))
	if err != nil {
		return result
	}
	// The baseline lists the found gates that could run, and those have all passed unless it is red.
	result.tested = started(r) && !state.Baseline.Red && slices.ContainsFunc(state.Baseline.Gates, c.expected.MatchString)
	result.setAside = len(state.Baseline.Excused.Tests)
	story := cmp.Or(state.Stories[replayStory], &record.Story{})
	if state.Halt != nil {
		result.reason = state.Halt.Message
	}
	if story.Block != nil {
		result.reason, result.protected = story.Block.Reason, len(story.Block.Allow) > 0
	}
	result.reason = cmp.Or(story.Unconfirmed, result.reason)
	if story.Result == nil || story.Result.Commit == "" {
		return result
	}
	result.committed = true
	if result.gates = story.Result.Gates; state.Finish != nil {
		result.gates = state.Finish.Gates
	}
	result.landed = slices.ContainsFunc(result.gates, func(g record.Gate) bool { return g.Passed && c.expected.MatchString(g.Cmd) })
	result.tested = result.tested || result.landed
	return result
}

// saveRun writes what a person needs to understand a run, in place of what dir held.
func saveRun(dir string, r run, s *server) error {
	files := map[string]string{"status.md": r.status(), record.StateFile: r.recorded(record.StateFile), "log": s.log()}
	for _, pull := range r.repo.Pulls() {
		files["description.md"] = pull.Body
	}
	// A prompt holds the output of the gate that failed the attempt before.
	for i, session := range r.sessions("", "") {
		files["prompt-"+strconv.Itoa(i+1)+"-"+session.Role+".md"] = session.Prompt
	}
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755))
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}
