package event

import (
	"fmt"
	"strings"

	"github.com/sirupsen/logrus"
)

var stepNames = map[Step]string{
	Setup:         "installing dependencies",
	Baseline:      "running the gates before any change",
	CleanBaseline: "running the same gates on a clean checkout",
	Plan:          "planning",
	Session:       "session",
	Gates:         "running the gates",
	Proof:         "running the tests without the change",
	Review:        "review",
	Acceptance:    "independent tester",
	Final:         "running the gates on a clean checkout",
	Probe:         "looking for changed lines that no test notices",
}

// String describes the step.
func (s Step) String() string { return stepNames[s] }

// String describes the event in one line, or returns "" for one that tells a person nothing.
// The line holds agents' words, which the caller must escape.
func (e Event) String() string {
	message := e.message()
	if message == "" || e.Story == "" {
		return message
	}
	return e.Story + ": " + message
}

func (e Event) message() string {
	switch e.Kind {
	case StepStarted:
		if e.Step == Session {
			return fmt.Sprintf("attempt %d: %s", e.Attempt, e.Text)
		}
		return e.Step.String()
	case SessionEnded:
		if e.Spend.Unpriced > 0 {
			return fmt.Sprintf("%s ended after %.1f s, cost unknown", e.Step, e.Seconds)
		}
		if e.Spend.Estimated > 0 {
			return fmt.Sprintf("%s ended after %.1f s, an estimated $%.2f", e.Step, e.Seconds, e.Spend.USD)
		}
		return fmt.Sprintf("%s ended after %.1f s, $%.2f", e.Step, e.Seconds, e.Spend.USD)
	case GateEnded:
		return "gate " + e.Gate.Name + " " + e.Gate.Outcome()
	case AttemptFailed:
		return fmt.Sprintf("attempt %d failed: %s", e.Attempt, e.Text)
	case StoryPassed:
		return "passed"
	case StoryUnconfirmed:
		return "unconfirmed: " + e.Text
	case StoryBlocked:
		return "blocked: " + e.Text
	case BugFiled:
		if e.Step == Final {
			return "the clean checkout failed; added " + e.Text
		}
		if e.Step == Acceptance {
			return "an acceptance test failed; added " + e.Text
		}
		return "the review failed; added " + e.Text
	case Warning:
		return "warning: " + e.Text
	default:
		return e.Text
	}
}

// Log writes an event to a structured log. What agents do is logged at debug level.
func Log(log logrus.FieldLogger, e Event) {
	message := strings.TrimSpace(e.message())
	if message == "" {
		return
	}
	entry := log.WithFields(logrus.Fields{"event": string(e.Kind), "story": e.Story})
	if e.Attempt > 0 {
		entry = entry.WithField("attempt", e.Attempt)
	}
	switch e.Kind {
	case Activity:
		entry.Debug(message)
	case Warning, StoryBlocked:
		entry.Warn(message)
	default:
		entry.Info(message)
	}
}
