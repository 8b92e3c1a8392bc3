package run

import (
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
)

// ending returns the halt that a run in progress must take, or nil.
func ending(rec *record.Record, gh hubstate.State) *record.Halt {
	if phase := rec.Phase(); phase != record.Running && phase != record.Parked && !rec.Answering() {
		return nil
	}
	h := gh.Halt()
	// A plan builds nothing, so `/ralph plan` needs no label.
	if h != nil && h.Reason == record.HaltUnlabelled && rec.State.Request.Planning != nil && rec.State.Request.LabelledAt.IsZero() {
		return nil
	}
	return h
}

// due reports whether a run needs a worker, and from when; the zero time means now.
func due(rec *record.Record, now time.Time) (at time.Time, ok bool) {
	switch phase := rec.Phase(); {
	case phase == record.Parked && rec.State.Halt.Until.After(now):
		return rec.State.Halt.Until, true
	case phase == record.Parked || phase == record.Running:
		return time.Time{}, true
	case rec.Answering() && !checking(rec):
		if h := rec.ThreadsHalt(); h != nil && h.Until.After(now) {
			return h.Until, true
		}
		return time.Time{}, true
	default:
		return time.Time{}, checking(rec)
	}
}

// checking reports whether `/ralph check` has yet to be answered. It is the one job that a halted run can have.
func checking(rec *record.Record) bool {
	planning := rec.State.Request.Planning
	return planning != nil && planning.Check
}

// isNew reports whether a labelling came after the one that the run was last started by.
func isNew(l *app.Labelling, request *record.Request) bool {
	if request.LabelEvent != 0 && l.ID != 0 {
		return l.ID != request.LabelEvent && !l.At.Before(request.LabelledAt)
	}
	// GitHub lists an event a moment after it sends the webhook, so one labelling can have two times.
	return l.At.After(request.LabelledAt.Add(5 * time.Second))
}
