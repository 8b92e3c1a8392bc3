package local

import (
	"io/fs"
	"os"
	"slices"

	"ralph/internal/config"
)

// loadConfig reads a tree's configuration over the user's defaults. Unless it is nil, data stands in for ralph.json.
func loadConfig(tree fs.FS, data []byte) (cfg config.Config, warnings []string, err error) {
	defaults, err := config.ReadDefaults(os.Getenv(config.DefaultsVariable))
	switch {
	case err != nil:
	case data == nil:
		cfg, warnings, err = defaults.Load(tree)
	default:
		if cfg, warnings, err = defaults.Parse(data); err == nil {
			err = cfg.LoadMCP(tree)
		}
	}
	return cfg, slices.Concat(defaults.Warnings, warnings), err
}
