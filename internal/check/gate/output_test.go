package gate

import (
	"testing"

	"ralph/internal/record"
)

func TestFingerprint(t *testing.T) {
	of := func(output string) string {
		return Fingerprint([]record.Gate{{Name: "test", Blocking: true, ExitCode: 1, Output: output}, {Name: "advice", Output: output + "!"}})
	}
	for a, b := range map[string]string{
		"--- FAIL: TestA (0.01s)\nok b 1m2.5s":      "--- FAIL: TestA (3.20s)\nok b (cached)",
		"open /tmp/TestA123/001/x: no such file":    "open /var/folders/zz/T/TestA9/001/x: no such file",
		"dial 127.0.0.1:4001 at 0xc000012345":       "dial 127.0.0.1:39999 at 0xc0009abcde",
		"2026-03-02T09:30:00Z goroutine 7\nsecond":  "second\n2026-03-03T10:00:01.5Z goroutine 19",
		"==== 1 failed in 9.9s ====\nduration_ms 1": "=== 1 failed in 10.1s ===\nduration_ms 22.5",
	} {
		if of(a) != of(b) {
			t.Errorf("%q and %q should be the same failure", a, b)
		}
	}
	for a, b := range map[string]string{"got 3, want 4": "got 2, want 4", "FAIL: TestA": "FAIL: TestB", "a.go:10: x": "a.go:11: x"} {
		if of(a) == of(b) {
			t.Errorf("%q and %q should differ", a, b)
		}
	}
	if got := Fingerprint([]record.Gate{{Blocking: true, Passed: true}}); got != "" {
		t.Errorf("green gates have the fingerprint %s", got)
	}
}

func diagnose(g record.Gate) string {
	switch {
	case g.Passed:
		return "green"
	case BuildFailure(g):
		return "build"
	}
	return "assertion"
}

func TestOutputIsDiagnosed(t *testing.T) {
	for output, want := range map[string]string{
		"error[E0425]: cannot find function `total`":                "build",
		"error: test failed, to rerun pass `--lib`":                 "assertion",
		"____ ERROR collecting tests/test_a.py ____":                "build",
		"E   assert 1 == 2\n=== 1 failed in 0.1s ===":               "assertion",
		"=== no tests ran in 0.01s ===":                             "assertion",
		"src/a.ts(1,7): error TS2322: Type 'string'":                "build",
		"  ● Test suite failed to run":                              "build",
		"No test files found, exiting with code 1":                  "assertion",
		"web: No tests found\napi: FAIL a.test.js\nTests: 1 failed": "assertion",
		"[ERROR] COMPILATION ERROR :":                               "build",
		"--- FAIL: TestA\n    a_test.go:9: got a.go:1:2: x":         "assertion",
	} {
		if got := diagnose(record.Gate{Output: output}); got != want {
			t.Errorf("%q: %s, want %s", output, got, want)
		}
	}
}
