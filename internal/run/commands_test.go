package run

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"ralph/internal/ui/report"
)

func TestHelpListsExactlyTheCommands(t *testing.T) {
	listed := map[string]bool{}
	for _, match := range regexp.MustCompile("`/ralph ([a-z]+)").FindAllStringSubmatch(report.Help(), -1) {
		listed[match[1]] = true
	}
	if got, want := slices.Sorted(maps.Keys(listed)), slices.Sorted(maps.Keys(commands)); !slices.Equal(got, want) {
		t.Errorf("the help lists %q, and the commands are %q", got, want)
	}
}
