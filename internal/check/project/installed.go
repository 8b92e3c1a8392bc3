package project

import (
	"os"
	"path/filepath"
	"slices"
)

func onDisk(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}

// ProgramDirs returns where setup has put the programs of a project on disk: those that go before the rest of PATH, and
// those that go after it. Only a Python project's own .venv goes first, as activating it would put it, so that nothing
// else in an ignored directory can stand in for an installed program.
func ProgramDirs(dir string) (first, last []string) {
	if venv := filepath.Join(dir, ".venv", "bin"); onDisk(dir, ".venv", "pyvenv.cfg") {
		if slices.ContainsFunc(pythonManifests, func(name string) bool { return onDisk(dir, name) }) {
			first = append(first, venv)
		} else {
			last = append(last, venv)
		}
	}
	if onDisk(dir, "node_modules", ".bin") {
		last = append(last, filepath.Join(dir, "node_modules", ".bin"))
	}
	return first, last
}

// AwaitsInstall reports whether setup has yet to bring the programs of a project on disk.
func AwaitsInstall(dir string) bool {
	return onDisk(dir, "package.json") && !onDisk(dir, "node_modules") || onDisk(dir, "pyproject.toml") && !onDisk(dir, ".venv")
}
