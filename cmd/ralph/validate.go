package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ralph/internal/config"
	"ralph/internal/local"
	"ralph/internal/prd"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/prd/source"
	"ralph/internal/text/escape"
	"ralph/internal/ui/terminal"
)

// validation is what `ralph validate --json` prints. No list in it is ever null.
type validation struct {
	Stories  []validatedStory `json:"stories"`
	Errors   []string         `json:"errors"`
	Warnings []string         `json:"warnings"`
	// Notes say what the stories would cost, where there is a cheaper way to read them.
	Notes []string `json:"notes,omitempty"`

	read prd.PRD
	// checked describes each thing that was looked at.
	checked []string
}

type validatedStory struct {
	ID        string     `json:"id"`
	Title     string     `json:"title"`
	Status    prd.Status `json:"status"`
	Criteria  []string   `json:"criteria"`
	DependsOn []string   `json:"depends_on"`
	// Type is guessed from the title unless TypeDeclared is set.
	Type         prd.Type `json:"type"`
	TypeDeclared bool     `json:"type_declared"`
}

func describeStory(s prd.Story) validatedStory {
	return validatedStory{
		ID: s.ID, Title: s.Title, Status: s.Status, Criteria: append([]string{}, s.Criteria...),
		DependsOn: append([]string{}, s.DependsOn...), Type: s.ExpectedType(), TypeDeclared: s.Type != "",
	}
}

func newValidateCommand() *cobra.Command {
	var flags local.Paths
	var asJSON, deep bool
	cmd := &cobra.Command{
		Use:   "validate [PATH]",
		Short: "Check stories, ralph.json or a RALPH.md package",
		Long:  "With no PATH it checks ralph.json and the stories that `ralph run` would find. It needs no repository.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				flags.PRD = args[0]
			}
			v := &validation{Stories: []validatedStory{}, Errors: []string{}, Warnings: []string{}}
			v.check(cmd.Context(), flags)
			if deep && len(v.Errors) == 0 {
				var doubts []string
				doubts, err = deepWarnings(cmd, v.read)
				v.note("", doubts, nil)
			}
			if asJSON {
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), v))
			} else {
				v.print(cmd.OutOrStdout())
			}
			if len(v.Errors) > 0 {
				return unfinished(err)
			}
			return err
		},
	}
	addPathFlags(cmd, &flags)
	addViewFlags(cmd, &flags)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the stories, errors and warnings as JSON")
	cmd.Flags().BoolVar(&deep, "deep", false, "also ask an agent what each open story leaves unclear")
	return cmd
}

func (v *validation) check(ctx context.Context, flags local.Paths) {
	p, err := local.OpenWorkdir(ctx, flags)
	if err != nil {
		// Checking files needs no git.
		p = &local.Workdir{Paths: flags, Root: ".", Config: config.Default()}
	}
	defer p.Close()
	onlyConfig := filepath.Base(p.Paths.PRD) == config.FileName
	if onlyConfig {
		p.Paths.Config = p.Paths.PRD
	}
	if name := cmp.Or(p.Paths.Config, filepath.Join(p.Root, config.FileName)); p.Paths.Config != "" || p.Paths.PRD == "" && exists(name) {
		warnings, err := p.ReadConfig()
		v.note("", warnings, err)
		v.checked = append(v.checked, cmp.Or(p.Paths.Config, config.FileName))
	}
	switch {
	case onlyConfig:
	case p.Paths.PRD != "":
		v.checkPath(p)
	default:
		stories, err := p.FindSource(ctx)
		v.checkStories(os.DirFS(p.Root), stories, err)
	}
	// What is protected depends on ralph.json, whose own faults are reported only when it is checked.
	if _, err := p.ReadConfig(); err != nil {
		p.Config = config.Default()
	}
	v.note("", p.ProtectedWarnings(ctx, v.read, false), nil)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func (v *validation) checkPath(p *local.Workdir) {
	full, err := local.RealPath(p.Paths.PRD)
	if err != nil || !exists(full) {
		v.note("", nil, cmp.Or(err, fmt.Errorf("%s does not exist; check the path and its letter case", p.Paths.PRD)))
		return
	}
	if strings.EqualFold(filepath.Base(full), ralphmd.FileName) {
		v.checkPackages(filepath.Dir(p.Paths.PRD), []string{"."})
		return
	}
	entries, _ := os.ReadDir(full) // a file has none
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), ralphmd.FileName) }) {
		packages, err := ralphmd.Find(os.DirFS(full))
		v.note("", nil, err)
		v.checkPackages(p.Paths.PRD, slices.Compact(append([]string{"."}, packages...)))
		return
	}
	root := p.Root
	name, inside := p.Relative(p.Paths.PRD)
	if !inside || name == "." && p.Repo == nil {
		// The directory's name is kept, since it tells a ticket from a PRD.
		root = filepath.Dir(filepath.Dir(full))
		name = strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(full, root)), "/")
	}
	stories, err := source.OpenAs(os.DirFS(root), name, p.Paths.View)
	// Any directory of markdown can be read as tickets, so one that is not named for them may rather hold packages.
	if entries != nil && (err != nil || stories.Path() == name) && !slices.Contains(queueNames, strings.ToLower(path.Base(name))) {
		if packages, _ := ralphmd.Find(os.DirFS(full)); len(packages) > 0 { // if the search fails, so does reading the stories
			v.checkPackages(p.Paths.PRD, packages)
			return
		}
	}
	v.checkStories(os.DirFS(root), stories, err)
}

