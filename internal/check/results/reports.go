package results

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// fileVersion tells a report that the gate wrote from one that an earlier run left.
type fileVersion struct{ modified, size int64 }

func (r *Recorder) versions(files []string) map[string]fileVersion {
	versions := map[string]fileVersion{}
	for _, file := range files {
		if info, err := r.checkout.Stat(file); err == nil {
			versions[file] = fileVersion{info.ModTime().UnixNano(), info.Size()}
		}
	}
	return versions
}

// written returns those of the files that the gate wrote.
func (r *Recorder) written(files []string) []string {
	now := r.versions(files)
	return slices.DeleteFunc(files, func(file string) bool { return now[file] == r.before[file] })
}

// resultFiles returns the JUnit reports that are in the checkout now.
func (r *Recorder) resultFiles() []string {
	if len(r.gate.Results) > 0 {
		return r.matches(r.gate.Results)
	}
	return surefireReports(r.checkout, ".", maxModuleDepth)
}

// matches returns the regular files that match any of the globs, in order.
func (r *Recorder) matches(globs []string) (files []string) {
	for _, glob := range globs {
		base, _ := doublestar.SplitPattern(glob)
		// A folder that cannot be read holds no reports.
		_ = fs.WalkDir(r.checkout.FS(), path.Clean(base), func(name string, entry fs.DirEntry, err error) error {
			switch {
			case len(files) >= maxFiles:
				return fs.SkipAll
			case err == nil && entry.IsDir() && name != base && !mayHold(glob, name):
				return fs.SkipDir
			case err == nil && entry.Type().IsRegular() && doublestar.MatchUnvalidated(glob, name):
				files = append(files, name)
			}
			return nil
		})
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// mayHold reports whether a directory is worth searching for a glob's files.
func mayHold(glob, dir string) bool {
	if name := path.Base(dir); name == ".git" || name == "node_modules" {
		return strings.Contains(glob, name)
	}
	return strings.Contains(glob, "**") || strings.Count(dir, "/") < strings.Count(glob, "/")
}
