package e2e

import (
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

// Each benchmark is one experiment with its own baseline: run them with -benchtime=1x.

func benchWorld(b *testing.B, env ...string) (*world, *server) {
	w := newWorld(b, fakehub.Options{})
	return w, w.serve(env...)
}

// stopwatch notes when each implementing session starts.
type stopwatch struct {
	mu     sync.Mutex
	starts []time.Time
}

// timed has each implementing session run the script that work returns, and notes when it began.
func (w *world) timed(work func(session) string) *stopwatch {
	watch := &stopwatch{}
	w.agent(func(s session) string {
		if s.Role != "implement" {
			return ""
		}
		watch.mu.Lock()
		defer watch.mu.Unlock()
		watch.starts = append(watch.starts, time.Now())
		return work(s)
	})
	return watch
}

func (s *stopwatch) start(i int) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.starts[i]
}

// perStory returns the median time from one session's start to the next, between two sessions.
func (s *stopwatch) perStory(from, to int) time.Duration {
	var gaps []time.Duration
	for i := from; i < to; i++ {
		gaps = append(gaps, s.start(i+1).Sub(s.start(i)))
	}
	return median(gaps)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func compare(b *testing.B, name string, ours, baseline time.Duration) {
	b.ReportMetric(ours.Seconds()*1000, name+"-ms")
	b.ReportMetric(baseline.Seconds()*1000, name+"-baseline-ms")
	b.ReportMetric(ours.Seconds()/baseline.Seconds(), name+"-ratio")
}

// makespan returns the time from a run's label to its ready pull request.
func (w *world) makespan(lanes int, prd string, seconds func(story string) int) time.Duration {
	w.repo = w.createRepo(fmt.Sprintf("acme/lanes-%d", lanes), fmt.Sprintf(`"parallel": %d`, lanes), nil)
	w.timed(func(s session) string { return fmt.Sprintf("sleep %d\n%s", seconds(s.Story), implement(s.Story)) })
	labelled := time.Now()
	w.label(prd).done()
	return time.Since(labelled)
}

func BenchmarkIndependentStories(b *testing.B) {
	w, _ := benchWorld(b)
	prd, two := stories(8, slices.Repeat([]string{independent}, 8)...), func(string) int { return 2 }
	one, four := w.makespan(1, prd, two), w.makespan(4, prd, two)
	compare(b, "4-lanes", four, one)
	b.ReportMetric(one.Seconds()/four.Seconds(), "times-faster")
}

// Every session takes 5 s, and the tester's test passes.
func BenchmarkIndependentTester(b *testing.B) {
	w, _ := benchWorld(b)
	perStory := func(tested bool) time.Duration {
		w.repo = w.createRepo(fmt.Sprintf("acme/tested-%t", tested), fmt.Sprintf(`"acceptance": {"enabled": %t}`, tested), nil)
		w.agent(func(s session) string {
			if s.Role == "acceptance" {
				return "sleep 5\n" + testerWrites(acceptFile, fmt.Sprintf(`[ "$(sh src/%[1]s.sh)" = %[1]s ]`, s.Story))
			}
			return "sleep 5\n" + honest(s)
		})
		labelled := time.Now()
		w.label(stories(2)).done()
		return time.Since(labelled) / 2
	}
	without := perStory(false)
	compare(b, "tested-story", perStory(true), without)
}

func BenchmarkMixedGraph(b *testing.B) {
	// A chain, a fan, a diamond and loose stories; each entry lists the stories, from 1, that one needs.
	needs := [][]int{{}, {}, {}, {}, {}, {}, {6}, {7}, {8}, {9}, {}, {11}, {11}, {11}, {11}, {}, {16}, {16}, {17, 18}, {10, 12, 19}}
	extras := make([]string, len(needs))
	for i, numbers := range needs {
		var ids []string
		for _, n := range numbers {
			ids = append(ids, fmt.Sprintf(`"US-%03d"`, n))
		}
		extras[i] = `"dependsOn": [` + strings.Join(ids, ", ") + "]"
	}
	const seconds = 3
	w, _ := benchWorld(b)
	ours := w.makespan(4, stories(len(needs), extras...), func(string) int { return seconds })
	compare(b, "graph", ours, time.Duration(fewestRounds(needs, 4)*seconds)*time.Second)
}

// fewestRounds finds the best schedule of equally long stories by searching them all, breadth first.
func fewestRounds(needs [][]int, lanes int) (rounds int) {
	all := uint(1)<<len(needs) - 1
	for states := map[uint]bool{0: true}; !states[all]; rounds++ {
		next := map[uint]bool{}
		for done := range states {
			var ready uint
			for i, numbers := range needs {
				if done&(1<<i) == 0 && !slices.ContainsFunc(numbers, func(n int) bool { return done&(1<<(n-1)) == 0 }) {
					ready |= 1 << i
				}
			}
			for chosen := ready; chosen > 0; chosen = (chosen - 1) & ready {
				if bits.OnesCount(chosen) == min(lanes, bits.OnesCount(ready)) {
					next[done|chosen] = true
				}
			}
		}
		states = next
	}
	return rounds
}

// shell runs a script and returns how long it took.
func shell(b *testing.B, dir, script string) time.Duration {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = testenv.Clean(b, "RALPH="+ralphBinary(b),
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.com", "GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.com")
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", script, err, out)
	}
	return time.Since(began)
}

func BenchmarkInstantStories(b *testing.B) {
	const n = 40
	project := func() string {
		dir := tempDir(b)
		for name, content := range map[string]string{
			"prd.json":  stories(n),
			"agent.sh":  `cat >/dev/null; echo "echo $RALPH_STORY_ID" > "$RALPH_STORY_ID.sh"`,
			"review.sh": `cat >/dev/null; echo '{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": "'$RALPH_STORY_ID'.sh:1"}]}'`,
			"test.sh":   `for f in US-*.sh; do [ ! -e "$f" ] || . "./$f"; done`,
			"ralph.json": `{"agent_command": "sh agent.sh", "review": {"agent_command": "sh review.sh"},
				"quality_gates": {"test": {"cmd": "sh test.sh"}}, "proof": "off", "probe_timeout": 0}`,
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content+"\n"), 0o600); err != nil {
				b.Fatal(err)
			}
		}
		shell(b, dir, "git init -qb main; git config user.name bench; git config user.email bench@example.com; git add -A; git commit -qm start")
		return dir
	}
	loop := shell(b, project(), fmt.Sprintf(`for i in $(seq %d); do
		export RALPH_STORY_ID=US-$i
		cat prd.json | sh agent.sh; sh test.sh; git add -A; git diff --cached | sh review.sh; git commit -qm "feat: US-$i"
	done`, n))
	compare(b, "story", shell(b, project(), `"$RALPH" run`)/n, loop/n)
}

