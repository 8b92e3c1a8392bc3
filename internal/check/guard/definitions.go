package guard

import (
	"fmt"

	"ralph/internal/check/project/command"
)

// guardDefinitions forbids changes to whatever defines a gate, the setup or the format command.
func (c *check) guardDefinitions() {
	var commands []command.Command
	for _, gate := range c.Gates {
		commands = append(commands, command.Command{Subject: fmt.Sprintf("the gate %q", gate.Name), Script: gate.Cmd, Dir: gate.WorkingDir, Env: gate.Env})
	}
	for _, script := range c.Setup {
		commands = append(commands, command.Command{Subject: "the setup", Script: script})
	}
	commands = append(commands, command.Command{Subject: "the format command", Script: c.Format})
	for _, altered := range command.Alterations(c.before, c.after, c.touched, commands) {
		c.revertPart(altered.Path, altered.What, altered.Reverted)
	}
}
