package prd

import (
	"cmp"
	"regexp"
	"strings"
)

// Type is the kind of change that a story makes, which says what evidence to expect of it.
type Type string

// The types of a story.
const (
	Feat     Type = "feat"
	Fix      Type = "fix"
	Test     Type = "test"
	Docs     Type = "docs"
	Refactor Type = "refactor"
	Chore    Type = "chore"
)

// TypeOf reads a type's name in any letter case. It is empty for any other text.
func TypeOf(text string) Type {
	switch t := Type(strings.ToLower(unwrap(strings.TrimSpace(text)))); t {
	case Feat, Fix, Test, Docs, Refactor, Chore:
		return t
	}
	return ""
}

// ExpectedType returns the declared type, or else the one that the title suggests, or else Feat.
func (s Story) ExpectedType() Type {
	title := strings.ToLower(oneLine(s.Title))
	return cmp.Or(s.Type, typeByPrefix(title), typeByWording(title), Feat)
}

// prefixTypes maps the prefixes of conventional commits.
var prefixTypes = map[string]Type{
	"feat": Feat, "feature": Feat,
	"fix": Fix, "bug": Fix, "bugfix": Fix, "hotfix": Fix,
	"test": Test, "tests": Test,
	"docs": Docs, "doc": Docs, "documentation": Docs, "readme": Docs,
	"refactor": Refactor, "perf": Refactor, "style": Refactor, "cleanup": Refactor,
	"chore": Chore, "ci": Chore, "build": Chore, "deps": Chore, "release": Chore,
}

var (
	// conventionalPrefix matches "fix:", "fix(parser)!:" and "[fix]".
	conventionalPrefix = regexp.MustCompile(`^(?:(\w+)(?:\(([^()]*)\))?!?:|\[(\w+)\])`)
	// areaPrefix matches what projects put before a subject to say where the change is: "net/http: " or "[parser] ".
	areaPrefix = regexp.MustCompile(`^(?:[\w./,-]+:|\[[^\[\]]*\])\s+`)
)

func typeByPrefix(title string) Type {
	m := conventionalPrefix.FindStringSubmatch(title)
	if m == nil {
		return ""
	}
	t := prefixTypes[m[1]+m[3]]
	// "fix(docs):" repairs no behaviour.
	if scope := prefixTypes[m[2]]; t == Fix && (scope == Docs || scope == Test || scope == Chore) {
		return scope
	}
	return t
}

// Parts of the wordings. A noun counts only where it ends its phrase: "Add tests for x" is about tests, and "Add a
// test runner" is not.
const (
	editVerb  = `^(?:add|write|update|improve|extend|expand|increase|raise|fix|correct|clarify|reword|rewrite|revise|remove)(?:s|e?d)? `
	fewWords  = `(?:(?:an?|the|some|few|more|missing|new) )*(?:[\w./'` + "`" + `-]+ )?`
	phraseEnd = `(?:$|[.,:;] |\.$| \(| (?:for|of|in|on|to|that|about|around|covering|with|when)\b)`
	testNoun  = `(?:tests?|test cases?|test coverage|coverage|benchmarks?)`
	docsNoun  = `(?:docs?|documentation|readme|changelog|docstrings?|(?:doc|code) comments?|godoc|jsdoc|[\w./-]+\.(?:md|rst))`
)

// wordings are tried in order on a title in lower case.
var wordings = []struct {
	pattern *regexp.Regexp
	means   Type
}{
	{regexp.MustCompile(`^(?:fix|correct)(?:e?s|e?d)? ` + fewWords + `(?:typos?|spelling|grammar)\b|^typos?\b`), Docs},
	{regexp.MustCompile(editVerb + fewWords + testNoun + phraseEnd), Test},
	{regexp.MustCompile(`^test (?:the|that|an?|how|what|whether|for|every|each|all)\b|^cover .* with tests$|^deflake\b`), Test},
	{regexp.MustCompile(editVerb + fewWords + docsNoun + phraseEnd), Docs},
	{regexp.MustCompile(`^document (?:upload|download|viewer|editor|preview|sharing|search|list|storage)$`), Feat},
	{regexp.MustCompile(`^document(?:ed)? |^(?:describe|explain|mention) .* in (?:the )?` + docsNoun + `\.?$`), Docs},
	{regexp.MustCompile(`^(?:refactor|tidy|simplify|restructure|reorgani[sz]e|reformat|deduplicate|clean ?up)(?:s|e?d|ing)?\b`), Refactor},
	// "Rename a list" is something that a user will do.
	{regexp.MustCompile(`^rename (?:an?|my|your) `), Feat},
	{regexp.MustCompile(`^rename[sd]? |^(?:remove|delete|drop) (?:the |an? )?(?:unused|dead|unreachable|redundant)\b`), Refactor},
	{regexp.MustCompile(`^extract .* (?:helper|function|method|module|package)s?\.?$|^move .* (?:its|their) own (?:file|module|package)`), Refactor},
	{regexp.MustCompile(`^bump(?:s|ed)? |^(?:update|upgrade|pin) (?:\S+ to (?:version |v)?\d|(?:\S+ )?(?:dependenc(?:y|ies)|deps)\b)`), Chore},
	{regexp.MustCompile(`^release v?\d|` + editVerb + fewWords + `(?:ci|\.gitignore|\.editorconfig|(?:ci|github actions) workflow)` + phraseEnd), Chore},
	{regexp.MustCompile(`^(?:fix|repair|correct)(?:e?s|e?d)?\b`), Fix},
}

func typeByWording(title string) Type {
	title = areaPrefix.ReplaceAllString(title, "")
	for _, w := range wordings {
		if w.pattern.MatchString(title) {
			return w.means
		}
	}
	return ""
}
