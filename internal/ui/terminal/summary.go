package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"ralph/internal/prd"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

// Summary is a run as a table of its stories, what waits for a person, and its totals.
type Summary struct {
	Record *record.Record
	// RecordRef is where the record's patches are.
	RecordRef string
	// Command is the one that goes on with the run, if that is not plain `ralph run`.
	Command string
	// Verbose adds each story's criteria, effort and commit.
	Verbose bool
}

// Print writes the summary as plain text.
func (s Summary) Print(out io.Writer) {
	rec := s.Record
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, story := range rec.PRD.Stories {
		fmt.Fprintf(table, "%s\t%s\t%s\n", escape.OneLine(story.ID), escape.OneLine(report.Standing(rec, story)), escape.OneLine(story.Title))
		if s.Verbose {
			for _, line := range details(rec.Story(story.ID), story) {
				fmt.Fprintf(table, "\t\t  %s\n", escape.OneLine(line))
			}
		}
	}
	_ = table.Flush() // there is nowhere else to say it
	for _, story := range rec.PRD.Stories {
		paragraph(out, s.needs(story))
	}
	paragraph(out, s.savedWork())
	for _, warning := range rec.State.Warnings {
		paragraph(out, []string{"warning: " + warning})
	}
	paragraph(out, s.unchecked())
	if halt := rec.State.Halt; halt != nil {
		paragraph(out, []string{halt.Message, indent(halt.Output), remedy(halt, s.command())})
	}
	paragraph(out, []string{s.totals()})
}

// savedWork names the stories that the next run will not start from scratch.
func (s Summary) savedWork() []string {
	ids := slices.DeleteFunc(s.Record.Unfinished(), func(id string) bool {
		saved := s.Record.Story(id).SavedWork()
		return saved == nil || saved.Patch == ""
	})
	if len(ids) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The files of %s are saved, and the next run starts from them. `%s --fresh` discards them.", strings.Join(ids, ", "), s.command())}
}

// unchecked says what no gate has checked.
func (s Summary) unchecked() (lines []string) {
	if report.Ungated(s.Record) {
		lines = append(lines, "No gates ran: nothing here has been built or tested. `ralph gates` shows what Ralph finds.")
	}
	for _, g := range s.Record.LeftToCI() {
		lines = append(lines, fmt.Sprintf("The gate %s is left to CI, because %s.", g.Name, g.Reason))
	}
	return lines
}

func (s Summary) totals() string {
	passed, total := report.Progress(s.Record)
	text := fmt.Sprintf("%d of %d passed, %d left", passed, total, total-passed)
	if state := s.Record.State; state.Spend.Sessions > 0 {
		text += " · " + report.Cost(state.Spend) + " · " + report.Duration(state.Seconds)
	}
	return text
}

func details(state *record.Story, story prd.Story) (lines []string) {
	for _, criterion := range story.Criteria {
		lines = append(lines, "- "+criterion)
	}
	if len(story.DependsOn) > 0 {
		lines = append(lines, "depends on "+strings.Join(story.DependsOn, ", "))
	}
	if state.Attempts > 0 {
		lines = append(lines, fmt.Sprintf("attempts: %d, %s, %s", state.Attempts, report.Cost(state.Spend), report.Duration(state.Seconds)))
	}
	if state.Result != nil && state.Result.Commit != "" {
		lines = append(lines, fmt.Sprintf("commit %.7s", state.Result.Commit))
	}
	return lines
}

// needs returns what a story asks of a person.
func (s Summary) needs(story prd.Story) []string {
	state := s.Record.Story(story.ID)
	switch {
	case state.Unconfirmed != "" && state.Parent == "":
		return []string{story.ID + " is unconfirmed. " + state.Unconfirmed, "If the work is right: ralph accept " + word(story.ID)}
	case story.Status != prd.Blocked:
		return nil
	case state.Block == nil:
		return []string{story.ID + " is marked as blocked, and stays so until you change its status. " + story.BlockedReason}
	}
	block := state.Block
	lines := []string{story.ID + " is blocked. " + block.Reason, indent(block.Question), indent(block.Output)}
	if len(block.Allow) > 0 {
		command := report.AllowLead(state) + " " + s.command()
		for _, path := range block.Allow {
			command += " --allow " + word(path)
		}
		lines = append(lines, command)
	}
	if block.Patch != "" {
		lines = append(lines, "Its uncommitted work: git show "+word(s.RecordRef+":"+block.Patch))
	}
	return lines
}

func (s Summary) command() string { return cmp.Or(s.Command, "ralph run") }

func remedy(halt *record.Halt, run string) string {
	switch {
	case !halt.Until.IsZero():
		return "Run `" + run + "` again after " + halt.Until.Local().Format("2006-01-02 15:04 MST") + "; with --watch it waits by itself."
	case halt.Reason == record.HaltUnconfirmed:
		return ""
	case halt.Reason == record.HaltRedGates:
		return "Make them green, or use `" + run + " --allow-red` to go on regardless."
	case halt.Reason == record.HaltBudget, halt.Reason == record.HaltIterations:
		return "`" + run + "` goes on with a fresh budget."
	case halt.Reason == record.HaltBlocked:
		return "`" + run + " --hint TEXT` gives the stories that Ralph blocked fresh attempts, and your advice or answer."
	default:
		return "When you are ready, `" + run + "` goes on from here."
	}
}

// word returns text as one word of a command that a person will paste.
func word(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:%"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return proc.Quote(text)
}

func indent(text string) string {
	if text = strings.TrimSpace(escape.Terminal(text)); text == "" {
		return ""
	}
	return "    " + strings.ReplaceAll(text, "\n", "\n    ")
}

// paragraph prints the lines that are not empty, after a blank one.
func paragraph(out io.Writer, lines []string) {
	gap := "\n"
	for _, line := range lines {
		if line != "" {
			fmt.Fprintln(out, gap+strings.TrimRight(escape.Terminal(line), " "))
			gap = ""
		}
	}
}
