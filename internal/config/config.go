// Package config reads ralph.json.
package config

import "time"

// FileName is where a repository keeps its configuration.
const FileName = "ralph.json"

// Config is ralph.json with every default applied.
type Config struct {
	Agent Agent
	// Gates is nil when none are configured, so that Ralph looks for them; empty means "run none".
	Gates []Gate
	// Setup is nil when it is not configured, so that Ralph looks for it.
	Setup []string
	// Tools win over the versions that the repository's other files name.
	Tools      []Tool
	Format     string
	Services   []Service
	Review     Review
	Acceptance Acceptance
	// VerifyAuto verifies every pull request from the repository's own branches.
	VerifyAuto bool
	// AutoApprove builds a proposal without waiting for a writer.
	AutoApprove bool
	CI          CI
	Limits      Limits
	Proof       Proof
	Guards      Guards
	Parallel    int
	Git         Git
	Memory      Memory
	// PRDPath is files.prd; empty when it is not set.
	PRDPath string
	// NetworkAllow holds more public hosts for a worker's allowlist. ParseHost accepts each.
	NetworkAllow []string
	// MCP gives sessions the servers of .mcp.json, which LoadMCP puts in MCPServers.
	MCP        bool
	MCPServers map[string]MCPServer
}

// Agent says who runs a session.
type Agent struct {
	// Command is "auto", a known agent's name, or a shell command.
	Command string
	// Mode is "cli" or "api".
	Mode  string
	Model string
}

// Gate is a command that must pass before a change is committed.
type Gate struct {
	Name       string
	Cmd        string
	Blocking   bool
	Timeout    time.Duration
	WorkingDir string
	Env        map[string]string
	// Paths are globs. A story that changes no matching file skips the gate; with none, every story runs it.
	Paths []string
	// Results and Coverage are globs, from the repository's root, of the reports that the command writes.
	Results, Coverage []string
}

// Tool is a program that the repository's commands need, such as node or golangci-lint.
type Tool struct {
	Name string
	// Version is a whole version or its start ("22"), or a range as npm writes one (">=18 <23"). Empty means any.
	Version string
}

// Service is a long-running command that tests need.
type Service struct {
	Name  string
	Cmd   string
	Ready string
}

// Review says who reviews. Reviewers is never empty, and all of them must pass a story.
type Review struct {
	Enabled   bool
	Reviewers []Agent
	MaxRounds int
	// TrustedBots are the logins, besides writers, whose comments are passed on.
	TrustedBots []string
}

// Acceptance says who tests each story independently.
type Acceptance struct {
	// Enabled is nil when that is left to the kind of agent.
	Enabled *bool
	Agent   Agent
}

// CodeRabbit is the reviewer that is no agent: it cannot edit files or judge criteria.
const CodeRabbit = "coderabbit"

// Limits bound a run's time and money.
type Limits struct {
	MaxAttempts int
	// MaxIterations is zero when it is not set; see Iterations.
	MaxIterations  int
	SessionTimeout time.Duration
	IdleTimeout    time.Duration
	// ProbeTimeout is zero when the probe is off.
	ProbeTimeout time.Duration
	// BudgetUSD is zero when it is not set; see Budget.
	BudgetUSD float64
}

// Budget returns what a run of that many stories may spend, in US dollars.
func (l Limits) Budget(stories int) float64 {
	if l.BudgetUSD > 0 {
		return l.BudgetUSD
	}
	return max(25, 8*float64(stories))
}

// Iterations returns how many implementing sessions a run of that many stories may start.
func (l Limits) Iterations(stories int) int {
	if l.MaxIterations > 0 {
		return l.MaxIterations
	}
	return max(50, 4*stories)
}

// Proof says what Ralph does about tests that do not show the change.
type Proof string

// The proof modes.
const (
	ProofReport  Proof = "report"
	ProofRequire Proof = "require"
	ProofOff     Proof = "off"
)

// Guards extends what agents may not do.
type Guards struct {
	ProtectedPaths []string
	// TestPatterns are more globs that name test files.
	TestPatterns []string
	// SkipPatterns are more regular expressions that mark a test as skipped or focused.
	SkipPatterns []string
}

// Git names branches and commits.
type Git struct {
	BranchPrefix     string
	CommitPrefix     string
	CommitTemplate   string
	AutoCreateBranch bool
	// BaseBranch is empty for the default branch. Sign signs commits whatever the branch rules say.
	BaseBranch    string
	Sign          bool
	TitleTemplate string
	// Style is no key of ralph.json: it is found in the repository.
	Style Style
}

// Style is how a repository wants subjects and titles written. The zero value asks for nothing.
type Style struct {
	// Conventional asks for "type: subject", within MaxHeader characters.
	Conventional bool
	MaxHeader    int
	// Types are those that are allowed, or nil for any. Scope is empty unless one is required.
	Types []string
	Scope string
	// Capital starts the subject with a capital letter, and Lower has none in it at all.
	Capital, Lower bool
	// Refs names the issue in each commit's footer.
	Refs bool
}

// Memory says what earlier sessions pass on to later ones.
type Memory struct {
	ProgressFile        string
	PatternsFile        string
	LogFile             string
	TokenBudget         int
	MaxProgressLines    int
	IncludeFullAgentsMD bool
	// LibrarianAfter is how many stories may change code and teach nothing before Ralph warns; zero turns it off.
	LibrarianAfter int
}
