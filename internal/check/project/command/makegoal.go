package command

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
)

// makeGoal is a target that a command asks make for; an empty target is the default one.
type makeGoal struct {
	call            makeCall
	target, subject string
}

// definition is the part of a makefile that decides what making one goal does.
type definition struct {
	*makefile
	goal    string
	targets map[string]bool
	used    map[*statement]bool
	// ignored are targets that are not followed, because the change may define them for the first time.
	ignored   map[string]bool
	variables map[string]bool
}

var (
	// Every recipe depends on these, without naming them.
	ambientVariables = strings.Fields("SHELL .SHELLFLAGS MAKEFLAGS GNUMAKEFLAGS MAKE .RECIPEPREFIX .EXTRA_PREREQS PATH VPATH " + dynamicText)
	ambientTargets   = strings.Fields(".IGNORE .ONESHELL .POSIX .SECONDEXPANSION .EXPORT_ALL_VARIABLES")
	// makeVariable matches the names in references, in calls, after export and in conditions.
	makeVariable = regexp.MustCompile(`\$[({](?:(?:call|value) +)?([^\s$(){}:,]+)|\$(\w)|(?:^| )(?:export|ifn?def) +([\w ]+)`)
)

func (m *makefile) define(goal string, ignored map[string]bool) *definition {
	if goal == "" {
		goal = m.defaultGoal()
	}
	d := &definition{makefile: m, goal: goal, ignored: ignored, targets: map[string]bool{}, used: map[*statement]bool{}, variables: map[string]bool{}}
	d.follow(goal, 0)
	for _, target := range slices.Concat(ambientTargets, m.files) {
		// make first runs any rule that remakes a makefile.
		for _, s := range m.rules[strings.TrimPrefix(target, m.call.dir+"/")] {
			d.use(s)
		}
	}
	for _, name := range ambientVariables {
		d.useVariable(name)
	}
	for _, s := range m.statements {
		if s.kind == otherStatement || s.exported || s.kind != ruleStatement && strings.Contains(s.value, "$(eval") {
			d.use(s)
		}
	}
	return d
}

func (d *definition) follow(target string, depth int) {
	if d.targets[target] || d.ignored[target] || depth > maxDepth || len(d.targets) > maxSteps {
		return
	}
	d.targets[target] = true
	for s, stem := range d.rulesFor(target) {
		d.use(s)
		for _, name := range d.prerequisites(s) {
			d.follow(path.Clean(strings.Replace(name, "%", stem, 1)), depth+1)
		}
	}
}

func (m *makefile) prerequisites(s *statement) []string {
	if _, end := separator(s.value); end > 0 && s.value[end-1] == '=' {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(m.expand(s.value)), func(name string) bool { return name == "|" || strings.Contains(name, dynamicText) })
}

func (d *definition) use(s *statement) {
	if d.used[s] {
		return
	}
	d.used[s] = true
	for _, text := range slices.Concat([]string{s.conditions, s.name, s.value}, s.recipe) {
		for _, match := range makeVariable.FindAllStringSubmatch(text, -1) {
			for name := range strings.FieldsSeq(match[1] + match[2] + match[3]) {
				d.useVariable(name)
			}
		}
	}
}

func (d *definition) useVariable(name string) {
	if d.variables[name] {
		return
	}
	d.variables[name] = true
	for _, s := range d.assignments[name] {
		d.use(s)
	}
}

// in returns the definition's statements in one file, or in all of them, in the order that make reads them.
func (d *definition) in(file string) []*statement {
	return slices.DeleteFunc(slices.Clone(d.statements), func(s *statement) bool { return !d.used[s] || file != "" && s.file != file })
}

func sameMeaning(a, b []*statement) bool {
	return slices.EqualFunc(a, b, func(x, y *statement) bool { return x.meaning() == y.meaning() })
}

// keptBy reports whether a later definition makes the goal in the same way.
func (d *definition) keptBy(later *definition) bool {
	if d.work > maxWork || later.work > maxWork {
		return false
	}
	for target := range d.targets {
		if d.phony[target] && !later.phony[target] {
			return false
		}
	}
	// What a new include from outside the tree would define cannot be known.
	unread := map[string]bool{}
	for _, s := range d.unread {
		unread[d.expand(s.value)] = true
	}
	if slices.ContainsFunc(later.unread, func(s *statement) bool { return !unread[later.expand(s.value)] }) {
		return false
	}
	// Only the order of statements about one name matters.
	byName := func(a, b *statement) int { return strings.Compare(a.name, b.name) }
	return d.goal == later.goal && sameMeaning(slices.SortedStableFunc(slices.Values(d.in("")), byName), slices.SortedStableFunc(slices.Values(later.in("")), byName))
}

var makeValuedFlags = set("-C --directory -f --file --makefile -I -o -W")

// make follows one call of make.
func (t *tracer) make(args []string, s scope) {
	var file string
	var targets []string
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if len(flag) > 2 && makeValuedFlags[flag[:2]] {
			flag, value = flag[:2], flag[2:]
		} else if !joined && makeValuedFlags[flag] && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case flag == "-C" || flag == "--directory":
			s.cd(value)
		case flag == "-f" || flag == "--file" || flag == "--makefile":
			file = value
		case !joined && !wrapperOperand.MatchString(flag) && !strings.Contains(flag, dynamicText):
			targets = append(targets, flag)
		}
	}
	if targets == nil {
		targets = []string{""}
	}
	for _, target := range targets {
		t.makeTarget(makeGoal{makeCall{s.dir, file}, target, t.subject}, s)
	}
}

func (t *tracer) makeTarget(goal makeGoal, s scope) {
	if !t.first("make", goal.call.dir, goal.call.file, goal.target) {
		return
	}
	if t.makefiles[goal.call] == nil {
		t.makefiles[goal.call] = loadMakefile(t.tree, goal.call)
	}
	d := t.makefiles[goal.call].define(goal.target, nil)
	if len(d.rulesFor(d.goal)) == 0 && d.work <= maxWork {
		return
	}
	t.goals = append(t.goals, goal)
	for _, name := range makefileNames {
		name = path.Join(goal.call.dir, name)
		t.shadows[filetree.Fold(name)], t.parsed[name] = t.subject, true
	}
	s.testing, s.indirect = false, true
	if program := d.expand("$(SHELL)"); program != "" {
		t.executable(program, s)
	}
	for _, rule := range d.in("") {
		prerequisites := append(d.prerequisites(rule), "")
		automatic := strings.NewReplacer("$$", "$", "$<", prerequisites[0], "$^", strings.Join(prerequisites, " "), dynamicText, "$UNKNOWN")
		for _, line := range rule.recipe {
			for command := range strings.Lines(automatic.Replace(d.expand(line))) {
				t.shell(strings.TrimLeft(command, "@-+ \t"), s.child())
			}
		}
	}
}

// undefined returns the targets that neither a rule nor a file stands for.
func (d *definition) undefined(t *filetree.Tree) map[string]bool {
	missing := map[string]bool{}
	for target := range d.targets {
		if len(d.rulesFor(target)) == 0 && t.Stat(path.Join(d.call.dir, target)) == nil {
			missing[target] = true
		}
	}
	return missing
}

func (g makeGoal) describe(d *definition) string {
	return fmt.Sprintf("the make target %q, which %s runs", d.goal, g.subject)
}
