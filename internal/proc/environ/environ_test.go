package environ

import (
	"slices"
	"testing"
)

func TestTheLastEntryCounts(t *testing.T) {
	env := []string{"A=1", "AB=x=y", "A=2", "odd"}
	before := slices.Clone(env)
	if values := Map(env); Get(env, "A") != "2" || Get(env, "B") != "" || values["A"] != "2" || values["AB"] != "x=y" || len(values) != 2 {
		t.Errorf("read %q and %v", Get(env, "A"), values)
	}
	if got := With(env, "A=3", "C=4"); !slices.Equal(got, []string{"AB=x=y", "odd", "A=3", "C=4"}) {
		t.Errorf("With gave %q", got)
	}
	if got := Without(env, "A", "odd"); !slices.Equal(got, []string{"AB=x=y"}) || !slices.Equal(env, before) {
		t.Errorf("Without gave %q, and left %q", got, env)
	}
}
