package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/local"
	"ralph/internal/prd/source"
	"ralph/internal/record"
	"ralph/internal/text/escape"
)

// localCommands are the commands that need neither GitHub nor Redis.
func localCommands() []*cobra.Command {
	return []*cobra.Command{
		newRunCommand(), newValidateCommand(), newStatusCommand(), newAcceptCommand(), newReportCommand(),
		newArchiveCommand(), newInitCommand(), newGatesCommand(), newSchemaCommand(),
	}
}

// projectFlags name a project's stories and configuration, as paths from the current directory.
type projectFlags struct{ prd, config string }

func (f *projectFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.prd, "prd", "", "the `PATH` of the stories, a file or a directory (default: found)")
	cmd.Flags().StringVar(&f.config, "config", "", "the `PATH` of the configuration (default: ralph.json at the root)")
}

// project is the repository around the current directory or, with no repository, that directory.
type project struct {
	projectFlags
	root string
	// repo is nil outside a repository.
	repo *local.Repo
	cfg  config.Config
}

func openProject(ctx context.Context, flags projectFlags) (p *project, err error) {
	p = &project{projectFlags: flags, cfg: config.Default()}
	if p.root, err = realPath("."); err != nil {
		return nil, err
	}
	switch p.repo, err = local.Open(ctx, p.root, commandEnviron()); {
	case err == nil:
		p.root = p.repo.Root
	case !errors.Is(err, local.ErrNoRepository):
		return nil, err
	}
	return p, nil
}

// openRepository is openProject for the commands that cannot do without git.
func openRepository(ctx context.Context, flags projectFlags) (*project, error) {
	p, err := openProject(ctx, flags)
	if err == nil && p.repo == nil {
		return nil, local.ErrNoRepository
	}
	return p, err
}

func (p *project) close() {
	if p.repo != nil {
		p.repo.Close()
	}
}

func (p *project) readConfig() (warnings []string, err error) {
	if p.config == "" {
		p.cfg, warnings, err = config.Load(os.DirFS(p.root))
		return warnings, err
	}
	file, err := os.Open(p.config)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, config.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	p.cfg, warnings, err = config.Parse(data)
	return warnings, err
}

// findSource returns the stories that --prd or `files.prd` names, or else those in the usual places.
func (p *project) findSource(ctx context.Context) (source.Source, error) {
	name := p.cfg.PRDPath
	if p.prd != "" {
		var inside bool
		if name, inside = p.relative(p.prd); !inside {
			return nil, fmt.Errorf("%s is outside %s; move it in, so that its statuses can be committed", p.prd, p.root)
		}
	}
	if name == "" || name == "." {
		// Beads must still be written to after an interrupt; each call has its own deadline.
		return source.FindLocal(context.WithoutCancel(ctx), p.root, commandEnviron())
	}
	return source.Open(os.DirFS(p.root), name)
}

// usualStories reads the configuration and finds the stories. It prefers the last run's, if that was on this branch.
func (p *project) usualStories(ctx context.Context) (source.Source, error) {
	if _, err := p.readConfig(); err != nil {
		return nil, err
	}
	if p.repo != nil && p.prd == "" {
		last, name, err := p.repo.Last()
		branch, branchErr := p.repo.Branch(ctx)
		if err := cmp.Or(err, branchErr); err != nil {
			return nil, err
		}
		if stories, err := source.Open(os.DirFS(p.root), name); err == nil && name != "" && last == branch {
			return stories, nil
		}
	}
	return p.findSource(ctx)
}

// options returns what every command that holds the checkout starts from.
func (p *project) options(stories source.Source, notify func(string)) local.Options {
	configPath, _ := p.relative(cmp.Or(p.config, filepath.Join(p.root, config.FileName)))
	return local.Options{Source: stories, Config: p.cfg, ConfigPath: configPath, Notify: notify}
}

// standing returns the stories as they are on disk, with what the present branch's record knows about them.
func (p *project) standing(ctx context.Context, stories source.Source) (*record.Record, error) {
	read, _, err := stories.Read(os.DirFS(p.root))
	if err != nil {
		return nil, err
	}
	rec := &record.Record{}
	if p.repo != nil {
		branch, err := p.repo.Branch(ctx)
		if err != nil {
			return nil, err
		}
		saved, err := p.repo.Record(branch)
		if err != nil {
			return nil, err
		}
		rec.State.Branch.Name = branch
		rec = cmp.Or(saved, rec)
		p.repo.Doubt(rec, &read)
	}
	rec.Adopt(read, record.SourceWins)
	return rec, nil
}

// relative turns a path from the current directory into one from the root, and reports whether it lies inside.
func (p *project) relative(name string) (string, bool) {
	full, err := realPath(name)
	if err == nil {
		name, err = filepath.Rel(p.root, full)
	}
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// realPath returns an absolute path, with its links resolved if it exists.
func realPath(name string) (string, error) {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	return name, err
}

// privateVariables hold the secrets that neither agents nor gates get.
var privateVariables = []string{
	"GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_PAT", "GITHUB_PERSONAL_ACCESS_TOKEN",
	"RALPH_PRIVATE_KEY", "RALPH_WEBHOOK_SECRET", "RALPH_ADMIN_TOKEN", "RALPH_REDIS_URL",
}

// agentEnviron is the environment less the private variables.
func agentEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(privateVariables, name)
	})
}

// commandEnviron is agentEnviron less the model keys, for gates, git and bd.
func commandEnviron() []string { return agent.WithoutKeys(agentEnviron()) }

// localSecrets returns the values that are redacted from all output, and never committed.
func localSecrets() []string {
	secrets := agent.Secrets(os.Environ())
	for _, name := range privateVariables {
		// An address with no password, such as redis://localhost:6379, is ordinary text in a project.
		if value := strings.TrimSpace(os.Getenv(name)); name != "RALPH_REDIS_URL" || strings.Contains(value, "@") {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func printLabelled(out io.Writer, label string, messages []string) {
	for _, message := range messages {
		fmt.Fprintln(out, label+":", escape.Terminal(message))
	}
}

// notifier returns a function that prints lines of plain text.
func notifier(out io.Writer) func(string) {
	return func(text string) { fmt.Fprintln(out, escape.OneLine(text)) }
}
