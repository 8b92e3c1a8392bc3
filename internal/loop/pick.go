package loop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
)

const maxBlockedInARow = 2

func declaresGraph(rec *record.Record) bool {
	return slices.ContainsFunc(rec.PRD.Stories, func(s prd.Story) bool { return s.DependsOn != nil })
}

// stuck returns the pause of a run that cannot get further without a person, or nil.
func stuck(rec *record.Record) error {
	blocked := strings.Join(rec.Blocked(), ", ")
	if rec.Next() != "" {
		if rec.State.Health.BlockedInARow < maxBlockedInARow {
			return nil
		}
		return paused(record.HaltBlocked, fmt.Sprintf("Two stories in a row were blocked, so the run stopped before spending more. Blocked: %s.", blocked), "")
	}
	if left := rec.Unfinished(); len(left) > 0 {
		return paused(record.HaltBlocked, fmt.Sprintf("Nothing more can be done without a person. Blocked: %s.", cmp.Or(blocked, left[0])), "")
	}
	return nil
}
