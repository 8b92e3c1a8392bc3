package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
)

const (
	// MaxSize is the largest ralph.json that is read, in bytes.
	MaxSize = 256 << 10
	// DefaultGateTimeout is how long a gate may run unless it says otherwise.
	DefaultGateTimeout = 600 * time.Second
)

// Error is why a ralph.json was refused. Each problem names the place and the fix.
type Error struct{ Problems []string }

func (e *Error) Error() string { return strings.Join(e.Problems, "\n") }

func refuse(format string, args ...any) error {
	return &Error{Problems: []string{fmt.Sprintf(format, args...)}}
}

// Default returns the configuration of a repository that has no ralph.json.
func Default() Config {
	implementer := Agent{Command: "auto", Mode: "cli"}
	return Config{
		Agent:      implementer,
		Review:     Review{Enabled: true, Reviewers: []Agent{implementer}, MaxRounds: 3},
		Acceptance: Acceptance{Agent: implementer},
		Limits: Limits{
			MaxAttempts:    3,
			SessionTimeout: time.Hour,
			IdleTimeout:    15 * time.Minute,
			ProbeTimeout:   5 * time.Minute,
		},
		Proof:    ProofReport,
		Parallel: 1,
		Git:      Git{BranchPrefix: "ralph/", AutoCreateBranch: true},
		Memory: Memory{
			ProgressFile:        "progress.txt",
			PatternsFile:        "AGENTS.md",
			LogFile:             "orchestrator.log",
			TokenBudget:         8000,
			MaxProgressLines:    100,
			IncludeFullAgentsMD: true,
			LibrarianAfter:      3,
		},
	}
}

// Load is Defaults.Load with no defaults.
func Load(fsys fs.FS) (cfg Config, warnings []string, err error) { return Defaults{}.Load(fsys) }

// Parse is Defaults.Parse with no defaults.
func Parse(data []byte) (cfg Config, warnings []string, err error) { return Defaults{}.Parse(data) }

// Load reads ralph.json, which may be missing, from the root of fsys. If that asks for it, it reads .mcp.json too.
func (defaults Defaults) Load(fsys fs.FS) (cfg Config, warnings []string, err error) {
	data, err := readFile(fsys, FileName)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte("{}"), nil
	}
	if err != nil {
		return Config{}, nil, err
	}
	if cfg, warnings, err = defaults.Parse(data); err == nil {
		err = cfg.LoadMCP(fsys)
	}
	return cfg, warnings, err
}

func readFile(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Lstat(fsys, name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if !info.Mode().IsRegular() {
		// The guards protect the file itself, not one that it links to.
		return nil, refuse("%s is a symbolic link, a directory or a device; make it a regular file", name)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return data, nil
}

// Parse reads the text of a ralph.json over the defaults. Its error is an *Error, and the warnings are valid with it.
func (defaults Defaults) Parse(data []byte) (cfg Config, warnings []string, err error) {
	d := newDraft()
	keys := d.rule()
	if defaults.text != nil {
		if _, err := apply(keys, DefaultsVariable, defaults.text); err != nil {
			return Config{}, nil, err
		}
	}
	inherited := d.Agent
	d.Agent.Command, d.Agent.Mode = "", ""
	if warnings, err = apply(keys, FileName, data); err != nil {
		return Config{}, warnings, err
	}
	// A default of API mode would leave the repository's own agent unused.
	if d.Agent.Command != "" {
		inherited.Mode = "cli"
	}
	d.Agent.Command, d.Agent.Mode = cmp.Or(d.Agent.Command, inherited.Command), cmp.Or(d.Agent.Mode, inherited.Mode)
	return d.finish(), warnings, nil
}

// apply reads one file's keys over what the rule has read before.
func apply(keys rule, name string, data []byte) (warnings []string, err error) {
	root, err := parseJSON(name, data)
	if err != nil {
		return nil, err
	}
	keys.read(root)
	if problems := root.file.problems.all(name); len(problems) > 0 {
		err = &Error{Problems: problems}
	}
	return root.file.warnings.all(name), err
}

// draft is a Config that is being read, with the settings that depend on others kept apart.
type draft struct {
	Config
	reviewers   []Agent
	reviewModel string
	librarian   bool
	tested      bool
}

func newDraft() *draft {
	d := &draft{Config: Default(), librarian: true}
	d.Acceptance.Agent = Agent{}
	return d
}

func (d *draft) finish() Config {
	cfg := d.Config
	if strings.EqualFold(cfg.Agent.Command, "auto") {
		cfg.Agent.Command = "auto"
	}
	reviewers := d.reviewers
	if len(reviewers) == 0 {
		reviewers = []Agent{{}}
	}
	cfg.Review.Reviewers = nil
	for _, reviewer := range reviewers {
		if reviewer.Model == "" {
			reviewer.Model = d.reviewModel
		}
		cfg.Review.Reviewers = append(cfg.Review.Reviewers, inherit(reviewer, cfg.Agent))
	}
	cfg.Acceptance = tester(cfg)
	if !d.librarian {
		cfg.Memory.LibrarianAfter = 0
	}
	return cfg
}

// tester fills the independent tester in from the first reviewer that can edit files. With none, it has to be asked for.
func tester(cfg Config) Acceptance {
	a, like := cfg.Acceptance, cfg.Agent
	if i := slices.IndexFunc(cfg.Review.Reviewers, func(r Agent) bool { return !strings.EqualFold(strings.TrimSpace(r.Command), CodeRabbit) }); i >= 0 {
		like = cfg.Review.Reviewers[i]
	} else if a.Enabled == nil && a.Agent.Command == "" {
		a.Enabled = new(false)
	}
	a.Agent = inherit(a.Agent, like)
	return a
}

// inherit fills a reviewer in from the implementer. Another agent gets neither its mode, which would
// replace that agent with the built-in one, nor its model, which that agent may not have.
func inherit(reviewer, implementer Agent) Agent {
	if reviewer.Command != "" && !strings.EqualFold(reviewer.Command, implementer.Command) {
		reviewer.Mode = "cli"
		return reviewer
	}
	if reviewer.Model != "" {
		implementer.Model = reviewer.Model
	}
	if reviewer.Command != "" && implementer.Command != "auto" {
		implementer.Command = reviewer.Command
	}
	return implementer
}
