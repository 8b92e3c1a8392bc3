package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/prd/plan"
	"ralph/internal/prd/source"
	"ralph/internal/record"
)

// Paths name the stories and the configuration, from the current directory. An empty one is looked for.
type Paths struct {
	PRD, Config string
	// View is how to read the stories.
	View prd.View
}

// Workdir is the repository around the current directory or, with no repository, that directory.
type Workdir struct {
	Paths Paths
	Root  string
	// Repo is nil outside a repository.
	Repo *Repo
	// Config holds the defaults until ReadConfig is called.
	Config config.Config
}

// OpenWorkdir opens the current directory, which need not be in a repository.
func OpenWorkdir(ctx context.Context, paths Paths) (w *Workdir, err error) {
	w = &Workdir{Paths: paths, Config: config.Default()}
	if w.Root, err = RealPath("."); err != nil {
		return nil, err
	}
	switch w.Repo, err = Open(ctx, w.Root, CommandEnviron()); {
	case err == nil:
		w.Root = w.Repo.Root
	case !errors.Is(err, ErrNoRepository):
		return nil, err
	}
	return w, nil
}

// OpenRepository is OpenWorkdir for the commands that cannot do without git.
func OpenRepository(ctx context.Context, paths Paths) (*Workdir, error) {
	w, err := OpenWorkdir(ctx, paths)
	if err == nil && w.Repo == nil {
		return nil, ErrNoRepository
	}
	return w, err
}

// Close closes the repository, if there is one.
func (w *Workdir) Close() {
	if w.Repo != nil {
		w.Repo.Close()
	}
}

// ReadConfig sets Config from the file that Paths names, or else from ralph.json at the root.
func (w *Workdir) ReadConfig() (warnings []string, err error) {
	if w.Paths.Config == "" {
		w.Config, warnings, err = loadConfig(os.DirFS(w.Root), nil)
		return warnings, err
	}
	file, err := os.Open(w.Paths.Config)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, config.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	w.Config, warnings, err = loadConfig(os.DirFS(w.Root), data)
	return warnings, err
}

// FindSource returns the stories that --prd or `files.prd` names, or else those in the usual places.
func (w *Workdir) FindSource(ctx context.Context) (source.Source, error) {
	stories, err := w.locateSource(ctx)
	if err != nil {
		return nil, err
	}
	return source.As(stories, w.Paths.View)
}

func (w *Workdir) locateSource(ctx context.Context) (source.Source, error) {
	name := w.Config.PRDPath
	if w.Paths.PRD != "" {
		var inside bool
		if name, inside = w.Relative(w.Paths.PRD); !inside {
			return nil, fmt.Errorf("%s is outside %s; move it in, so that its statuses can be committed", w.Paths.PRD, w.Root)
		}
	}
	if name == "" || name == "." {
		// Beads must still be written to after an interrupt; each call has its own deadline.
		return source.FindLocal(context.WithoutCancel(ctx), w.Root, CommandEnviron())
	}
	return source.Open(os.DirFS(w.Root), name)
}

// CurrentSource reads the configuration and finds the stories. It prefers the last run's, in that run's view, if that
// was on this branch or had --isolate.
func (w *Workdir) CurrentSource(ctx context.Context) (source.Source, error) {
	if _, err := w.ReadConfig(); err != nil {
		return nil, err
	}
	if w.Repo != nil && w.Paths.PRD == "" {
		last, err := w.Repo.journal.read()
		branch, branchErr := w.Repo.Branch(ctx)
		if err := cmp.Or(err, branchErr); err != nil {
			return nil, err
		}
		if stories, err := source.Open(os.DirFS(w.Root), last.Source); err == nil && last.Source != "" && (last.Branch == branch || last.Isolate) {
			return source.As(stories, cmp.Or(w.Paths.View, last.View))
		}
	}
	return w.FindSource(ctx)
}

// runOptions returns what every command that holds the checkout starts from.
func (w *Workdir) runOptions(stories source.Source, notify func(string)) Options {
	configPath, _ := w.Relative(cmp.Or(w.Paths.Config, filepath.Join(w.Root, config.FileName)))
	return Options{Source: stories, Config: w.Config, ConfigPath: configPath, Notify: notify}
}

// CurrentRecord returns the stories as they are on disk, with what their run's record knows about them. That is the
// present branch's run, or the last one if it had --isolate.
func (w *Workdir) CurrentRecord(ctx context.Context, stories source.Source) (*record.Record, error) {
	read, _, err := stories.Read(os.DirFS(w.Root))
	if err != nil {
		return nil, err
	}
	rec := &record.Record{}
	if w.Repo == nil {
		rec.Adopt(read, record.SourceWins)
		return rec, nil
	}
	saved, err := w.isolatedRecord(ctx, read, stories.Path())
	if err != nil {
		return nil, err
	}
	if saved != nil {
		read = withStatuses(read, saved.PRD, saved)
	} else {
		if rec.State.Branch.Name, err = w.Repo.Branch(ctx); err != nil {
			return nil, err
		}
		if saved, err = w.Repo.Record(rec.State.Branch.Name); err != nil {
			return nil, err
		}
	}
	rec = cmp.Or(saved, rec)
	w.Repo.RevertUnverifiedPasses(rec, &read)
	rec.Adopt(read, record.SourceWins)
	_, err = w.Repo.unconfirmLost(ctx, w.Repo.user, rec)
	return rec, err
}

// files returns the files on disk that git does not ignore.
func (w *Workdir) files(ctx context.Context) (fs.FS, error) {
	if w.Repo == nil {
		return os.DirFS(w.Root), nil
	}
	return w.Repo.Files(ctx)
}

// ProtectedWarnings returns plan.Protected for the files as they are on disk. Files that cannot be listed give none.
func (w *Workdir) ProtectedWarnings(ctx context.Context, stories prd.PRD, proposed bool) []string {
	files, err := w.files(ctx)
	if err != nil {
		return nil
	}
	return plan.Protected(stories, w.Config, files, proposed)
}

// Relative turns a path from the current directory into one from the root, and reports whether it lies inside.
func (w *Workdir) Relative(name string) (string, bool) {
	full, err := RealPath(name)
	if err == nil {
		name, err = filepath.Rel(w.Root, full)
	}
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// RealPath returns an absolute path, with its links resolved if it exists.
func RealPath(name string) (string, error) {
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
