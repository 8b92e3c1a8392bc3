package signs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/syntax"
	"ralph/internal/record"
)

var (
	// refusal is code that fails instead of doing its work.
	refusal = pattern(`\braise NotImplemented(?:Error)?\b`, `\b(?:todo|unimplemented)!\s*[(\[{]`, `\bnew NotImplemented\w*`, `\bTODO\((?:"|\)[ \t\r]*$)`,
		`\b(?:panic!?|bail!|Err|errors\.New|Errorf|\w*(?:Error|Exception)|throw|raise)[( ]\s*f?["'`+"`"+`](?i:[^"'\n]*(?:\bnot (?:yet )?implemented|\bunimplemented|\bimplement (?:me|this))|todo\b|stub\b)`)
	// deliberate is the wording of a refusal that is meant to stay.
	deliberate = regexp.MustCompile(`(?i)support(?:ed|s)?\b|subclass|overrid|abstract|must (?:be )?implement|cannot|can't|platform|windows|unexpected|unknown|invalid`)
	baseClass  = regexp.MustCompile(`^(?:export )?(?:abstract class|class (?:\w*(?:Base|Abstract|Mixin|Interface)|.*\b(?:ABC|ABCMeta|Protocol)\b))`)

	marker = regexp.MustCompile(`\b(?:TODO|FIXME|XXX|HACK)\b|^\W*(?i:todo|fixme)\b`)
	// admission is what makes a TODO say that the work is not done, and confession says so with no TODO.
	admission = regexp.MustCompile(`(?i)\b(?:implement(?:ed)?|real|actual|stub(?:bed)?|placeholder|hard-?cod\w+|fake|dummy|fill (?:this |it )?in|finish|` +
		`wire (?:it |this )?(?:up|in)|unfinished|incomplete)\b`)
	confession = regexp.MustCompile(`(?i)\bin (?:a|the) (?:real|full|production) (?:implementation|app|application|system)\b|` +
		`\b(?:placeholder|stub|dummy|fake) (?:implementation|logic|for now)\b|\bhard-?cod\w+ (?:\w+ ){0,3}for (?:now|the tests?)\b|` +
		`\bfor now,? (?:we )?(?:just |always )?(?:hard-?code|return (?:a |an |the )?(?:fixed|constant|hard|dummy|fake|mock|placeholder))|` +
		`\bto (?:make|get) the tests? (?:to )?pass\b|^\W*(?:not (?:yet )?implemented(?: yet)?|stub|placeholder)\W*$`)
	// later is a plan that waits for something, beside work that is done.
	later = regexp.MustCompile(`(?i)\b(?:once|when|after|if|until|maybe|consider|could|remove|drop|deprecated?|v\d+)\b|\?`)
	// idle is a body that does nothing but return a constant.
	idle = regexp.MustCompile(`^(?:\s|;|,|pass|\.\.\.|return|nil|null|None|undefined|(?i:true|false)|-?[\d.]+|" *"|' *'|\[\]|\{\}|Ok|Some|[()])*$`)
)

// stubs gives one note for each function that refuses to do its work, or has a comment which admits that it does not.
func stubs(c *change, f *file) (notes []record.Note) {
	seen := map[*syntax.Function]bool{}
	add := func(offset int, format, text string) {
		if fn := f.owner(offset); !seen[fn] {
			seen[fn] = true
			notes = append(notes, f.note(offset, fmt.Sprintf(format, f.holder(offset), quote(text))))
		}
	}
	for _, at := range f.productMatches(refusal) {
		statement, fn := f.Text[at[0]:f.StatementEnd(at[0])], f.FunctionAt(at[0])
		if len(notes) < maxNotes && !deliberate.MatchString(statement) && (fn == nil || !c.isAbstract(f, fn)) {
			add(at[0], "%s is a stub: it has %s.", statement)
		}
	}
	for _, comment := range f.Comments {
		if len(notes) < maxNotes && f.adds(comment.From) && !f.InTest(comment.From) && f.admits(comment) {
			add(comment.From, "%s has a comment that says it is not done: %s.", strings.Trim(f.TextIn(comment), "/*#. \t\r\n"))
		}
	}
	return notes
}

// isAbstract reports whether a function is a method that others are meant to replace.
func (c *change) isAbstract(f *file, fn *syntax.Function) bool {
	if strings.Contains(f.CodeIn(f.Line(f.LineAt(fn.Head.From)-1)), "abstract") || f.within(fn.Head.From, baseClass) {
		return true
	}
	return slices.ContainsFunc(c.sources, func(other *file) bool {
		return slices.ContainsFunc(other.Functions, func(namesake syntax.Function) bool {
			return fn.Name != "" && namesake.Name == fn.Name && other.Language != syntax.Go && other.Language != syntax.Rust && !refusal.MatchString(other.TextIn(namesake.Body))
		})
	})
}

// admits reports whether a comment says that the code beside it does not do its work.
func (f *file) admits(comment syntax.Span) bool {
	text, fn := f.TextIn(comment), f.owner(comment.From)
	at := marker.FindStringIndex(text)
	if at == nil {
		return fn != nil && confession.MatchString(text)
	}
	plan, _, _ := strings.Cut(text[at[0]:], "\n")
	if confession.MatchString(plan) {
		return true
	}
	return !later.MatchString(plan) && admission.MatchString(plan) || fn != nil && idle.MatchString(f.CodeIn(fn.Body))
}
