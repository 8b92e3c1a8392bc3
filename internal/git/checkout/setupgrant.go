package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"ralph/internal/proc"
	"ralph/internal/proc/environ"
	"ralph/internal/text/redact"
)

// SetupGrant is the variables, such as a registry's token, that only the base branch's own setup may see.
type SetupGrant struct {
	// Env holds them as NAME=value, and Hosts are the mirrors that they name.
	Env, Hosts []string
	// Secrets knows their values, and no others.
	Secrets *redact.Redactor
	// Commits are the base branch's own, its tip first.
	Commits []string
}

// SetupGrant returns nil unless the repository has one.
func (c *Checkout) SetupGrant() *SetupGrant { return c.factory.Setup }

// On returns a copy of site whose commands get the variables.
func (g *SetupGrant) On(site proc.Site) proc.Site {
	site.Env = environ.With(site.Env, g.Env...)
	return site.Allow(g.Hosts...)
}

// OpenBase returns a new checkout of the base branch's tip. It needs a SetupGrant.
func (c *Checkout) OpenBase(ctx context.Context) (*Checkout, error) {
	return c.factory.Open(ctx, c.factory.Setup.Commits[0])
}

// maxScrubbed is far more than a file of settings or a log holds.
const maxScrubbed = 1 << 20

// Scrub takes the SetupGrant's secrets out of the files that the checkout's commands have written since a time,
// such as an .npmrc. No command may be running.
func (c *Checkout) Scrub(since time.Time) error {
	secrets := c.factory.Setup.Secrets
	// A file system's clock may be coarse.
	since = since.Add(-2 * time.Second)
	scrub := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return ignoreMissing(err)
		}
		info, err := entry.Info()
		if err != nil || info.Size() > maxScrubbed || info.ModTime().Before(since) {
			return err
		}
		data, err := os.ReadFile(path) //nolint:gosec // Nothing is running that could put a link there.
		if err != nil || !secrets.Contains(data) {
			return ignoreMissing(err)
		}
		//nolint:gosec // The same holds.
		return errors.Join(os.Chmod(path, info.Mode()|0o200), os.WriteFile(path, []byte(secrets.String(string(data))), 0o600))
	}
	for _, dir := range c.writable {
		if err := filepath.WalkDir(dir, scrub); err != nil {
			return fmt.Errorf("removing granted secrets from what setup wrote: %w", err)
		}
	}
	return nil
}

// ignoreMissing lets pass a directory that was never made.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
