package run

import (
	"testing"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
)

func TestEnding(t *testing.T) {
	labelled := app.Issue{Open: true, Labels: []string{"Ralph"}}
	running, finished := record.State{Request: &record.Request{}}, record.State{Request: &record.Request{}, Finish: &record.Finish{}}
	parked := record.State{Request: &record.Request{}, Halt: &record.Halt{Until: time.Now()}}
	for name, c := range map[string]struct {
		state  record.State
		github hubstate.State
		want   record.HaltReason
	}{
		"all is well":          {running, hubstate.State{Issue: labelled, Pull: &app.Pull{Open: true}}, ""},
		"unlabelled":           {running, hubstate.State{Issue: app.Issue{Open: true}}, record.HaltUnlabelled},
		"closed while parked":  {parked, hubstate.State{}, record.HaltClosed},
		"merged":               {running, hubstate.State{Issue: labelled, Pull: &app.Pull{Merged: true}}, record.HaltMerged},
		"merged once finished": {finished, hubstate.State{Pull: &app.Pull{Merged: true}}, ""},
	} {
		var got record.HaltReason
		if h := ending(&record.Record{State: c.state}, c.github); h != nil {
			got = h.Reason
		}
		if got != c.want {
			t.Errorf("%s: the run ends as %q, want %q", name, got, c.want)
		}
	}
}

func TestOneLabellingIsNeverNewTwice(t *testing.T) {
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		known int64
		seen  app.Labelling
		want  bool
	}{
		"the same":                     {1, app.Labelling{ID: 1, At: at}, false},
		"again within the second":      {1, app.Labelling{ID: 2, At: at}, true},
		"listed after it was reported": {0, app.Labelling{ID: 1, At: at.Add(time.Second)}, false},
		"later":                        {0, app.Labelling{ID: 2, At: at.Add(time.Minute)}, true},
	} {
		if got := isNew(&c.seen, &record.Request{LabelEvent: c.known, LabelledAt: at}); got != c.want {
			t.Errorf("%s: isNew is %t", name, got)
		}
	}
}
