package results

import "encoding/json"

// event is one line of the file that each hooked Node.js or Python process writes. Its paths are absolute.
type event struct {
	Kind     eventKind `json:"kind"`
	File     string    `json:"file"`
	Name     string    `json:"name"`
	Message  string    `json:"message"`
	Language language  `json:"language"`
	sample
}

type eventKind string

const (
	eventPassed  eventKind = "passed"
	eventFailed  eventKind = "failed"
	eventSkipped eventKind = "skipped"
	// A test file that begins and does not end is unbuilt.
	eventBegin   eventKind = "begin"
	eventEnd     eventKind = "end"
	eventUnbuilt eventKind = "unbuilt"
	// A process that says "tracing" and not "traced" ran code in its language that nobody saw. So did one that says "untraced".
	eventTracing  eventKind = "tracing"
	eventLines    eventKind = "lines"
	eventTraced   eventKind = "traced"
	eventUntraced eventKind = "untraced"
)

var eventStatuses = map[eventKind]Status{eventPassed: Passed, eventFailed: Failed, eventSkipped: Skipped}

func (r *Recorder) readEvents(c *collector) {
	for _, name := range r.outputs(".events") {
		p := process{collector: c, add: c.batch(), begun: map[string]bool{}}
		for line := range lines(r.scratch, name) {
			var e event
			if json.Unmarshal([]byte(line), &e) == nil {
				p.read(e)
			}
		}
		p.end()
	}
}

// process follows the events of one process.
type process struct {
	collector *collector
	add       func(Test)
	begun     map[string]bool
	tracing   language
}

func (p *process) read(e event) {
	c := p.collector
	file := c.checkout.relative(e.File)
	switch e.Kind {
	case eventPassed, eventFailed, eventSkipped:
		p.add(Test{Name: e.Name, File: file, Status: eventStatuses[e.Kind], Message: e.Message})
	case eventBegin:
		if len(p.begun) < maxFiles {
			p.begun[file] = true
		}
	case eventEnd:
		delete(p.begun, file)
	case eventUnbuilt:
		c.addUnbuilt(file)
	case eventTracing:
		p.tracing = e.Language
	case eventTraced:
		p.tracing = ""
	case eventUntraced:
		c.lines.doubt(e.Language)
	case eventLines:
		for i, test := range e.TestFiles {
			if e.TestFiles[i] = c.checkout.relative(test); e.TestFiles[i] == "" {
				e.TestFiles = nil
				break
			}
		}
		c.lines.add(file, e.sample)
	}
}

func (p *process) end() {
	for file := range p.begun {
		p.collector.addUnbuilt(file)
	}
	if p.tracing != "" {
		p.collector.lines.doubt(p.tracing)
	}
}
