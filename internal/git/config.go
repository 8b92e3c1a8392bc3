package git

import (
	"fmt"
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