func BenchmarkLargeRepository(b *testing.B) {
	w, _ := benchWorld(b)
	w.repo = w.createRepo("acme/large", "", nil)
	dir, err := w.repo.Dir()
	if err != nil {
		b.Fatal(err)
	}
	url := strings.Replace(w.repo.CloneURL(), "://", "://x-access-token:"+w.hub.UserToken("writer")+"@", 1)
	shell(b, dir, `awk 'BEGIN {
		for (c = 0; c < 5000; c++) {
			print "commit refs/large\ncommitter bench <bench@example.com> " 1700000000 + c " +0000\ndata <<END\ncommit " c "\nEND"
			if (c == 0) print "from refs/heads/main^0"
			for (f = 0; f < 10; f++) {
				print "M 100644 inline lib/" int(c / 100) "/" int(c % 100 / 5) "/" c "-" f ".txt\ndata <<END"
				for (line = 0; line < 20; line++) print "line " line " of a file, with a number: " rand()
				print "END"
			}
		}
	}' | git fast-import --quiet; git repack -adq; git push -q `+url+` refs/large:refs/heads/main; git update-ref -d refs/large; sync`)

	clone := tempDir(b)
	cloning := shell(b, clone, "git clone -q "+url+" .")
	var commits []time.Duration
	for i := range 7 {
		commits = append(commits, shell(b, clone, implement(fmt.Sprint(i))+"git add -A; git commit -qm story"))
	}

	w.label(stories(1)).done()
	watch, labelled := w.timed(honest), time.Now()
	r := w.label(stories(8))
	r.done()
	compare(b, "start", watch.start(0).Sub(labelled), cloning)
	compare(b, "story", watch.perStory(0, 7), median(commits))

	// A story that brings no test gives proof nothing to run.
	watch = w.timed(func(s session) string { return fmt.Sprintf("echo 'echo %[1]s' > src/%[1]s.sh", s.Story) })
	w.label(stories(8)).done()
	compare(b, "unproven-story", watch.perStory(0, 7), median(commits))
}

