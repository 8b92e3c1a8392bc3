package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/proc/environ"
)

var (
	// plainVariables are passed on as they are, like LC_*.
	plainVariables = []string{
		"PATH", "LANG", "LANGUAGE", "TZ", "USER", "LOGNAME",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"GOTOOLCHAIN", "GOFLAGS", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "CGO_ENABLED",
		"PYENV_ROOT", "PYENV_VERSION", "RBENV_ROOT", "RBENV_VERSION", "NVM_DIR", "ASDF_DIR", "ASDF_DATA_DIR",
		"MISE_DATA_DIR", "CONDA_PREFIX", "RUSTUP_TOOLCHAIN", "LD_LIBRARY_PATH", "DEVELOPER_DIR", "SDKROOT",
	}
	// pathVariables are passed on, and what they name is readable.
	pathVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
		"NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
		"GOROOT", "RUSTUP_HOME", "JAVA_HOME", "DOTNET_ROOT", "ANDROID_HOME", "PLAYWRIGHT_BROWSERS_PATH", "LOCALE_ARCHIVE",
	}
	// mirrorVariables are passed on unless a URL in them holds a credential.
	mirrorVariables = []string{
		"GOPROXY", "NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY", "PIP_INDEX_URL",
		"PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "MISE_CONDA_CHANNEL",
	}
	urlCredential = regexp.MustCompile(`://[^/\s]*@`)
)

// variables is an environment by name.
type variables map[string]string

// get returns a variable, or the default that its tool would no longer find under a private HOME.
func (e variables) get(name string) string {
	if name == "RUSTUP_HOME" && e[name] == "" && filepath.IsAbs(e["HOME"]) {
		dir := filepath.Join(e["HOME"], ".rustup")
		if _, err := os.Stat(dir); err == nil {
			return dir
		}
	}
	return e[name]
}

// allow returns the environment of a layout's commands, sorted.
func (e variables) allow(l Layout) ([]string, error) {
	env := variables{"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
	for _, name := range append(slices.Collect(maps.Keys(e)), pathVariables...) {
		if value := e.get(name); value != "" && Passes(name, value) {
			env[name] = value
		}
	}
	for _, name := range l.Grant {
		if err := checkGrant(name); err != nil {
			return nil, err
		}
		if value, ok := e[name]; ok {
			env[name] = value
		}
	}
	env.useCaches(l.Cache)
	maps.Copy(env, variables{
		"HOME": l.Home, "TMPDIR": l.Temp, "CI": "true", "GIT_TERMINAL_PROMPT": "0",
		"GIT_AUTHOR_NAME": "Ralph", "GIT_AUTHOR_EMAIL": "ralph@localhost",
		"GIT_COMMITTER_NAME": "Ralph", "GIT_COMMITTER_EMAIL": "ralph@localhost",
	})
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list, nil
}

// Passes reports whether commands get a variable of Ralph's own environment without a grant.
func Passes(name, value string) bool {
	if slices.Contains(mirrorVariables, name) {
		return !urlCredential.MatchString(value)
	}
	return strings.HasPrefix(name, "LC_") || slices.Contains(plainVariables, name) || slices.Contains(pathVariables, name)
}

// Mirrors returns the URLs of the package mirrors that an environment names.
func Mirrors(env []string) (urls []string) {
	for _, name := range mirrorVariables {
		urls = append(urls, strings.FieldsFunc(environ.Get(env, name), func(r rune) bool { return strings.ContainsRune(",| \t\r\n", r) })...)
	}
	return append(urls, strings.Fields(environ.Get(env, "GOSUMDB"))...)
}
