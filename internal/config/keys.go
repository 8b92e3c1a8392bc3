package config

import (
	"regexp"
	"strings"
)

var (
	gateName     = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.:-]{0,63}$`)
	serviceName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	toolName     = regexp.MustCompile(`^(?:[a-z]+:@?)?[A-Za-z0-9][A-Za-z0-9_./-]{0,127}$`)
	toolVersion  = regexp.MustCompile(`^(?:[A-Za-z0-9*^~<>=][A-Za-z0-9_.*^~<>=!|, +-]{0,127})?$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// PortVariable is the environment variable that holds the service's port.
func (s Service) PortVariable() string {
	return strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_")) + "_PORT"
}

// rule lists every key of ralph.json. The parser and the JSON Schema both come from it.
func (d *draft) rule() rule {
	return object(
		key("$schema", "Where an editor finds this schema.", text(new(string))),
		key("agent_command", "Who implements: auto, an agent's name, or a shell command.", text(&d.Agent.Command).filled()),
		key("agent_mode", "cli runs agent_command; api uses the built-in agent.", choice(&d.Agent.Mode, "cli", "api")),
		key("model", "The implementer's model.", text(&d.Agent.Model)),
		key("quality_gates", "Commands that must pass before a commit, in order. Found when left out.", d.gates()),
		key("setup", "Commands that install dependencies. Found when left out.", list(&d.Setup)),
		key("tools", "Versions of programs, by name. Those left out are found.", d.tools()),
		key("format", "A command that tidies the files before each snapshot.", text(&d.Format)),
		key("services", "Long-running commands that tests need, by name.", d.services()),
		key("review", "Who reviews.", d.review()),
		key("acceptance", "Who writes tests from each story's criteria, independently of the implementer.", object(
			key("enabled", "Whether it runs. When left out, it does unless it is a shell command.", boolean(&d.tested).then(func(value) { d.Acceptance.Enabled = new(d.tested) })),
			key("agent_command", "An agent's name or a shell command. The first reviewer that can edit files when left out.", text(&d.Acceptance.Agent.Command).filled()),
			key("model", "Its model.", text(&d.Acceptance.Agent.Model)),
		)),
		key("verify", "Evidence for pull requests that Ralph did not make.", object(
			key("auto", "Whether every pull request from the repository's own branches is verified.", boolean(&d.VerifyAuto)),
		)),
		key("plan", "What happens to the stories that Ralph proposes.", object(
			key("auto_approve", "Whether they are built at once, when the planner has no question.", boolean(&d.AutoApprove)),
		)),
		key("network", "What commands may reach on a worker whose network is closed.", object(
			key("allow", "More public hosts, as host, *.domain or host:port.", list(&d.NetworkAllow, checkHost)),
		)),
		key("ci", "The repository's own checks on Ralph's pull requests.", object(
			key("ignore", "Globs of the names of checks that never make a story.", list(&d.CI.Ignore, cleanCheckGlob)),
		)),
		key("mcp", "Whether sessions get the MCP servers of the base branch's .mcp.json.", boolean(&d.MCP)),
		key("max_attempts", "Implementing sessions per story.", integer(&d.Limits.MaxAttempts, 1, 1000)),
		key("max_iterations", "Implementing sessions per run. When left out, 50, or 4 a story if that is more.", iterations(&d.Limits)),
		key("session_timeout", "Seconds that a session may last.", seconds(&d.Limits.SessionTimeout, 1)),
		key("idle_timeout", "Seconds that an agent which streams events may be silent.", seconds(&d.Limits.IdleTimeout, 1)),
		key("probe_timeout", "Seconds spent finding changes that no test notices; 0 turns that off.", seconds(&d.Limits.ProbeTimeout, 0)),
		key("budget", "What a run may spend.", object(
			key("usd", "US dollars per run. When left out, 25, or 8 a story if that is more.", dollars(&d.Limits.BudgetUSD)),
		)),
		key("proof", "What to do about tests that do not show the change.", choice(&d.Proof, ProofReport, ProofRequire, ProofOff)),
		key("protected_paths", "More globs that agents may not change.", list(&d.Guards.ProtectedPaths, cleanGlob)),
		key("test_patterns", "More globs that name test files.", list(&d.Guards.TestPatterns, cleanGlob)),
		key("skip_patterns", "More regular expressions that mark a test as skipped or focused.", list(&d.Guards.SkipPatterns, checkRegexp)),
		key("parallel", "Stories at once.", integer(&d.Parallel, 1, 64)),
		key("git", "Branches and commits.", d.git()),
		key("context_window_strategy", "Accepted from Ralph Zero; has no effect.", choice(new(string), "synthesized", "truncate", "summarize")),
		key("context_config", "How much memory a prompt gets.", d.context()),
		key("files", "Where Ralph's files are.", d.files()),
		key("librarian", "Notices stories that change code and teach nothing.", object(
			key("check_enabled", "Whether the librarian runs.", boolean(&d.librarian)),
			key("warning_after_iterations", "How many such stories bring a warning.", integer(&d.Memory.LibrarianAfter, 1, 1000)),
		)),
	)
}

