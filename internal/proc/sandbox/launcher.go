package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// versionDir matches the name of a directory that holds one release, such as 2026.09.18-7ae6800 or tool-1.2.
var versionDir = regexp.MustCompile(`(^|[-_])v?\d+\.\d+`)

// isLauncher reports whether a program, which PATH has under name, is a script in a directory of its own files.
// A directory that may hold a person's files or logins does not count.
func (f *finder) isLauncher(name, program string) bool {
	dir := filepath.Dir(program)
	own := slices.Contains(f.agents, name) || filepath.Base(dir) == name || versionDir.MatchString(filepath.Base(dir))
	personal := filepath.Dir(dir) == f.home && filepath.Base(dir) != name && !versionDir.MatchString(filepath.Base(dir)) ||
		dir == filepath.Join(f.home, ".local", "share") || len(glob(dir, []string{".git", ".env"})) > 0
	return own && !personal && isScript(program)
}

func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2)) // what cannot be read is none
	return strings.HasPrefix(string(start), "#!")
}
