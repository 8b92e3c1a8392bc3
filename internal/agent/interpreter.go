package agent

import (
	"io"
	"os"
	"path/filepath"
	"regexp"

	"ralph/internal/proc"
)

// envShebang matches a script that takes its interpreter from PATH, and gives the interpreter and its options.
var envShebang = regexp.MustCompile(`^#! ?/usr/bin/env +(?:-S +)?([\w.-]+)((?: +[\w.=-]+)*) *\r?\n`)

// keepInterpreters makes the worker's agent CLIs run on the worker's own Node or Python, although the repository's
// version is first on the session's PATH. The commands that an agent runs still get the repository's.
func (l *launch) keepInterpreters() {
	worker := proc.Site{Env: l.host.Environ}
	l.wrappers = map[string]string{}
	for _, a := range adapters {
		for _, name := range a.programs {
			program, ok := l.Site.LookPath(name)
			if own, _ := worker.LookPath(name); !ok || program != own {
				continue
			}
			interpreter, options := shebang(program)
			own, ok := worker.LookPath(interpreter)
			if theirs, _ := l.Site.LookPath(interpreter); !ok || own == theirs {
				continue
			}
			wrapper := filepath.Join("bin", name)
			l.wrappers[program] = l.write(wrapper, "#!/bin/sh\nexec "+proc.Quote(own)+options+" "+proc.Quote(program)+" \"$@\"\n")
			l.check(l.dir.makeExecutable(wrapper))
		}
	}
	// A shell command finds the wrappers by name.
	if len(l.wrappers) > 0 {
		l.set("PATH", l.dir.path("bin")+string(filepath.ListSeparator)+l.get("PATH"))
	}
}

// shebang returns empty strings for a program that is no script, or names its interpreter by path.
func shebang(program string) (interpreter, options string) {
	f, err := os.Open(program)
	if err != nil {
		return "", ""
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 256)) // what cannot be read does not match
	if m := envShebang.FindSubmatch(start); m != nil {
		return string(m[1]), string(m[2])
	}
	return "", ""
}
