package local

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/internal/config"
	"ralph/internal/git"
)

// configFiles undoes a session's changes to ralph.json, which the next run would otherwise use. The guards protect a
// file that git holds, unless the run is killed. Any other, such as an ignored one, is compared with a copy that stays
// out of git, since it may hold secrets.
type configFiles struct {
	*backups
	files *storyFiles
	// chosen is the run's configuration, from the root.
	chosen string
}

// names returns the run's configuration and the default one, if they are in the work tree.
func (c *configFiles) names() []string {
	names := slices.Compact([]string{config.FileName, c.chosen})
	return slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) })
}

func (c *configFiles) paths(name string) (file, saved string) {
	return filepath.Join(c.repo.Root, name), c.repo.State("saved", "configs", url.PathEscape(name))
}

// inGit returns a configuration as the story files or the branch have it.
func (c *configFiles) inGit(name string) (content []byte, held bool) {
	content, err := c.git.Tree(c.files.tree).ReadFile(name)
	if err != nil {
		content, err = c.git.Tree(c.branch.tip).ReadFile(name)
	}
	return content, err == nil
}

func (c *configFiles) saveAll() (err error) {
	for _, name := range c.names() {
		err = errors.Join(err, c.save(name))
	}
	return err
}

func (c *configFiles) save(name string) error {
	file, saved := c.paths(name)
	info, err := os.Lstat(file)
	if _, held := c.inGit(name); !held && (errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular()) {
		return replaceFile(saved, contents(file))
	}
	return os.RemoveAll(saved)
}

// restore puts back the configurations that git does not hold.
func (c *configFiles) restore() error {
	for _, name := range c.names() {
		file, saved := c.paths(name)
		before, err := os.ReadFile(saved)
		if _, held := c.inGit(name); held || err != nil || bytes.Equal(contents(file), before) {
			continue
		}
		if err := c.putBack(file, saved); err != nil {
			return err
		}
	}
	return nil
}

// recover puts back every configuration but those that a person has written since the run died.
func (c *configFiles) recover(ctx context.Context, died time.Time) (err error) {
	for _, name := range c.names() {
		file, _ := c.paths(name)
		trusted, held := c.inGit(name)
		switch written := modified(file); {
		case byPerson(written, died):
			err = c.save(name)
		case held && !written.IsZero():
			err = c.rewrite(ctx, name, trusted)
		}
		if err != nil {
			return err
		}
	}
	return c.restore()
}

func (c *configFiles) rewrite(ctx context.Context, name string, trusted []byte) error {
	file, _ := c.paths(name)
	found := contents(file)
	if target, err := os.Readlink(file); err == nil {
		found = []byte(target) // as git stores a link
	}
	unix := func(text []byte) string { return strings.ReplaceAll(string(text), "\r\n", "\n") }
	if unix(found) == unix(trusted) {
		return nil
	}
	if err := c.keepEdits(ctx, []git.Edit{{Path: name, Content: found}}, putBackNotice([]string{name})); err != nil {
		return err
	}
	return c.files.write([]git.Edit{{Path: name, Content: trusted}})
}
