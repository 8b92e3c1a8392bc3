package mutation

import (
	"regexp"
	"strings"

	"ralph/internal/check/syntax"
)

// source is a changed source file, and what in it is behaviour.
type source struct {
	*syntax.File
	// live is Code with all that is not behaviour blanked: types, signatures, imports, annotations and inline tests.
	live string
	// breakable is live with those parts covered by `_` that no test is expected to pin, such as a log line.
	breakable string
}

func pattern(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile("(?m)" + strings.Join(alternatives, "|"))
}

// declarations match the starts of statements that do nothing that a test could watch.
var declarations = map[syntax.Language]*regexp.Regexp{
	syntax.Go: pattern(`^[ \t]*(?:import|package|type)\b`, `^var _ `, `^[ \t]*var \w+ [^=\n]+$`),
	syntax.JavaScript: pattern(`^[ \t]*(?:import\b[^(.]|export\s*(?:type\s*)?[{*]|@\w|['"] +['"];?[ \t\r]*$)`,
		`^[ \t]*(?:export\s+)?(?:declare\s|(?:type|interface)\s+\w)`, `^(?:const|let|var)\s[^=]+=\s*require\(`,
		`^(?:module\.)?exports(?:\.\w+)?\s*=\s*(?:\{[\w\s,]*\}|\w+);?[ \t\r]*$`),
	syntax.Python: pattern(`^[ \t]*(?:import\s|from\s+\S+\s+import\b|@\w|__\w+__\s*=|r?"""|r?'''|if (?:__name__|TYPE_CHECKING)\b)`,
		`^[ \t]*\w+\s*=\s*(?:\w+\.)?(?:TypeVar|NewType|Literal|Union|Optional|Callable)\b`, `^[ \t]*class\s`, `^[ \t]+\w+:[ \t]*[\w.]+(?:\[[^=\n]*\])?(?: \| \w+)*[ \t\r]*$`),
	syntax.Rust: pattern(`^[ \t]*(?:pub(?:\([^)]*\))?\s+)?(?:use|type|struct|enum|extern crate)\s`, `^[ \t]*#!?\[`, `^[ \t]*(?:pub(?:\([^)]*\))?\s+)?mod \w+;`),
	syntax.Java: pattern(`^[ \t]*(?:import|package)\s`, `^[ \t]*@\w+(?:\(|[ \t\r]*$)`, `^.*\bserialVersionUID\b`),
	syntax.Ruby: pattern(`^[ \t]*(?:require|require_relative|include|attr_\w+|class|module)\s`),
}

var (
	// otherDeclarations serves the languages that are not in declarations.
	otherDeclarations = pattern(`^[ \t]*(?:(?:import|package|use|using|source|set)\s|#|--\s|\.\s)`)
	// typeHead is a line that opens a type or its methods.
	typeHead = pattern(`^[ \t]*(?:[a-z]+(?:\([a-z]+\))?[ \t]+)*(?:class|interface|trait|impl|enum|record|mod|namespace)[ <][^{};=\n]*\{?`)

	logCall = `(?:\b(?:\w+\.)*(?:_?[lL]og(?:ger|ging)?|LOG(?:GER)?|slog|klog|console|warnings|tracing)(?:\(\))?(?:\.|::)\w+!?|\b(?:debug|trace|info|warn|error|eprintln)!|\bSystem\.err\.\w+|\bdebug)\(`
	// unpinned match calls, up to their bracket, whose arguments tests seldom check: logs, errors' texts, capacities and waits.
	unpinned = pattern(logCall, `\b(?:errors\.\w+|\w+\.Errorf|panic|\w*(?:Error|Exception|Warning)|Err|expect|context|with_context|map_err)\(`,
		`\b(?:raise|throw(?:\s+new)?)\s+[\w.]+\(`, `\b(?:panic|bail|anyhow|unreachable|todo|unimplemented|(?:debug_)?assert\w*)!\(`,
		`\b(?:make|with_capacity|reserve|Grow|ensureCapacity|[sS]leep|Duration::\w+|getLogger)\(`,
		`\bnew (?:ArrayList|HashMap|HashSet|StringBuilder)(?:<[^()\n]*>)?\(`)
	// tuning matches settings whose exact value is a matter of taste, and Go's test for an error.
	tuning = pattern(`(?i:\b\w*(?:timeout|interval|delay|backoff|capacity|buf(?:fer)?_?size|ttl|stacklevel)\w*)(?::[ \t]*\w+)?[ \t]*(?::?=|:)[ \t]*\d[\w. *]*`,
		`\d+ ?\* ?time\.\w+`, `\b\w*[eE]rr != nil\b`, `\b0o?[0-7]{3}\b`, `^.*>&2.*`)
	logLine     = regexp.MustCompile(`^` + logCall)
	conditional = pattern(`^[ \t]*if\b`)
)

