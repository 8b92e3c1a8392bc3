package terminal

import (
	"fmt"
	"io"

	"ralph/internal/text/escape"
)

// PrintLabelled prints each message after a label such as "warning".
func PrintLabelled(out io.Writer, label string, messages []string) {
	for _, message := range messages {
		fmt.Fprintln(out, label+":", escape.Terminal(message))
	}
}

// Notifier returns a function that prints lines of plain text.
func Notifier(out io.Writer) func(string) {
	return func(text string) { fmt.Fprintln(out, escape.OneLine(text)) }
}
