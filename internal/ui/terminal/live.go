package terminal

import (
	"io"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"ralph/internal/record/event"
	"ralph/internal/text/escape"
)

const (
	frame = 100 * time.Millisecond
	// maxQueued bounds the lines that wait for a slow terminal.
	maxQueued = 2000
)

// live draws a board under the lines that stay. Events only change its state, so a slow terminal delays no run.
type live struct {
	out     io.Writer
	verbose bool
	program *tea.Program
	done    chan struct{}

	mu     sync.Mutex
	board  board
	queued []string
}

type (
	tick   struct{}
	finish struct{}
)

// model is the part of live that belongs to bubbletea's goroutine.
type model struct {
	*live
	width, height int
	closing, gone bool
}

func startLive(out io.Writer, verbose bool) *live {
	l := &live{out: out, verbose: verbose, done: make(chan struct{}), board: board{began: time.Now()}}
	// With no input the terminal stays in its usual mode, so Ctrl-C is the same signal as without the view.
	l.program = tea.NewProgram(model{live: l, width: 80, height: 24}, tea.WithOutput(out), tea.WithInput(nil), tea.WithoutSignalHandler(), tea.WithFPS(20))
	go func() {
		defer close(l.done)
		_, _ = l.program.Run() // Close prints whatever it did not
	}()
	return l
}

func (l *live) Event(e event.Event) {
	l.mu.Lock()
	l.board.apply(e)
	l.mu.Unlock()
	switch e.Kind {
	case event.StepStarted, event.Activity, event.SessionEnded, event.GateEnded:
		if !l.verbose {
			return
		}
	}
	l.Note(e.String())
}

func (l *live) Note(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text = escape.OneLine(text); text != "" {
		l.queued = append(l.queued[max(0, len(l.queued)-maxQueued):], text)
	}
}

func (l *live) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := strings.Join(l.queued, "\n")
	l.queued = nil
	return text
}

func (l *live) Close() {
	l.program.Send(finish{})
	<-l.done
	if text := l.take(); text != "" {
		_, _ = io.WriteString(l.out, text+"\n") // there is nowhere else to say it
	}
}

func nextFrame() tea.Cmd { return tea.Tick(frame, func(time.Time) tea.Msg { return tick{} }) }

func (m model) Init() tea.Cmd { return nextFrame() }

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
	case finish:
		// Quitting waits for the next tick, by which time the lines that were taken are on the screen.
		m.closing = true
	case tick:
		if m.closing {
			m.gone = true
			return m, tea.Quit
		}
		if text := m.take(); text != "" {
			return m, tea.Sequence(tea.Println(text), nextFrame())
		}
		return m, nextFrame()
	}
	return m, nil
}

func (m model) View() tea.View {
	if m.gone {
		return tea.NewView("")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return tea.NewView(m.board.render(m.width, m.height, time.Now()))
}
