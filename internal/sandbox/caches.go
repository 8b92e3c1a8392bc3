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
func (e environ) useCaches(dir string) {
	for name, sub := range caches {
		e[name] = filepath.Join(dir, sub)
	}
	// Maven has no variable for its repository. It splits its options at spaces, but expands variables in this one.
	e["MAVEN_OPTS"] = strings.TrimSpace("-Dmaven.repo.local=${env.MAVEN_USER_HOME}/repository " + e["MAVEN_OPTS"])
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
		}
		moved[i] = entry
	}
	return moved
}

// ExpireTestResults keeps the caches in dir from answering for a test that they have seen pass, as
// `go clean -testcache` does. Go cannot tell when a file that only a test's child process reads has changed.
func ExpireTestResults(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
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
