package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
)

var tick = regexp.MustCompile(`\[[xX]\]`)

// textSum identifies what an issue asks for. Ticks, spacing and hidden comments are no part of that.
func textSum(body string) string {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(tick.ReplaceAllString(prd.StripComments(body), "[ ]")), " ")))
	return fmt.Sprintf("%x", sum[:8])
}

// noteEdit has the record say whether the issue now differs from the text that the run builds.
func (in *intake) noteEdit(ctx context.Context, gh hubstate.State) error {
	rec := in.store.Record()
	request, sum := rec.State.Request, textSum(in.redactor.String(gh.Issue.Body))
	// Before there are stories, the way on is another, and the halt names it.
	edited := len(rec.PRD.Stories) > 0 && sum != textSum(request.Body)
	if !gh.Issue.Open || !edited && request.Edit == nil || edited && request.Edit != nil && request.Edit.Sum == sum {
		return nil
	}
	var edit *record.Edit
	if edited {
		body, byWriter, err := in.vouchedBody(ctx, time.Time{})
		if err != nil || textSum(body) == textSum(request.Body) {
			return hubstate.Optional(err)
		}
		edit = &record.Edit{Sum: sum, ByWriter: byWriter}
	}
	return in.store.Update(ctx, func(rec *record.Record) error {
		if rec.State.Request.Body != request.Body {
			return record.ErrUnchanged
		}
		rec.State.Request.Edit = edit
		return nil
	})
}
