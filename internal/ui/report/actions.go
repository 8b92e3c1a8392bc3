package report

import (
	"fmt"
	"strings"
)

var (
	commandText     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	commandLevels   = map[string]string{"failure": "error", "warning": "warning", "notice": "notice"}
)

// WorkflowCommand returns the line with which a step of GitHub Actions makes the annotation.
func (a Annotation) WorkflowCommand() string {
	return fmt.Sprintf("::%s file=%s,line=%d,title=%s::%s",
		commandLevels[a.Level], commandProperty.Replace(a.Path), a.Line, commandProperty.Replace(a.Title), commandText.Replace(a.Message))
}
