package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"ralph/internal/text/cut"
	"ralph/internal/text/redact"
)

const (
	// maxEvent is the longest event that is read; a longer one is skipped.
	maxEvent = 8 << 20
	// maxMessage is how much of the end of a final message is kept.
	maxMessage   = 1 << 20
	maxActivity  = 200
	maxErrorText = 400
	// An agent may print lines far faster than anyone can read them; past this rate they are not shown.
	activityPerSecond, activityBurst = 50, 1000
)

// A transcript is what a session has told so far. It is not safe for concurrent use.
type transcript struct {
	meter *meter
	// model is the one that the session was asked to use, until the agent names one.
	model   string
	message string
	// worked is set once the model has answered, and done while the agent's last word is its result.
	worked, done bool
	// calling is set while the model's last word is a tool call, so that another request will follow.
	calling bool
	// outOfBudget is set when the agent says that it stopped at its budget, or goes on past it.
	outOfBudget bool
	// endedOverBudget is set when the agent finished, but exits with an error because its last reply went over.
	endedOverBudget bool
	// problem is the latest error, unless the model has answered since.
	problem *problem
	// problemSince is when the present series of errors began.
	problemSince time.Time

	activity func(string)
	pace     *rate.Limiter
	redactor *redact.Redactor
}

func (l *launch) newTranscript() *transcript {
	return &transcript{
		meter:    l.meter,
		model:    l.Model,
		activity: l.Activity,
		pace:     rate.NewLimiter(activityPerSecond, activityBurst),
		redactor: l.host.Redactor,
	}
}

// progress notes that the model has answered, which ends any series of errors.
func (t *transcript) progress() {
	if !t.worked {
		t.meter.heard()
	}
	t.worked, t.done, t.calling, t.problem = true, false, false, nil
}

// say takes a complete piece of the model's text. The last one is the final message.
func (t *transcript) say(text string) {
	t.progress()
	if strings.TrimSpace(text) != "" {
		t.message = cut.End(text, maxMessage)
		t.show(text)
	}
}

// toolInput holds the arguments, in every agent's spelling, that best describe a tool call.
type toolInput struct {
	Command   string `json:"command"`
	Cmd       string `json:"cmd"`
	Pattern   string `json:"pattern"`
	Path      string `json:"path"`
	FilePath  string `json:"file_path"`
	CamelPath string `json:"filePath"`
}

func (t *transcript) call(tool string, in toolInput) {
	t.progress()
	t.calling = true
	t.show(tool + " " + cmp.Or(in.Command, in.Cmd, in.Pattern, in.FilePath, in.CamelPath, in.Path))
}

// report takes error data. The agent may yet recover from it.
func (t *transcript) report(p problem) {
	if t.problem == nil {
		t.problemSince = time.Now()
	}
	p.text = oneLine(t.redactor.String(p.text), 10*maxErrorText)
	t.problem = &p
	t.show("error: " + p.text)
}

func (t *transcript) show(text string) {
	if t.activity != nil && strings.TrimSpace(text) != "" && t.pace.Allow() {
		t.activity(oneLine(t.redactor.String(text), maxActivity))
	}
}

var terminalEscape = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// oneLine returns the start of text as one line of printable characters.
func oneLine(text string, limit int) string {
	var b strings.Builder
	count, gap := 0, false
	for _, r := range terminalEscape.ReplaceAllString(text, "") {
		if r == ' ' || !unicode.IsPrint(r) {
			gap = count > 0
			continue
		}
		if count >= limit {
			return b.String() + "…"
		}
		if gap {
			b.WriteByte(' ')
			count++
		}
		b.WriteRune(r)
		count, gap = count+1, false
	}
	return b.String()
}

// decode reads one event. A field of an unexpected type is left empty, so that a newer CLI is still understood.
func decode[T any](line []byte) (event T, ok bool) {
	err := json.Unmarshal(line, &event)
	var mismatch *json.UnmarshalTypeError
	return event, err == nil || errors.As(err, &mismatch)
}

// lineWriter hands each line to a function, cut to limit bytes. The function must not keep the slice.
type lineWriter struct {
	limit int
	each  func(line []byte)
	line  []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for chunk := range bytes.Lines(p) {
		w.line = append(w.line, chunk[:min(len(chunk), w.limit-len(w.line))]...)
		if chunk[len(chunk)-1] == '\n' {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if line := bytes.TrimSpace(w.line); len(line) > 0 {
		w.each(line)
	}
	w.line = w.line[:0]
}
