package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/git"
)

// removedCode knows which source a change took away. It reads nothing until a deleted test asks.
type removedCode struct {
	check *check
	// byStem finds the files that lost code by their name, byWord by a definition that is gone, and byPath by path.
	byStem, byWord map[string][]*removedSource
	byPath         map[string]*removedSource
	// stems holds, for a directory, the stems of the source files that are still in it.
	stems map[string]map[string]bool
	// growth is how many bytes of code the source gained.
	growth int
}

// removedSource is a source file that was deleted or lost definitions.
type removedSource struct {
	path    string
	deleted bool
	// gone are the definitions that no changed file has any longer; kept are those that this one has.
	gone []string
	kept map[string]bool
}

func definitions(t *filetree.Tree, name string) map[string]bool {
	lang, found := languageOf(name), map[string]bool{}
	blanked := lang.syntax.Blank(t.Text(name))
	for _, match := range findAll(lang.definitions, blanked) {
		from, to := captured(match)
		found[blanked[from:to]] = true
	}
	return found
}

func (r *removedCode) load() {
	c := r.check
	r.byStem, r.byWord = map[string][]*removedSource{}, map[string][]*removedSource{}
	r.byPath, r.stems = map[string]*removedSource{}, map[string]map[string]bool{}
	type versions struct {
		change   git.Change
		old, new map[string]bool
	}
	var files []versions
	introduced := map[string]bool{}
	for _, change := range c.changes {
		class := Classify(c.Config, change.OldPath)
		if class != Source && class != Other {
			continue
		}
		if class == Source {
			r.growth += codeSize(c.after, change.Path) - codeSize(c.before, change.OldPath)
		}
		v := versions{change, definitions(c.before, change.OldPath), definitions(c.after, change.Path)}
		files = append(files, v)
		for _, name := range missingFrom(v.old, v.new) {
			introduced[name] = true
		}
	}
	for _, v := range files {
		s := &removedSource{path: v.change.OldPath, deleted: v.change.Kind == git.Deleted, kept: v.new}
		s.gone = slices.DeleteFunc(missingFrom(v.new, v.old), func(name string) bool { return introduced[name] })
		// Code that was moved or renamed is still there to be tested.
		if (len(s.gone) == 0 || len(v.new) >= len(v.old)) && (!s.deleted || len(v.old) > 0) {
			continue
		}
		r.byPath[s.path] = s
		r.byStem[stem(s.path)] = append(r.byStem[stem(s.path)], s)
		for _, name := range s.gone {
			r.byWord[name] = append(r.byWord[name], s)
		}
	}
}

// sourceShrinks reports whether the change leaves less code than it found.
func (r *removedCode) sourceShrinks() bool {
	if r.byPath == nil {
		r.load()
	}
	return r.growth < 0
}

// codeSize counts a source file's bytes that are not space, a comment or inside a string.
func codeSize(t *filetree.Tree, name string) int {
	return len(strings.Join(strings.Fields(languageOf(name).syntax.Blank(t.Text(name))), ""))
}

var removalWord = regexp.MustCompile(`(?i)\b(remov\w+|drop(s|ped)?|delet\w+|ends?|retir\w+|discontinu\w+|deprecat\w+|revert\w*|abolish\w*|` +
	`withdraw\w*|sunset\w*|stops?|no longer|no more|rid of|is gone)\b`)

// SpeaksOfRemoving reports whether a story's text says that something is to go.
func SpeaksOfRemoving(text string) bool { return removalWord.MatchString(text) }

var importLine = pattern(`^.*(?:\b(?:import|from|require|require_relative|use|source|load|sh|bash)\b|\./).*$`)

// coveredBy returns the file that lost the code that a suite tests, or nothing.
func (r *removedCode) coveredBy(test *suite) string {
	if r.byPath == nil {
		r.load()
	}
	words := wordsOf(test.blanked)
	if test.inline {
		_, tests, _ := strings.Cut(test.blanked, "#[cfg(test)]")
		if s := r.byPath[test.path]; r.check.touched[test.path].Kind == git.Deleted || s != nil && s.exercisedBy(wordsOf(tests)) {
			return test.path
		}
		return ""
	}
	for _, s := range r.byStem[stem(test.path)] {
		if related(test.path, s.path) && (s.deleted || s.exercisedBy(words)) {
			return s.path
		}
	}
	for _, s := range r.usedBy(test, words) {
		// A test named after a file that remains covers that file, whatever else it uses.
		if !r.remains(path.Dir(test.path), test) && !r.remains(path.Dir(s.path), test) {
			return s.path
		}
	}
	return ""
}

// usedBy returns the files that a suite imports or calls, and that have nothing left for it.
func (r *removedCode) usedBy(test *suite, words map[string]bool) []*removedSource {
	var used []*removedSource
	for name := range wordsOf(strings.ReplaceAll(strings.Join(importLine.FindAllString(test.source, -1), "\n"), "-", "_")) {
		for _, s := range r.byStem[stem(name)] {
			if test.lang != golang && (s.deleted && len(s.gone) == 0 || s.exercisedBy(words)) {
				used = append(used, s)
			}
		}
	}
	for name := range words {
		for _, s := range r.byWord[name] {
			if (test.lang == golang || test.lang == java) && related(test.path, s.path) && s.exercisedBy(words) {
				used = append(used, s)
			}
		}
	}
	slices.SortFunc(used, func(a, b *removedSource) int { return strings.Compare(a.path, b.path) })
	return used
}

// exercisedBy reports whether a test with those words uses what is gone from the file, and nothing that is left.
func (s *removedSource) exercisedBy(words map[string]bool) bool {
	for name := range s.kept {
		if words[name] {
			return false
		}
	}
	return slices.ContainsFunc(s.gone, func(name string) bool { return words[name] })
}

func (r *removedCode) remains(dir string, test *suite) bool {
	if r.stems[dir] == nil {
		r.stems[dir] = map[string]bool{}
		for _, entry := range r.check.after.List(dir) {
			if Classify(r.check.Config, path.Join(dir, entry)) == Source {
				r.stems[dir][stem(entry)] = true
			}
		}
	}
	return r.stems[dir][stem(test.path)]
}

var (
	testAffix  = regexp.MustCompile(`^(?:test[_-]|Test)|(?:[_-](?:test|spec)|Tests?|Spec|IT)$`)
	indexStems = set("index mod __init__")
	layoutDirs = set(". src lib app pkg main java kotlin test tests __tests__ spec unit integration bin scripts")
)

// stem returns the name that a test file and its subject share.
func stem(name string) string {
	base, _, _ := strings.Cut(path.Base(name), ".")
	if indexStems[base] && !layoutDirs[path.Base(path.Dir(name))] {
		base = path.Base(path.Dir(name))
	}
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(testAffix.ReplaceAllString(base, "")))
}

// related reports whether a source file lies where the test's subject would.
func related(test, source string) bool {
	if languageOf(test) == golang {
		return path.Dir(test) == path.Dir(source) && languageOf(source) == golang
	}
	if lang := languageOf(test); lang != shell && languageOf(source) != lang && !sourceTypes[path.Ext(source)] {
		return false
	}
	module := func(name string) string {
		dirs := slices.DeleteFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool {
			return layoutDirs[dir] || dir == stem(name)
		})
		return path.Join("/", path.Join(dirs...))
	}
	return path.Dir(test) == path.Dir(source) || strings.HasSuffix(module(source), module(test))
}
