package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"ralph/app"
	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/run/livecheck"
	"ralph/internal/server/datadir"
	"ralph/internal/server/doctor"
	"ralph/internal/server/settings"
	"ralph/internal/text/redact"
	"ralph/jobs"
)

// gitHubPatience bounds all that the doctor asks of GitHub.
const gitHubPatience = time.Minute

// checkup is one `ralph doctor`.
type checkup struct {
	*server
	report *doctor.Report
}

func newDoctorCommand() *cobra.Command {
	var role, agentName, live string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check everything that `ralph serve` needs, and say how to fix it",
		Long: "Check the App, Redis, git, the disk, the sandbox and the agent, with the settings of `ralph serve`. It spends nothing.\n\n" +
			"With --live, it also does in one repository each thing that a run needs, with no model. It removes what it made,\n" +
			"except a closed pull request, which GitHub lets nobody delete.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if role != "all" && role != "web" && role != "worker" {
				return fmt.Errorf("--role is %q; use all, web or worker", role)
			}
			if cmd.Flags().Changed("live") && !fullName.MatchString(live) {
				return fmt.Errorf("--live is %q; name a repository as OWNER/REPO, such as acme/shop", live)
			}
			if live != "" && role == "web" {
				return errors.New("--live needs the App's key, which only a worker has; leave out --role web")
			}
			if err := proc.Protect(); err != nil {
				return fmt.Errorf("hiding this process's memory from its children: %w", err)
			}
			return runDoctor(cmd.Context(), role, agentName, live, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&role, "role", "all", "check only what this role needs: all, web or worker")
	cmd.Flags().StringVar(&agentName, "agent", "auto", "the agent_command that your repositories use")
	cmd.Flags().StringVar(&live, "live", "", "try every GitHub operation of a run in the repository `OWNER/REPO`, and clean up")
	return cmd
}

var fullName = regexp.MustCompile(`^[\w-]+/[\w.-]+$`)

func runDoctor(ctx context.Context, role, agentName, live string, out io.Writer) error {
	cfg, invalid := settings.Load(os.Environ())
	s := newServer(cfg, io.Discard)
	c := checkup{s, &doctor.Report{Out: out, Redact: s.redactor.String}}
	if incomplete := s.setRole(role); invalid == nil {
		invalid = incomplete
	}
	c.report.Check("settings", "the variables and credentials can be read", invalid)
	var hub *app.App
	if s.worker && cfg.Check(false, true) == nil {
		hub = c.gitHub(ctx)
	}
	c.redis(ctx)
	if s.worker {
		c.machine(ctx, agentName)
	}
	if live != "" && hub == nil {
		c.report.Fail("repository", live+" was not tried, since the App cannot sign in", "")
	} else if live != "" {
		livecheck.Run(ctx, livecheck.Options{
			App: hub, Repo: live, RecordPrefix: cfg.Worker.RecordPrefix, AllowedOwners: cfg.AllowedOwners, Defaults: cfg.Worker.Defaults, Report: c.report,
		})
	}
	if c.report.Failures() > 0 {
		return unfinished(ctx.Err())
	}
	return nil
}

// gitHub returns the App, or nil if it cannot sign in.
func (c checkup) gitHub(ctx context.Context) *app.App {
	ctx, cancel := context.WithTimeout(ctx, gitHubPatience)
	defer cancel()
	hub, err := app.New(app.Config{AppID: c.cfg.AppID, PrivateKey: []byte(c.cfg.PrivateKey), APIURL: c.cfg.APIURL, Log: c.log, Redactor: c.redactor})
	if err != nil {
		c.report.Fail("App", err.Error(), "generate a private key in the App's settings, and set RALPH_PRIVATE_KEY_FILE to its path")
		return nil
	}
	id, err := hub.Identity(ctx)
	if err != nil {
		c.report.Fail("App", err.Error(), "check RALPH_APP_ID, the key and RALPH_GITHUB_API_URL, and that this machine can reach GitHub")
		return nil
	}
	self := doctor.App{ID: id.ID, Slug: id.Slug, InstallURL: id.InstallURL()}
	self.MissingPermissions, self.MissingEvents = id.Lacks()
	c.report.App(self)

	installed, err := hub.Installations(ctx)
	if err != nil {
		c.report.Fail("installation", err.Error(), "try again")
		return hub
	}
	all := make([]doctor.Installation, len(installed))
	for i, in := range installed {
		all[i] = doctor.Installation{Account: in.Account, Suspended: in.Suspended, Unapproved: in.Lacks()}
		if !in.Suspended {
			repos, err := hub.Repositories(ctx, in.ID)
			all[i].Repositories, all[i].Err = len(repos), err
		}
	}
	c.report.Installations(self, all, c.cfg.AllowedOwners)
	return hub
}

