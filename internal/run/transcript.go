package run

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/internal/record/event"
)

const maxTranscript = 16 << 20

// transcript keeps what a run's agents did in a file for the operator, up to a size. Losing it harms nothing.
type transcript struct {
	mu   sync.Mutex
	file *os.File
	size int64
}

func openTranscript(path string, log logrus.FieldLogger) *transcript {
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	t := &transcript{}
	if info, err := os.Stat(path); err == nil && info.Size() < maxTranscript {
		t.size = info.Size()
	} else {
		flags |= os.O_TRUNC
	}
	var err error
	if t.file, err = os.OpenFile(path, flags, 0o600); err != nil {
		log.WithError(err).Warn("the run's log cannot be written")
	}
	return t
}

func (t *transcript) note(e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if line := e.String(); line != "" && t.file != nil && t.size < maxTranscript {
		n, _ := fmt.Fprintf(t.file, "%s %s\n", e.Time.UTC().Format(time.RFC3339), line)
		t.size += int64(n)
	}
}

func (t *transcript) close() {
	if t.file != nil {
		_ = t.file.Close()
	}
}
