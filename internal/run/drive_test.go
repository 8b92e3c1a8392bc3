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

func TestOutagesEndInABlockAndTheDailyCapDoesNot(t *testing.T) {
	for reason, want := range map[record.HaltReason]record.Phase{record.HaltUsageLimit: record.Blocked, record.HaltDisk: record.Blocked, record.HaltDailyBudget: record.Parked} {
		rec := &record.Record{}
		for n := range maxOutages {
			if n > 0 && rec.Phase() != record.Parked {
				t.Fatalf("%s blocked the run after %d times", reason, n)
			}
			rec.State.Halt = &record.Halt{Reason: reason, Until: time.Now().Add(time.Minute)}
			countOutage(rec)
		}
		if rec.Phase() != want {
			t.Errorf("%s left the run %s, want %s", reason, rec.Phase(), want)
		}
	}
}

func TestAFullDiskAsksForAPersonAndTriesAgain(t *testing.T) {
	log, _ := test.NewNullLogger()
	d := &driver{cfg: &Config{Redactor: redact.New()}, run: &issueRun{log: log}}
	rec := &record.Record{State: record.State{Request: &record.Request{}}}
	err := d.conclude(rec, fmt.Errorf("making a checkout: %w", syscall.ENOSPC))
	if err != nil || rec.Phase() != record.Parked || !rec.State.Halt.NeedsPerson() || !strings.Contains(rec.State.Halt.Message, "disk is full") {
		t.Errorf("a full disk gave %v and the halt %+v", err, rec.State.Halt)
	}
}
