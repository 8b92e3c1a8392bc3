package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Config is a list of git's settings, each a key and a value.
type Config [][2]string

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// File returns the settings as the text of a configuration file.
func (c Config) File() string {
	var file strings.Builder
	for _, setting := range c {
		key := setting[0]
		first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
		section := key[:first]
		if first < last {
			section += ` "` + configEscapes.Replace(key[first+1:last]) + `"`
		}
		fmt.Fprintf(&file, "[%s]\n%s = \"%s\"\n", section, key[last+1:], configEscapes.Replace(setting[1]))
	}
	return file.String()
}

// Env returns the variables that give one run of git the settings.
func (c Config) Env() []string {
	env := []string{fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(c))}
	for i, setting := range c {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return env
}

// Configure adds settings to the repository's configuration.
func (r *Repo) Configure(c Config) error {
	file, err := os.OpenFile(filepath.Join(r.dir, "config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(c.File())
	return errors.Join(err, file.Close())
}

// ReadConfig returns the last value of each key in a stored configuration file, such as .gitmodules.
func (r *Repo) ReadConfig(ctx context.Context, object string) (map[string]string, error) {
	const maxConfig = 4 << 20
	out, err := r.Run(ctx, Call{Args: []string{"config", "-z", "--no-includes", "--list", "--blob", object}, Limit: maxConfig})
	settings := map[string]string{}
	for _, entry := range out.Fields() {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	return settings, err
}
