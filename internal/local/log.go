package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

const (
	agentLog = "agents.log"
	// A log that has grown past maxLogSize makes way for a new one, and is kept as NAME.1.
	maxLogSize = 20 << 20
)

// runLog writes a local run's decisions, and apart from them what its agents do, as lines of JSON under .git.
type runLog struct {
	decisions, activity *logrus.Logger
	files               [2]*logFile
}

func openRunLog(repo *Repo, name string) (*runLog, error) {
	if err := os.MkdirAll(repo.State("logs"), 0o700); err != nil {
		return nil, fmt.Errorf("opening the log: %w", err)
	}
	l := &runLog{files: [2]*logFile{{name: repo.State("logs", path.Base(name))}, {name: repo.State("logs", agentLog)}}}
	logger := func(file *logFile) *logrus.Logger {
		return &logrus.Logger{Out: file, Level: logrus.DebugLevel, Formatter: &logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano}}
	}
	l.decisions, l.activity = logger(l.files[0]), logger(l.files[1])
	return l, nil
}

func (l *runLog) event(e event.Event) {
	if e.Kind == event.Activity {
		event.Log(l.activity, e)
	} else {
		event.Log(l.decisions, e)
	}
}

func (l *runLog) note(text string) { l.decisions.WithField("event", "note").Info(text) }

func (l *runLog) ended(rec *record.Record, err error) {
	entry := l.decisions.WithFields(logrus.Fields{"event": "run_ended", "phase": rec.Phase(), "usd": rec.State.Spend.USD})
	switch halt := rec.State.Halt; {
	case errors.Is(err, context.Canceled):
		entry.Info("interrupted")
	case err != nil:
		entry.Error("stopped by a fault")
	case halt != nil:
		entry.WithField("reason", halt.Reason).Warn(halt.Message)
	default:
		entry.Info("finished")
	}
}

func (l *runLog) close() {
	for _, f := range l.files {
		if f.file != nil {
			_ = f.file.Close() // each line was written as it came
		}
	}
}

// logFile appends to a file of bounded size. Its logger serialises the writes.
type logFile struct {
	name string
	file *os.File
}

func (f *logFile) Write(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = os.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return 0, err
		}
	}
	n, err = f.file.Write(p)
	if info, statErr := f.file.Stat(); statErr == nil && info.Size() > maxLogSize {
		err = errors.Join(err, f.file.Close(), os.Rename(f.name, f.name+".1"))
		f.file = nil
	}
	return n, err
}