func (c checkup) redis(ctx context.Context) {
	queue, err := jobs.Open(ctx, jobs.Config{RedisURL: c.cfg.RedisURL, Log: c.log, Redactor: c.redactor})
	if err != nil {
		c.report.Fail("Redis", err.Error(), "start Redis or correct the URL; with none, one process uses an embedded queue")
		return
	}
	defer queue.Close()
	if c.cfg.RedisURL == "" {
		c.report.OK("Redis", "none is set, so the queue is embedded")
		return
	}
	c.report.Redis(ctx, queue.Redis())
}

func (c checkup) machine(ctx context.Context, agentName string) {
	version, err := git.Check(ctx)
	c.report.Check("git", version, err)
	if c.cfg.DataDir == "" {
		return
	}
	data, free, err := openData(c.cfg.DataDir)
	if err != nil {
		c.report.Fail("disk", err.Error(), "set RALPH_DATA_DIR to a directory that this user can write; the sandbox and the agent are checked there")
		return
	}
	c.report.Disk(string(data), free)

	cfg := c.cfg
	if cfg.Sandbox.Enabled {
		err := probeSandbox(ctx, sandboxProfile(cfg, data), data)
		cfg.Sandbox.Enabled = c.report.Check("sandbox", "the key and other checkouts are out of a command's reach", err)
		if err == nil {
			c.report.Landlock(sandbox.MovesFiles())
			c.report.PrivateTmp(probePrivateTmp(ctx, sandboxProfile(cfg, data), data))
			c.report.Network(cfg.Sandbox.Network.Closed, probeNetwork(ctx, cfg, data))
		}
	} else {
		c.report.Warn("sandbox", "it is off, so agents and gates can read the App's key", "unset RALPH_SANDBOX, on Linux 5.13 or later")
	}
	c.report.Limits(cfg.Sandbox.Limits, runtime.GOOS)
	c.report.Tools(cfg.Worker.InstallTools, cfg.Environ)
	name, err := checkAgent(ctx, cfg, data, agentName)
	c.report.Check("agent", name+" is ready, as far as can be told without calling a model", err)
}

func probePrivateTmp(ctx context.Context, profile sandbox.Profile, data datadir.Dir) error {
	scratch, remove, err := data.Scratch()
	if err != nil {
		return err
	}
	defer remove()
	return proc.ProbePrivateTmp(ctx, profile, scratch)
}

// openData returns a data directory that can be written, and its free space.
func openData(path string) (datadir.Dir, uint64, error) {
	data, err := datadir.Open(path)
	if err != nil {
		return "", 0, err
	}
	_, remove, err := data.Scratch()
	if err != nil {
		return "", 0, err
	}
	remove()
	free, err := data.Free()
	return data, free, err
}

// checkAgent confirms that a worker with these settings has the agent and a key for it, and returns the agent's name.
func checkAgent(ctx context.Context, cfg settings.Server, data datadir.Dir, command string) (string, error) {
	dir, remove, err := data.Scratch()
	if err != nil {
		return "", err
	}
	defer remove()
	layout := sandbox.Layout{
		Checkout: filepath.Join(dir, "checkout"), Home: filepath.Join(dir, "home"),
		Temp: filepath.Join(dir, "temp"), Cache: filepath.Join(dir, "cache"),
	}
	if err := os.Mkdir(layout.Checkout, 0o700); err != nil {
		return "", err
	}
	policy, env, err := sandboxProfile(cfg, data).Prepare(layout)
	if err != nil {
		return "", err
	}
	redactor := redact.New(cfg.Secrets()...)
	chosen, err := agent.Host{Environ: cfg.AgentEnviron(), Worker: true, Redactor: redactor}.New(config.Agent{Command: command})
	if err != nil {
		return "", err
	}
	return chosen.Name(), chosen.Check(ctx, proc.Site{Dir: layout.Checkout, Temp: layout.Temp, Env: env, Sandbox: policy, Redactor: redactor})
}
