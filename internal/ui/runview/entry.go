package runview

import (
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/escape"
)

// stateChanged is the kind of an entry that the board adds itself.
const stateChanged event.Kind = "state_changed"

// entry is an event as it is stored.
type entry struct {
	Order   string     `json:"order"`
	At      time.Time  `json:"at"`
	Kind    event.Kind `json:"kind"`
	Worker  string     `json:"worker"`
	Process string     `json:"process,omitempty"`
	Story   string     `json:"story,omitempty"`
	Attempt int        `json:"attempt,omitempty"`
	Step    event.Step `json:"step,omitempty"`
	Text    string     `json:"text,omitempty"`

	State  record.Phase      `json:"state,omitempty"`
	Reason record.HaltReason `json:"reason,omitempty"`

	Spend    record.Spend `json:"spend,omitzero"`
	CutShort bool         `json:"cut_short,omitempty"`
	Gate     *record.Gate `json:"gate,omitempty"`

	Output     string       `json:"output,omitempty"`
	RejectedBy []event.Step `json:"rejected_by,omitempty"`
}

// addEntries adds an event to the run's timeline and, with longer outputs, to its story's.
func (w *Writer) addEntries(to additions, e event.Event, at time.Time) {
	if end := e.Ending; end != nil {
		to.add(storyDiff(w.line(end.Story, nameBytes)), at, w.cfg.Redactor.String(escape.Terminal(end.Diff)))
		if end.Story != e.Story && len(end.RejectedBy) > 0 {
			// The event is about the original, and the attempt that ended is its BUG story's.
			w.addEntries(to, event.Event{Kind: event.AttemptFailed, Story: end.Story, Text: e.Text, Ending: end}, at)
			e.Ending = nil
		}
	}
	to.add(runTimeline, at, w.entry(e, at, outputBytes))
	if e.Story != "" {
		to.add(storyTimeline(w.line(e.Story, nameBytes)), at, w.entry(e, at, wholeBytes))
	}
}

// entry keeps up to limit bytes of each output.
func (w *Writer) entry(e event.Event, at time.Time, limit int) entry {
	stored := entry{
		Order: w.order(), At: at, Kind: e.Kind, Worker: w.cfg.Worker, Process: w.process, Story: w.line(e.Story, nameBytes), Attempt: e.Attempt,
		Step: e.Step, Spend: e.Spend, CutShort: e.CutShort,
	}
	switch e.Kind {
	case event.StepStarted, event.StoryPassed: // the text is the story's title
	case event.BugFiled:
		e.Story = ""
		stored.Text = w.line(e.String(), textBytes)
	default:
		stored.Text = w.line(e.Text, limit)
	}
	if e.Ending != nil {
		stored.Output, stored.RejectedBy = w.text(e.Ending.Output, limit), e.Ending.RejectedBy
	}
	if e.Gate != nil {
		gate := *e.Gate
		gate.Name, gate.Cmd, gate.Output = w.line(gate.Name, nameBytes), w.line(gate.Cmd, nameBytes), w.text(gate.Output, limit)
		gate.Failures, gate.SetAside = w.tests(first(gate.Failures, 10), limit/8), w.tests(gate.SetAside, 0)
		stored.Gate = &gate
	}
	return stored
}

func (w *Writer) tests(tests []record.Test, limit int) (kept []record.Test) {
	for _, t := range tests {
		kept = append(kept, w.test(t, limit))
	}
	return kept
}

func (w *Writer) stateEntry(s snapshot) entry {
	e := entry{Order: w.order(), At: s.seen, Kind: stateChanged, Worker: w.cfg.Worker, State: s.run.State, Reason: s.run.Reason}
	if s.facts.Halt != nil {
		e.Text = s.facts.Halt.Message
	}
	return e
}
