package proc

import (
	"io"
	"os"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"

	"ralph/internal/text/redact"
)

// pipeCapacity is the most that Linux lets an unprivileged process leave in a pipe.
const pipeCapacity = 1 << 20

// streams connects a command's standard input, output and error. All three are pipes, so that the command never
// holds a file or terminal of Ralph's.
type streams struct {
	// child holds the command's ends.
	child   [3]*os.File
	input   *os.File
	outputs []*os.File
	drains  sync.WaitGroup
	// stderr may be nil.
	stderr   io.Writer
	redactor *redact.Redactor
}

func openStreams(c Command, redactor *redact.Redactor) (s *streams, err error) {
	s = &streams{stderr: c.Stderr, redactor: redactor}
	s.child[0], err = s.feed(c.Stdin)
	if err == nil {
		s.child[1], err = s.collect(c.Stdout, redactor)
	}
	s.child[2] = s.child[1]
	if err == nil && !sameWriter(c.Stdout, c.Stderr) {
		s.child[2], err = s.collect(c.Stderr, redactor)
	}
	if err != nil {
		closeAll(s.child[:]...)
		s.finish()
		return nil, err
	}
	return s, nil
}

func sameWriter(a, b io.Writer) bool {
	return (a == nil || reflect.ValueOf(a).Comparable()) && a == b
}

func (s *streams) feed(from io.Reader) (*os.File, error) {
	if from == nil {
		return os.Open(os.DevNull)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.input = w
	// Nothing waits for this copy, because a reader may block for good.
	go func() {
		_, _ = io.Copy(w, from) // a command may exit without reading
		closeAll(w)
	}()
	return r, nil
}

func (s *streams) collect(to io.Writer, redactor *redact.Redactor) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.outputs = append(s.outputs, r)
	s.drains.Go(func() {
		if to == nil {
			drain(io.Discard, r)
			return
		}
		redacted := redactor.Writer(&tolerantWriter{to: to})
		drain(redacted, r)
		_ = redacted.Close()
	})
	return w, nil
}

// finish delivers the output that is left, without waiting for any process that might still hold a pipe.
func (s *streams) finish() {
	closeAll(s.input)
	for _, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(time.Now())
	}
	s.drains.Wait()
	closeAll(s.outputs...)
}

// explain adds lines of Ralph's own to standard error, after finish.
func (s *streams) explain(lines ...string) {
	if s.stderr != nil && len(lines) > 0 {
		_, _ = io.WriteString(s.stderr, s.redactor.String("\n"+strings.Join(lines, "\n")+"\n"))
	}
}

// drain copies a pipe until it ends or its deadline passes, and then what is still in it.
func drain(to io.Writer, pipe *os.File) {
	if _, err := io.Copy(to, pipe); err == nil {
		return
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 32<<10)
		for left := pipeCapacity; left > 0; {
			n, _ := syscall.Read(int(fd), buffer) // does not block
			if n <= 0 {
				return
			}
			_, _ = to.Write(buffer[:n])
			left -= n
		}
	})
}

// tolerantWriter discards everything after an error, so that the command never blocks on a full pipe.
type tolerantWriter struct{ to io.Writer }

func (w *tolerantWriter) Write(p []byte) (int, error) {
	if _, err := w.to.Write(p); err != nil {
		w.to = io.Discard
	}
	return len(p), nil
}