// queueNames are the sources that are still valid when they hold no story.
var queueNames = []string{"tickets", "changes", "prd-json", ".beads"}

func (v *validation) checkStories(root fs.FS, stories source.Source, err error) {
	if err != nil {
		v.note("", nil, err)
		return
	}
	var warnings []string
	v.read, warnings, err = stories.Read(root)
	if err == nil && len(v.read.Stories) == 0 && !slices.Contains(queueNames, strings.ToLower(path.Base(stories.Path()))) {
		err = fmt.Errorf("%s holds no stories and no %s; add one, or name another path", stories.Path(), ralphmd.FileName)
	}
	v.note("", warnings, err)
	for _, s := range v.read.Stories {
		v.Stories = append(v.Stories, describeStory(s))
	}
	open := countOpen(v.read)
	v.checked = append(v.checked, fmt.Sprintf("%s (stories: %d, open: %d)", stories.Path(), len(v.Stories), open))
	if grouped, err := source.As(stories, prd.View{Group: true}); err == nil {
		if p, _, err := grouped.Read(root); err == nil && countOpen(p) < open {
			v.Notes = append(v.Notes, fmt.Sprintf("%d open tasks mean at least %d sessions, and as many reviews; --group makes that %d, one for each heading",
				open, open, countOpen(p)))
		}
	}
}

func countOpen(p prd.PRD) (open int) {
	for _, s := range p.Stories {
		if s.Status == prd.Todo {
			open++
		}
	}
	return open
}

func (v *validation) checkPackages(base string, dirs []string) {
	for _, dir := range dirs {
		dir = filepath.Join(base, dir)
		pkg, err := ralphmd.Load(os.DirFS(dir))
		if v.note(dir+": ", nil, err); err == nil {
			v.note(dir+": ", pkg.Warnings, nil)
		}
		v.checked = append(v.checked, filepath.Join(dir, ralphmd.FileName))
	}
}

// note records warnings, and each of an error's problems on its own.
func (v *validation) note(prefix string, warnings []string, err error) {
	var problems []string
	var inStories *prd.Error
	var inConfig *config.Error
	var inPackage *ralphmd.Error
	switch {
	case errors.As(err, &inStories):
		problems = inStories.Problems
	case errors.As(err, &inConfig):
		problems = inConfig.Problems
	case errors.As(err, &inPackage):
		problems = inPackage.Problems
	case err != nil:
		problems = []string{err.Error()}
	}
	for _, problem := range problems {
		v.Errors = append(v.Errors, prefix+problem)
	}
	for _, warning := range warnings {
		v.Warnings = append(v.Warnings, prefix+warning)
	}
}

func (v *validation) print(out io.Writer) {
	terminal.PrintLabelled(out, "warning", v.Warnings)
	if terminal.PrintLabelled(out, "error", v.Errors); len(v.Errors) > 0 {
		return
	}
	for _, what := range v.checked {
		fmt.Fprintln(out, "valid:", escape.OneLine(what))
	}
	terminal.PrintLabelled(out, "note", v.Notes)
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
