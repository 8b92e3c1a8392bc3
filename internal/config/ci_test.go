package config

import "testing"

func TestIgnoredChecks(t *testing.T) {
	ci := CI{Ignore: []string{"codecov*", "* / Title", "e2e [chrome]", "test ({mac,win}*)"}}
	for check, want := range map[string]bool{
		"Codecov/patch": true, "PR / lint / title": true, "E2E [chrome]": true, "test (macos, 22)": true,
		"test (linux, 22)": false, "title": false, "my codecov": false,
	} {
		if got := ci.Ignores(check); got != want {
			t.Errorf("%q is ignored: %t", check, got)
		}
	}
}