func (d *draft) gates() rule {
	return named(naming{
		pattern: gateName,
		advice:  "use up to 64 letters, digits and _ - . :",
		example: `{"test": {"cmd": "npm test"}}`,
	}, &d.Gates, func(name string, g *Gate) rule {
		*g = NewGate(name, "")
		return either(text(&g.Cmd).filled(), object(
			key("cmd", "The shell command.", text(&g.Cmd).filled()).required(),
			key("blocking", "Whether a failure prevents the commit.", boolean(&g.Blocking)),
			key("timeout", "Seconds after which the gate fails.", seconds(&g.Timeout, 1)),
			key("working_dir", "Where it runs, relative to the repository's root.", text(&g.WorkingDir, cleanDir)),
			key("env", "Variables added to its environment.", environment(&g.Env)),
			key("paths", "Globs. A story that changes no matching file skips the gate.", list(&g.Paths, cleanGlob)),
			key("results", "Globs of the JUnit XML files that it writes.", list(&g.Results, cleanGlob)),
			key("coverage", "Globs of the LCOV, Cobertura or Go coverage files that it writes.", list(&g.Coverage, cleanGlob)),
		))
	})
}

func (d *draft) tools() rule {
	return named(naming{
		pattern:  toolName,
		advice:   "use a program's name, such as node, or a package's, such as npm:prettier",
		example:  `{"node": "22"}`,
		identity: strings.ToLower,
	}, &d.Tools, func(name string, t *Tool) rule {
		t.Name = name
		written := text(&t.Version, checkVersion)
		written.schema.Pattern = toolVersion.String()
		// The number's own digits are kept, so that 3.10 does not become 3.1.
		bare := number("a number", schema{Type: "number", Minimum: new(0.0), Maximum: new(1e6)}, func(float64) {})
		return either(written, bare.then(func(v value) { t.Version = v.literal() }))
	})
}

// Valid reports whether the tool is only a name and a version, and so holds no address, option or template.
func (t Tool) Valid() bool {
	return toolName.MatchString(t.Name) && toolVersion.MatchString(t.Version) && !strings.Contains(t.Name+t.Version, "..")
}

// NewGate returns a gate with the default settings.
func NewGate(name, cmd string) Gate {
	return Gate{Name: name, Cmd: cmd, Blocking: true, Timeout: DefaultGateTimeout}
}

func environment(dst *map[string]string) rule {
	var variables [][2]string
	each := named(naming{
		pattern: variableName,
		advice:  "use letters, digits and _, and do not start with a digit",
		example: `{"CI": "true"}`,
	}, &variables, func(name string, variable *[2]string) rule {
		variable[0] = name
		return scalar(&variable[1])
	})
	return each.then(func(value) {
		*dst = make(map[string]string, len(variables))
		for _, variable := range variables {
			(*dst)[variable[0]] = variable[1]
		}
	})
}

