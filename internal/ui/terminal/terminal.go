// Package terminal shows a local run in a terminal: live, or as plain lines.
package terminal

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"ralph/internal/record/event"
	"ralph/internal/text/escape"
)

// View shows a run as it goes. It is safe for concurrent use.
type View interface {
	Event(e event.Event)
	// Note shows a line of plain text that stays on the screen.
	Note(text string)
	// Close gives the terminal back.
	Close()
}

// New returns the live view when out is a terminal, and plain lines when it is not or NO_COLOR is set.
// With verbose, every event and all that agents do stay on the screen.
func New(out io.Writer, verbose bool) View {
	file, ok := out.(*os.File)
	if ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		return startLive(file, verbose)
	}
	return &plain{out: out, verbose: verbose}
}

type plain struct {
	mu      sync.Mutex
	out     io.Writer
	verbose bool
}

func (p *plain) Event(e event.Event) {
	if e.Kind != event.Activity || p.verbose {
		p.Note(e.String())
	}
}

func (p *plain) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text = escape.OneLine(text); text != "" {
		fmt.Fprintln(p.out, text)
	}
}

func (p *plain) Close() {}
