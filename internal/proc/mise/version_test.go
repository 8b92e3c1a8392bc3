package mise

import (
	"strings"
	"testing"

	"ralph/internal/config"
)

func TestTheBestReleaseIsChosen(t *testing.T) {
	served := map[string]string{
		"node":        "18.20.5 20.9.0 20.20.2 22.13.0 22.17.0 22.17.1 22.22.3 24.16.0 25.8.2 26.10.0",
		"python":      "3.8.20 3.9.1 3.10.2 3.10.22 3.13.16 3.14.8 3.15.1",
		"go":          "1.22.0 1.22.9 1.22.12 1.23.12",
		"java":        "8.0.412 11.0.1 17.0.9 21.0.6 23.0.2 25.0.2",
		"pnpm":        "9.1.0 9.15.9 10.2.0 11.0.0-rc.1",
		"erlang":      "26.2.5 26.2.5.1 26.2.5.13",
		"elixir":      "1.17.3 1.18.4",
		"staticcheck": "0.5.1 0.6.0 0.6.1",
	}
	for _, c := range []struct{ name, version, want string }{
		{"node", "22", "22.22.3"},
		{"node", "v22.17.0", "22.17.0"},
		{"node", "25", "25.8.2"},
		{"node", "^20 || ^22", "22.22.3"},
		{"node", ">=18 <22", "20.20.2"},
		{"node", ">=18", "24.16.0"},
		{"node", ">=25", "26.10.0"},
		{"node", "lts", "24.16.0"},
		{"node", "", "24.16.0"},
		{"node", "latest", "26.10.0"},
		{"node", "22.14.0", "nearest 22.17.0"},
		{"node", "22.17.5", "nearest 22.17.1"},
		{"node", "20.21", "nearest 20.20.2"},
		{"node", "16", "none"},
		{"node", "nightly", "nearest 26.10.0"},
		{"python", "3.10", "3.10.22"},
		{"python", "3.1", "nearest 3.8.20"},
		{"python", ">=3.9,<4", "3.14.8"},
		{"python", ">=3.9, !=3.14.*", "3.13.16"},
		{"python", "~=3.10", "3.14.8"},
		{"python", "~=3.10.1", "3.10.22"},
		{"python", "==3.13.*", "3.13.16"},
		{"go", "1.22.x", "1.22.12"},
		{"go", "1.22.7", "nearest 1.22.9"},
		{"go", "stable", "1.23.12"},
		{"go", "oldstable", "1.22.12"},
		{"java", "temurin-17.0.9+9", "17.0.9"},
		{"java", "1.8", "8.0.412"},
		{"java", ">=11", "21.0.6"},
		{"pnpm", "9.1.0+sha512.abc", "9.1.0"},
		{"pnpm", "", "9.15.9"},
		{"pnpm", "latest", "10.2.0"},
		{"pnpm", "11.0.0-rc.1", "11.0.0-rc.1"},
		{"erlang", "26.2.5.13", "26.2.5.13"},
		{"elixir", "1.17.3-otp-27", "1.17.3"},
		{"staticcheck", "2025.1.1", "0.6.1"},
	} {
		r, err := newRequest(config.Tool{Name: c.name, Version: c.version})
		if err != nil {
			t.Fatalf("%s %s: %v", c.name, c.version, err)
		}
		var releases []release
		for text := range strings.FieldsSeq(served[c.name]) {
			releases = append(releases, release{text: text, version: parseVersion(text)})
		}
		got := "none"
		if matching := r.want.matching(releases, r.line); len(matching) > 0 {
			got = matching[0].text
		} else if nearest := r.want.nearest(releases); len(nearest) > 0 {
			got = "nearest " + nearest[0].text
		}
		if got != c.want {
			t.Errorf("%s %q gives %s, want %s", c.name, c.version, got, c.want)
		}
	}
}

func TestGoClonesNoRepository(t *testing.T) {
	for proxies, want := range map[string]string{
		"": "https://proxy.golang.org", "https://a.example|https://b.example,direct": "https://a.example,https://b.example", "direct": "off",
	} {
		if got := withoutDirect(proxies); got != want {
			t.Errorf("GOPROXY=%s becomes %s, want %s", proxies, got, want)
		}
	}
}
