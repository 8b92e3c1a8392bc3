package config

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// DefaultsVariable names the operator's file of defaults.
const DefaultsVariable = "RALPH_DEFAULTS_FILE"

// Defaults are the operator's values, which a repository's ralph.json overrides key by key. The zero value has none.
type Defaults struct {
	text []byte
	// Warnings are about the file's unknown keys.
	Warnings []string
}

// ReadDefaults reads and checks a file in the form of ralph.json. An empty path gives no defaults.
func ReadDefaults(path string) (Defaults, error) {
	if path = strings.TrimSpace(path); path == "" {
		return Defaults{}, nil
	}
	file, err := os.Open(path)
	var d Defaults
	if err == nil {
		defer file.Close()
		d.text, err = io.ReadAll(io.LimitReader(file, MaxSize+1))
	}
	if err != nil {
		return Defaults{}, fmt.Errorf("%w; correct %s, or unset it", err, DefaultsVariable)
	}
	d.Warnings, err = apply(newDraft().rule(), DefaultsVariable, d.text)
	return d, err
}