func (d *draft) services() rule {
	return named(naming{
		pattern:  serviceName,
		advice:   "start with a letter and use up to 64 letters, digits, _ and -",
		example:  `{"db": {"cmd": "redis-server --port $PORT"}}`,
		identity: func(name string) string { return Service{Name: name}.PortVariable() },
	}, &d.Services, func(name string, s *Service) rule {
		s.Name = name
		return either(text(&s.Cmd).filled(), object(
			key("cmd", "The shell command. It stays in the foreground and listens on $PORT.", text(&s.Cmd).filled()).required(),
			key("ready", "A shell command that exits 0 once the service can be used.", text(&s.Ready)),
		))
	})
}

func (d *draft) review() rule {
	reviewers := oneOrMore(&d.reviewers, func(a *Agent) rule {
		return either(text(&a.Command).filled(), object(
			key("agent_command", "An agent's name or a shell command.", text(&a.Command).filled()).required(),
			key("model", "This reviewer's model.", text(&a.Model)),
		))
	})
	return object(
		key("enabled", "Whether stories are reviewed.", boolean(&d.Review.Enabled)),
		key("agent_command", "The reviewer, or a list of reviewers that must all pass. The implementer when left out.", reviewers),
		key("model", "The reviewers' model.", text(&d.reviewModel)),
		key("max_rounds", "BUG stories per story before it is blocked.", integer(&d.Review.MaxRounds, 0, 100)),
		key("trusted_bots", "Logins whose review comments count, as in coderabbitai[bot].", list(&d.Review.TrustedBots, cleanLogin)),
	)
}

func (d *draft) git() rule {
	return object(
		key("branch_prefix", "The start of the names of Ralph's branches.", text(&d.Git.BranchPrefix, checkBranchPrefix)),
		key("commit_prefix", "The start of each commit's subject.", text(&d.Git.CommitPrefix, checkLine)),
		key("commit_template", "The commit message, with {type} {id} {title} {subject} {issue}.", text(&d.Git.CommitTemplate, checkTemplate)),
		key("title_template", "The pull request's title, with the fields of commit_template.", text(&d.Git.TitleTemplate, checkLine, checkTemplate)),
		key("base_branch", "The branch that pull requests go into. The default branch when left out.", text(&d.Git.BaseBranch, checkLine)),
		key("sign", "Whether commits are signed even where no ruleset asks for it.", boolean(&d.Git.Sign)),
		key("auto_create_branch", "Whether a local run creates a branch that is missing.", boolean(&d.Git.AutoCreateBranch)),
		key("require_clean_tree", "Accepted from Ralph Zero; a local run always needs a clean tree.", boolean(new(bool))),
	)
}

func (d *draft) context() rule {
	return object(
		key("token_budget", "The most tokens of memory in a prompt.", integer(&d.Memory.TokenBudget, 100, 1_000_000)),
		key("max_progress_lines", "The most lines of the progress log in a prompt.", integer(&d.Memory.MaxProgressLines, 1, 100_000)),
		key("include_full_agents_md", "How a patterns file over the budget is shortened: true keeps its start, false its headings.", boolean(&d.Memory.IncludeFullAgentsMD)),
	)
}

func (d *draft) files() rule {
	return object(
		key("prd", "The file or directory of stories for a local run. Found when left out.", text(&d.PRDPath, cleanFile).filled()),
		key("progress", "The progress log of a local run.", text(&d.Memory.ProgressFile, cleanFile).filled()),
		key("patterns", "The file of reusable knowledge.", text(&d.Memory.PatternsFile, cleanFile).filled()),
		key("orchestrator_log", "The name of a local run's decision log.", text(&d.Memory.LogFile, cleanFile).filled()),
	)
}
