package mise

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/internal/proc"
	"ralph/internal/proc/environ"
)

// How long an outcome stands before mise is asked again.
const (
	successLifetime = 7 * 24 * time.Hour
	failureLifetime = 5 * time.Minute
)

// outcome is what came of installing a tool. It is kept where neither mise nor the repository's commands can write.
type outcome struct {
	At time.Time
	// Failure says why nothing was installed.
	Failure string
	Version string
	// Substitute is set when Version is not one that was asked for.
	Substitute bool
	// Prefix is the installation's directory, and Bins are the directories of its programs.
	Prefix string
	Bins   []string
}

// outcomePath also depends on the tool that r needs, since that decides which of r's versions run.
func (in Installer) outcomePath(site proc.Site, r request) string {
	var runtime string
	if r.needs != "" {
		runtime = anyVersion(r.needs).lookPath(site)
	}
	key := sha256.Sum256([]byte(strings.Join([]string{r.name, r.tool.Version, runtime}, "\n")))
	return filepath.Join(in.Dir, "outcomes", fmt.Sprintf("%x.json", key[:16]))
}

// readOutcome returns the zero outcome for a file that is absent or damaged.
func readOutcome(path string) outcome {
	var o outcome
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &o) != nil {
		return outcome{}
	}
	return o
}

func (o outcome) save(path string) error {
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A reader that finds half of the file waits for the lock, and then reads it again.
	return os.WriteFile(path, data, 0o600)
}

func (o outcome) installed() bool {
	_, err := os.Stat(o.Prefix)
	return err == nil
}

func (o outcome) current() bool {
	if o.Failure != "" {
		return time.Since(o.At) < failureLifetime
	}
	return o.installed() && time.Since(o.At) < successLifetime
}

// addTo returns a copy of site whose environment uses the installation.
func (o outcome) addTo(site proc.Site, r request) proc.Site {
	path := slices.Concat(o.Bins, filepath.SplitList(environ.Get(site.Env, "PATH")))
	site.Env = environ.With(site.Env, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
	expand := strings.NewReplacer("$PREFIX", o.Prefix, "$HOME", environ.Get(site.Env, "HOME"))
	for _, entry := range r.installedEnv {
		site.Env = environ.With(site.Env, expand.Replace(entry))
	}
	return site
}
