package run

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"ralph/internal/record"
	"ralph/internal/text/redact"
)

func TestOutagesEndInABlockAfterAboutADay(t *testing.T) {
	rec := &record.Record{}
	var waited time.Duration
	for rec.Phase() != record.Blocked && waited < 48*time.Hour {
		rec.State.Halt = &record.Halt{Reason: record.HaltUsageLimit, Until: time.Now().Add(2 * time.Minute)}
		if countOutage(rec); rec.Phase() == record.Parked {
			waited += time.Until(rec.State.Halt.Until)
		}
	}
	if waited < 20*time.Hour || waited > 28*time.Hour || !strings.Contains(rec.State.Halt.Message, "no longer resumes") {
		t.Errorf("after %s of outages the halt is %+v, want a block after about a day", waited, rec.State.Halt)
	}
}

func TestOutagesKeepALaterResetAndIgnoreTheDailyCap(t *testing.T) {
	reset := time.Now().Add(5 * time.Hour)
	for reason, outages := range map[record.HaltReason]int{record.HaltUsageLimit: 11, record.HaltDailyBudget: 10} {
		rec := &record.Record{State: record.State{Halt: &record.Halt{Reason: reason, Until: reset}, Health: record.Health{Outages: 10}}}
		if countOutage(rec); !rec.State.Halt.Until.Equal(reset) || rec.State.Health.Outages != outages {
			t.Errorf("%s left %+v and %d outages, want the same reset and %d", reason, rec.State.Halt, rec.State.Health.Outages, outages)
		}
	}
}

func TestAFullDiskBlocksAtOnceWithTheRemedy(t *testing.T) {
	log, _ := test.NewNullLogger()
	d := &driver{cfg: &Config{Redactor: redact.New()}, run: &issueRun{log: log}}
	rec := &record.Record{State: record.State{Request: &record.Request{}}}
	err := d.conclude(rec, explainDisk(fmt.Errorf("making a checkout: %w", syscall.ENOSPC)))
	if err != nil || rec.Phase() != record.Blocked || !strings.Contains(rec.State.Halt.Output, "disk is full; free some space") {
		t.Errorf("a full disk gave %v and the halt %+v, want a block with the remedy", err, rec.State.Halt)
	}
}
