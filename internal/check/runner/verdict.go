package runner

import (
	"context"
	"slices"

	"ralph/internal/check/project"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/record"
)

// maxFailures bounds the failed tests that a result names, and so those that can be set aside.
const maxFailures = 50

// judge gives a gate's verdict. A blocking gate that fails for more than what is excused runs once more.
func (s *sequence) judge(ctx context.Context, g config.Gate) (record.Gate, error) {
	if slices.Contains(s.excused.Gates, g.Name) {
		g.Blocking = false
	}
	result, err := s.measure(ctx, g)
	if err != nil || result.Passed || !g.Blocking {
		return result, err
	}
	if !slices.ContainsFunc(result.Failures, s.isExcused(g)) {
		return s.runAgain(ctx, g, result)
	}
	// The gate stays red whatever the change does, so only a measured run can tell more.
	again, err := s.measure(ctx, g)
	again.Flaky = again.Passed
	return again, err
}

func (s *sequence) isExcused(g config.Gate) func(record.Test) bool {
	return func(t record.Test) bool {
		return slices.Contains(s.excused.Tests, record.ExcusedTest{Gate: g.Name, Name: t.Name, File: t.File})
	}
}

// measure runs a gate once and keeps what its tests did. It passes if every test that failed is excused.
func (s *sequence) measure(ctx context.Context, g config.Gate) (record.Gate, error) {
	if !project.IsTest(g) {
		return s.run(ctx, g)
	}
	result, report, err := s.start(ctx, g, &results.Request{Coverage: s.coverage})
	if s.reports[g.Name] = report; report == nil {
		return result, err
	}
	failed := report.With(results.Failed)
	result.Tests = &record.TestCounts{Passed: len(report.With(results.Passed)), Failed: len(failed), Skipped: len(report.With(results.Skipped))}
	for _, t := range failed[:min(len(failed), maxFailures)] {
		result.Failures = append(result.Failures, record.Test{Name: t.Name, File: t.File, Message: t.Message})
	}
	if onlyTestsFail(result, report) && len(slices.DeleteFunc(slices.Clone(result.Failures), s.isExcused(g))) == 0 {
		result = setAside(result)
	}
	return result, err
}

// runAgain runs a gate that failed once more. That run is not measured, so that measuring never decides a verdict.
// A pass counts, as flaky.
func (s *sequence) runAgain(ctx context.Context, g config.Gate, first record.Gate) (record.Gate, error) {
	result, err := s.run(ctx, g)
	result.Flaky, result.Tests, result.Failures = result.Passed, first.Tests, first.Failures
	if err != nil || !result.Passed || first.Tests == nil {
		return result, err
	}
	// The first run may have stopped at its failure, so its report is of no use.
	third, err := s.measure(ctx, g)
	if result.Tests = third.Tests; !third.Passed {
		result.Tests = nil
		delete(s.reports, g.Name)
	}
	return result, err
}

// onlyTestsFail reports whether failed tests, all named in the result, are the one known cause of a gate's failure.
func onlyTestsFail(result record.Gate, report *results.Report) bool {
	return !result.Passed && !result.TimedOut && report != nil && len(report.Unbuilt) == 0 &&
		result.Tests.Failed > 0 && result.Tests.Failed == len(result.Failures)
}

// mostlyPasses reports whether a red gate is a suite that passes but for some tests.
func mostlyPasses(result record.Gate, report *results.Report) bool {
	return onlyTestsFail(result, report) && result.Tests.Failed <= result.Tests.Passed
}

func setAside(result record.Gate) record.Gate {
	result.Passed, result.Output, result.SetAside, result.Failures = true, "", result.Failures, nil
	return result
}
