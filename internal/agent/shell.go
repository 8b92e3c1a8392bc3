package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/proc"
)

// shellAgent runs any command that follows the agent protocol.
type shellAgent struct {
	host   Host
	script script
	model  string
}

func newShellAgent(h Host, command, model string) shellAgent {
	return shellAgent{host: h, script: parseScript(command), model: model}
}

// IsShellCommand reports whether an agent is a command that Ralph knows nothing about.
func IsShellCommand(a Agent) bool {
	_, is := a.(shellAgent)
	return is
}

// Name leaves out the command's arguments, which may be long or private.
func (a shellAgent) Name() string {
	if program := a.script.program(); program != "" {
		return oneLine(filepath.Base(program), 40)
	}
	return "agent_command"
}

// Provider is different for each command, so that one repository's script cannot speak for another's.
func (a shellAgent) Provider() string {
	sum := sha256.Sum256([]byte(a.script.text))
	return fmt.Sprintf("%s-%x", a.Name(), sum[:4])
}

func (a shellAgent) Check(ctx context.Context, site proc.Site) error {
	if a.script.file == nil {
		// The shell itself has the last word on its syntax.
		said := proc.NewCapture(maxErrorText, 0)
		res, err := site.Run(ctx, proc.Command{Argv: []string{"sh", "-n", "-c", a.script.text}, Stderr: said, Timeout: statusTimeout})
		if err == nil && res.ExitCode != 0 {
			return fmt.Errorf("agent_command is not a valid shell command (%s): correct it", oneLine(said.String(), maxErrorText))
		}
		return err
	}
	program := a.script.neededProgram()
	if program == "" {
		return nil
	}
	res, err := site.Run(ctx, proc.Command{Argv: proc.Shell("command -v " + proc.Quote(program)), Timeout: statusTimeout})
	if err == nil && res.ExitCode != 0 {
		return &StartError{fmt.Sprintf("agent_command runs %q, which is not installed or not on the PATH: install it, or name one of %s",
			program, strings.Join(Names(), ", "))}
	}
	return err
}

func (a shellAgent) Run(ctx context.Context, s Session) (Result, error) {
	s.Model = cmp.Or(s.Model, a.model)
	if err := checkModel(s.Model); err != nil {
		return Result{}, err
	}
	l, err := a.host.newLaunch(a.Name(), s)
	if err != nil {
		return Result{}, err
	}
	defer l.close()
	l.set("RALPH_MODEL", s.Model)
	l.connect(providers...)
	if a.host.signsFor(s.Site) {
		if _, err := l.connectCloud(ctx, a.Name()); err != nil {
			return Result{}, err
		}
	}
	if a.host.Worker {
		// The command may be, or may start, one of these.
		configureClaude(l)
		configureCodex(l)
		configureGemini(l)
	} else {
		l.inherit(otherKeys...)
		if s.Role == Review {
			l.inherit(codeRabbitKey)
		}
	}
	if servers := l.mcpServers(); len(servers) > 0 {
		l.set("RALPH_MCP_CONFIG", l.write("mcp.json", mcpJSON(servers)))
	}
	who := identity{name: a.Name(), provider: a.Provider(), loginRemedy: "check the model key"}
	p := process{identity: who, argv: proc.Shell(a.script.text), stdin: l.Prompt, reader: a.reader()}
	if words := a.script.soleCommand(); len(words) > 0 {
		_, p.knownCLI = adapterNamed(filepath.Base(words[0]))
	}
	if strings.Contains(a.script.text, promptFile) {
		path := l.write("prompt.md", l.Prompt)
		l.set(promptFileVar, path)
		p.argv, p.stdin = proc.Shell(a.script.withPromptFile(path)), ""
	}
	return l.run(ctx, p)
}

// reader returns a known CLI's reader when the command is just that CLI, asked for its event stream.
func (a shellAgent) reader() reader {
	words := a.script.soleCommand()
	if len(words) == 0 {
		return nil
	}
	known, ok := adapterNamed(filepath.Base(words[0]))
	if ok && slices.ContainsFunc(words, func(w string) bool { return w == known.streamFlag || strings.HasSuffix(w, "="+known.streamFlag) }) {
		return known.newReader()
	}
	return nil
}
