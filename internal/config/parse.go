package config

import (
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

// Load reads ralph.json from the root of fsys. Without one it returns Default.
func Load(fsys fs.FS) (cfg Config, warnings []string, err error) {
	info, err := fs.Lstat(fsys, FileName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Default(), nil, nil
	case err != nil:
		return Config{}, nil, fmt.Errorf("reading %s: %w", FileName, err)
	case !info.Mode().IsRegular():
		// The guards protect ralph.json itself, not a file that it links to.
		return Config{}, nil, refuse("%s is a symbolic link, a directory or a device; make it a regular file", FileName)
	}
	file, err := fsys.Open(FileName)
	if err != nil {
		return Config{}, nil, fmt.Errorf("reading %s: %w", FileName, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return Config{}, nil, fmt.Errorf("reading %s: %w", FileName, err)
	}
	return Parse(data)
}

// Parse reads the text of a ralph.json. Its error is an *Error, and the warnings are valid with it.
func Parse(data []byte) (cfg Config, warnings []string, err error) {
	if len(data) > MaxSize {
		return Config{}, nil, refuse("%s is larger than %d KiB; move long commands into scripts", FileName, MaxSize>>10)
	}
	root, err := parseJSON(data)
	if err != nil {
		return Config{}, nil, refuse("%s: %v", FileName, err)
	}
	d := newDraft()
	d.rule().read(root)
	if problems := root.file.problems.all(); len(problems) > 0 {
		return Config{}, root.file.warnings.all(), &Error{Problems: problems}
	}
	return d.finish(), root.file.warnings.all(), nil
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
