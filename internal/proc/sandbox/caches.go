package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// caches names each tool's directory within Layout.Cache.
var caches = map[string]string{
	"XDG_CACHE_HOME": "xdg", "GOCACHE": "go-build", "GOMODCACHE": "go-mod", "GOLANGCI_LINT_CACHE": "golangci-lint",
	"npm_config_cache": "npm", "pnpm_config_store_dir": "pnpm", "YARN_CACHE_FOLDER": "yarn", "YARN_GLOBAL_FOLDER": "yarn-global",
	"BUN_INSTALL_CACHE_DIR": "bun", "COREPACK_HOME": "corepack", "PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv",
	"CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle", "MAVEN_USER_HOME": "maven",
}

// useCaches points the tools at their directories in dir.
func (e variables) useCaches(dir string) {
	for name, sub := range caches {
		e[name] = filepath.Join(dir, sub)
	}
	if options := strings.TrimSpace(mavenOption(dir) + " " + e[mavenOptions]); options != "" {
		e[mavenOptions] = options
	}
}

const mavenOptions = "MAVEN_OPTS"

// mavenOption returns the option that puts Maven's repository in the caches in dir, since it has no variable.
// Maven splits its options at spaces, so a path that holds one gets none.
func mavenOption(dir string) string {
	if strings.ContainsAny(dir, " \t\n") {
		return ""
	}
	return "-Dmaven.repo.local=" + filepath.Join(dir, caches["MAVEN_USER_HOME"], "repository")
}

// configureCaches writes the settings of tools that read no variable of their own. Before version 11, pnpm reads
// only npm's variables, and npm warns about one that it does not know.
func configureCaches(home string) error {
	dir := filepath.Join(home, ".config", "pnpm")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "rc"), []byte("store-dir=${pnpm_config_store_dir}\n"), 0o600)
}

// moveCaches returns env with the caches that were in one directory in another.
func moveCaches(env []string, from, to string) []string {
	moved := make([]string, len(env))
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if sub, ok := caches[name]; ok && value == filepath.Join(from, sub) {
			entry = name + "=" + filepath.Join(to, sub)
		} else if option := mavenOption(from); name == mavenOptions && option != "" {
			entry = strings.Replace(entry, option, mavenOption(to), 1)
		}
		moved[i] = entry
	}
	return moved
}

// ForgetResults makes the caches in dir fit for another checkout, by taking out the verdicts that they hold.
func ForgetResults(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// golangci-lint keeps findings with their absolute paths. Elsewhere it cannot open those, and so reports findings
	// that a nolint comment or a generated file excuses.
	if err := root.RemoveAll(caches["GOLANGCI_LINT_CACHE"]); err != nil {
		return err
	}
	// Go cannot tell when a file that only a test's child process reads has changed. This is `go clean -testcache`.
	if info, err := root.Lstat(caches["GOCACHE"]); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // Go was not used
	}
	// The old file may be a hard link into other caches.
	name := filepath.Join(caches["GOCACHE"], "testexpire.txt")
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	return root.WriteFile(name, fmt.Appendf(nil, "%d\n", time.Now().UnixNano()), 0o600)
}