func readSource(name, text string) *source {
	s := &source{File: syntax.Parse(name, text)}
	code := []byte(s.Code)
	s.blankDeclarations(code)
	s.live = string(code)
	s.coverUnpinned(code)
	s.breakable = string(code)
	return s
}

// fill overwrites a span of code, except for its line breaks.
func fill(code []byte, s syntax.Span, with byte) {
	for i := s.From; i < s.To; i++ {
		if code[i] != '\n' {
			code[i] = with
		}
	}
}

func (s *source) blankDeclarations(code []byte) {
	starts := declarations[s.Language]
	if starts == nil {
		starts = otherDeclarations
	}
	for _, at := range starts.FindAllStringIndex(s.Code, -1) {
		fill(code, syntax.Span{From: at[0], To: s.StatementEnd(at[0])}, ' ')
	}
	for _, at := range typeHead.FindAllStringIndex(s.Code, -1) {
		fill(code, syntax.Span{From: at[0], To: at[1]}, ' ')
	}
	for _, fn := range s.Functions {
		fill(code, fn.Head, ' ')
	}
	for n := 1; s.Language == syntax.Rust && n <= s.Lines(); n++ {
		if line := s.Line(n); s.InTest(line.From) {
			fill(code, line, ' ')
		}
	}
}

func (s *source) coverUnpinned(code []byte) {
	for _, at := range unpinned.FindAllStringIndex(s.live, -1) {
		fill(code, syntax.Span{From: at[0], To: s.Closer(at[1]-1) + 1}, '_')
	}
	for _, at := range tuning.FindAllStringIndex(s.live, -1) {
		fill(code, syntax.Span{From: at[0], To: at[1]}, '_')
	}
	// A decision whether to log is as unpinned as the log line.
	for _, at := range conditional.FindAllStringIndex(s.live, -1) {
		body := s.Trim(s.Block(at[1]))
		if logLine.MatchString(s.CodeIn(body)) && s.StatementEnd(body.From) >= body.To-1 {
			fill(code, syntax.Span{From: at[0], To: body.From}, '_')
		}
	}
}

var onlyStructure = regexp.MustCompile(`^(?:[\s(){}\[\],;:"'` + "`" + `]|\b(?:else|try|finally|default|end|fi|done|esac|then|do|pass)\b|\.\.\.)*$`)

// acts reports whether a line holds behaviour: more than declarations, comments and brackets.
func (s *source) acts(n int) bool {
	line := s.Line(n)
	return !onlyStructure.MatchString(s.live[line.From:line.To])
}

var (
	goErrorTest   = regexp.MustCompile(`\bif (?:.*; )?\w*[eE]rr != nil \{$`)
	goErrorReturn = regexp.MustCompile(`(?s)^(?:return(?:$|\s.*[eE]rr)|panic\(|log\.Fatal)`)
)

// passesErrorOn reports whether a line is part of Go's plain `if err != nil { return ..., err }`.
func (s *source) passesErrorOn(n int) bool {
	if s.Language != syntax.Go {
		return false
	}
	head := n
	for range 3 { // from a wrapped argument out to the `if`
		if line := s.Line(head); goErrorTest.MatchString(s.CodeIn(line)) {
			body := s.Trim(s.Block(line.To - 1))
			calls := head == n && strings.Contains(s.CodeIn(line), ";")
			return !calls && goErrorReturn.MatchString(s.CodeIn(body)) && s.StatementEnd(body.From) == body.To
		}
		if s.Around(head) < 0 {
			break
		}
		head = s.LineAt(s.Around(head))
	}
	return false
}