func BenchmarkLongRun(b *testing.B) {
	w, _ := benchWorld(b)
	w.repo = w.createRepo("acme/long", `"max_iterations": 300`, nil)
	// Each story replaces the last one's files, so that neither the gate nor the checkout grows.
	watch := w.timed(func(s session) string {
		return "rm -f src/US-*\n" + fmt.Sprintf("echo 'echo %[1]s' > src/%[1]s.sh; echo '[ $(sh src/%[1]s.sh) = %[1]s ]' > tests/last_test.sh\n", s.Story) +
			say("### Patterns Discovered\n- Something that "+s.Story+" taught about this code")
	})
	r := w.label(stories(206))
	for n := 20; n <= 200; n += 20 {
		await(b, "more stories", func() bool { return len(w.sessions("implement", "")) >= n })
	}
	r.done()
	compare(b, "story-200", watch.perStory(194, 205), watch.perStory(14, 25))
	sessions := w.sessions("implement", "")
	b.ReportMetric(float64(len(sessions[199].Prompt)), "prompt-bytes")
	b.ReportMetric(float64(len(sessions[199].Prompt))/float64(len(sessions[19].Prompt)), "prompt-ratio")
}

func BenchmarkAPICalls(b *testing.B) {
	w, _ := benchWorld(b)
	w.repo = w.createRepo("acme/shop", "", nil)
	// Stories are further apart than status edits are, so that none is saved by coalescing.
	watch := w.timed(func(s session) string { return "sleep 7\n" + implement(s.Story) })
	w.label(stories(6)).done()
	var calls, charged float64
	for _, request := range w.hub.Requests() {
		if request.Time.After(watch.start(1)) && request.Time.Before(watch.start(5)) && !strings.Contains(request.Path, ".git/") {
			if calls++; request.Status != 304 {
				charged++
			}
		}
	}
	b.ReportMetric(calls/4, "calls/story")
	b.ReportMetric(charged/4, "charged-calls/story")
}

// memory returns a field of a process's status, in MiB.
func memory(pid, field string) float64 {
	status, _ := os.ReadFile(filepath.Join("/proc", pid, "status"))
	_, value, _ := strings.Cut(string(status), field+":")
	var kib float64
	_, _ = fmt.Sscan(value, &kib) // a process that has ended uses none
	return kib / 1024
}

func BenchmarkMemory(b *testing.B) {
	w, server := benchWorld(b, "RALPH_CONCURRENCY=20", "RALPH_REPO_CONCURRENCY=20")
	w.repo = w.createRepo("acme/shop", "", nil)
	pid := fmt.Sprint(server.cmd.Process.Pid)
	time.Sleep(5 * time.Second)
	b.ReportMetric(memory(pid, "VmRSS"), "idle-MiB")
	b.ReportMetric(memory(pid, "RssAnon"), "idle-private-MiB")

	w.timed(func(session) string { return "sleep 300" })
	for range 20 {
		w.label(stories(5))
	}
	await(b, "20 sessions", func() bool { return len(w.sessions("implement", "")) == 20 })
	// Reapers and git's object readers share their code with other processes, so only their own pages count.
	total := memory(pid, "VmRSS")
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += memory(child, "RssAnon")
		}
	}
	b.ReportMetric(memory(pid, "VmRSS"), "busy-server-MiB")
	b.ReportMetric(total, "busy-with-helpers-MiB")
}
