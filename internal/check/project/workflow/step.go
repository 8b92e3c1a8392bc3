package workflow

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rhysd/actionlint"
	"go.yaml.in/yaml/v3"
)

// expandSteps returns the steps that run and must pass, with those of the repository's own actions in their place.
// Each starts from the settings in shared.
func (r *reader) expandSteps(outer contexts, steps []*actionlint.Step, shared Step, depth int) (expanded []Step) {
	c := maps.Clone(outer)
	for _, s := range steps {
		if r.steps++; s == nil || r.steps > maxSteps {
			continue
		}
		step := shared
		step.Env = c.environment(shared.Env, s.Env)
		if !c.allows(s.If) || c.isSet(s.ContinueOnError) {
			continue
		}
		step.Name, step.Timeout = c.expand(s.Name), cmp.Or(minutes(s.TimeoutMinutes), shared.Timeout)
		own := maps.Clone(step.Env)
		maps.DeleteFunc(own, func(name, value string) bool { return shared.Env[name] == value })
		switch exec := s.Exec.(type) {
		case *actionlint.ExecRun:
			step.Run = strings.ReplaceAll(c.expand(exec.Run), "\r\n", "\n")
			step.Shell, step.Dir = cmp.Or(c.expand(exec.Shell), shared.Shell), cmp.Or(c.expand(exec.WorkingDirectory), shared.Dir)
			step.Secrets = slices.Concat(shared.Secrets, secretsIn(own, step.Run))
			expanded = append(expanded, step)
		case *actionlint.ExecAction:
			step.Shell, step.Dir, step.Secrets = "", "", slices.Concat(shared.Secrets, secretsIn(own))
			expanded = append(expanded, r.action(c, exec, step, depth)...)
		}
	}
	return expanded
}

// environment returns the variables of outer with those of env, and makes them the env context.
func (c contexts) environment(outer map[string]string, env *actionlint.Env) map[string]string {
	all := map[string]string{}
	maps.Copy(all, outer)
	if c["env"] = table(outer); env != nil {
		for _, variable := range env.Vars {
			all[variable.Name.Value] = c.expand(variable.Value)
		}
		c["env"] = table(all)
	}
	return all
}

// table returns an object with the entries of all the maps; a later one wins.
func table(all ...map[string]string) value {
	v := value{fields: map[string]value{}}
	for _, entries := range all {
		for name, entry := range entries {
			v.fields[strings.ToLower(name)] = text(entry)
		}
	}
	return v
}

func minutes(f *actionlint.Float) time.Duration {
	if f == nil {
		return 0
	}
	return time.Duration(f.Value * float64(time.Minute))
}

// localPath returns the path that a `uses` names in the repository itself.
func localPath(uses string) (string, bool) {
	return path.Clean(uses[min(2, len(uses)):]), strings.HasPrefix(uses, "./") || strings.HasPrefix(uses, "$/")
}

func actionStep(step Step, uses string, with map[string]string) Step {
	name, ref, _ := strings.Cut(uses, "@")
	step.Uses, step.Ref, step.With = strings.ToLower(name), ref, with
	return step
}

func (r *reader) action(c contexts, exec *actionlint.ExecAction, step Step, depth int) []Step {
	with := map[string]string{}
	for name, input := range exec.Inputs {
		with[name] = c.expand(input.Value)
	}
	uses := c.expand(exec.Uses)
	dir, local := localPath(uses)
	if !local {
		return []Step{actionStep(step, uses, with)}
	}
	file := path.Join(dir, "action.yml")
	if !r.tree.IsFile(file) {
		file = path.Join(dir, "action.yaml")
	}
	defaults, w := r.composite(file)
	if w == nil || len(inFileOrder(w)) == 0 || depth == maxNesting {
		return nil
	}
	for name, fallback := range defaults {
		defaults[name] = c.resolve(fallback).text
	}
	inner := maps.Clone(c)
	inner["inputs"] = table(defaults, with)
	inner["github"] = partial(maps.Clone(c["github"].fields))
	inner["github"].fields["action_path"] = text("$GITHUB_WORKSPACE/" + dir)
	return r.expandSteps(inner, inFileOrder(w)[0].Steps, step, depth+1)
}

// composite reads an action's steps as a workflow of one job, since the parser knows no other home for steps.
// It returns nil for an action of another kind.
func (r *reader) composite(file string) (defaults map[string]string, w *actionlint.Workflow) {
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct{ Steps []map[string]any }
	}
	source := r.tree.Text(file)
	if len(source) > maxSize || yaml.Unmarshal([]byte(source), &action) != nil || len(action.Runs.Steps) == 0 {
		return nil, nil
	}
	var verbatim struct{ Runs struct{ Steps yaml.Node } }
	if yaml.Unmarshal([]byte(source), &verbatim) != nil {
		return nil, nil
	}
	// The steps go in as a node, which keeps a version such as 3.10 as it was written.
	wrapped, err := yaml.Marshal(map[string]map[string]map[string]*yaml.Node{"jobs": {"action": {"steps": &verbatim.Runs.Steps}}})
	if err != nil {
		return nil, nil
	}
	defaults = map[string]string{}
	for name, input := range action.Inputs {
		defaults[name] = input.Default
	}
	return defaults, r.load(file, string(wrapped))
}
