package e2e

import (
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"ralph/internal/fakehub"
	"ralph/internal/record"
)

// BenchmarkSessionToPush is `make overhead`. It replays real commits, and compares the time that Ralph takes over each
// story with one run of its gates.
func BenchmarkSessionToPush(b *testing.B) {
	p := replayer{mirrors: os.Getenv("REPLAY_MIRRORS"), data: os.Getenv("REPLAY_DATA"), probe: true, timeout: 30 * time.Minute, env: workerEnviron(os.Environ())}
	if p.mirrors == "" || os.Getenv("REPLAY_LIST") == "" {
		b.Skip("it needs clones of real repositories: make overhead MIRRORS=DIR")
	}
	list, err := os.ReadFile(os.Getenv("REPLAY_LIST"))
	if err != nil {
		b.Fatal(err)
	}
	only, err := regexp.Compile(os.Getenv("REPLAY_ONLY"))
	if err != nil {
		b.Fatal(err)
	}
	cases, err := parseReplayList(string(list), only)
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range cases {
		b.Run(c.label(), func(b *testing.B) { measureSessionToPush(b, p, c) })
	}
}

func measureSessionToPush(b *testing.B, p replayer, c replayCase) {
	r, s := p.start(b, c)
	outcome := p.await(r, s, c)
	ready, state := time.Now(), r.record()
	s.terminate()
	if outcome != outcomeDone {
		b.Fatalf("the run ended as %s:\n%s", outcome, r.status())
	}
	result, pushes := state.Stories[replayStory].Result, r.repo.Pushes()
	pushed := slices.IndexFunc(pushes, func(push fakehub.Push) bool { return push.New == result.Commit })
	if pushed < 0 || !slices.ContainsFunc(result.Gates, func(g record.Gate) bool { return c.expected.MatchString(g.Cmd) }) {
		b.Fatalf("the story was not pushed with the expected tests:\n%s", r.status())
	}
	// The session only applies a patch, so its start stands for its end. The quicker of the two runs of the gates is the
	// baseline, so that a slow run does not flatter the ratio.
	took := pushes[pushed].At.Sub(r.wantSessions("implement", replayStory, 1)[0].Began)
	compare(b, "push", took, min(gateTime(result.Gates), gateTime(state.Finish.Gates)))
	b.ReportMetric(ready.Sub(pushes[pushed].At).Seconds()*1000, "finish-ms")
}

func gateTime(gates []record.Gate) (total time.Duration) {
	for _, g := range gates {
		total += time.Duration(g.Seconds * float64(time.Second))
	}
	return total
}
