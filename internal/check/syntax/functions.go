package syntax

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// Function is a function or a method that has a body.
type Function struct {
	// Name is empty for a Go literal that is no variable's first value. Other languages' nameless functions are not listed.
	Name string
	// Head is the signature, and Body what is inside the braces or after the colon.
	Head, Body Span
	// Results are the types that it returns, in Go, Rust and Java.
	Results []string
	// Expression is set when the body is one expression with no braces.
	Expression bool
}

// FunctionAt returns the innermost function whose body holds an offset, or nil.
func (f *File) FunctionAt(offset int) *Function {
	for i := len(f.Functions) - 1; i >= 0; i-- {
		if f.Functions[i].Body.Holds(offset) {
			return &f.Functions[i]
		}
	}
	return nil
}

// head finds functions. Its start has the name in a group, and ends with the bracket that opens the parameters, if there
// are any. Its tail matches from after them to where the body starts. Either may have the result's type in a group.
type head struct{ start, tail *regexp.Regexp }

func newHead(start, tail string) head {
	return head{regexp.MustCompile(`(?m)` + start), regexp.MustCompile(`^` + tail)}
}

const (
	generics    = `(?:<[^()\n]*>)?`
	jsResult    = `\s*(?::\s*(?:\{[^{}]*\}|[^{};=\s])(?:[<|&]\s*\{[^{}]*\}|[^{};=])*?)?`
	jsModifiers = `(?:(?:public|private|protected|static|async|override|readonly|get|set)\s+)*`
	jsAssigned  = `^[ \t]*(?:export\s+)?(?:(?:const|let|var)\s+|(?:module\.)?exports\.|[\w.]+\.prototype\.)(?P<name>[\w$]+)\s*(?::[^=\n]+)?=\s*(?:async\s*)?`
	// maxTail bounds the text between a function's parameters and its body.
	maxTail = 400
)

var heads = map[Language][]head{
	Python: {newHead(`^[ \t]*(?:async\s+)?def\s+(?P<name>\w+)(?:\[[^()\n]*\])?\s*\(`, `[^:]*:`)},
	Rust:   {newHead(`^[ \t]*(?:\w+(?:\([^()\n]*\))?[ \t]+|"[ ]*"[ \t]+)*fn\s+(?P<name>\w+)\s*(?:<[^{;]*?>)?\(`, `\s*(?:->\s*(?P<result>(?:[^{;\[]|\[[^\]]*\])+?))?\s*(?:\bwhere\b[^{;]*)?\{`)},
	Java:   {newHead(`^[ \t]*(?:@?\w+[ \t]+)*?(?:<[^()\n]*>[ \t]+)?(?P<result>[\w.]+`+generics+`(?:\[\])*)[ \t]+(?P<name>\w+)[ \t]*\(`, `\s*(?:throws[\w\s.,]+)?\{`)},
	Shell:  {newHead(`^[ \t]*(?:function\s+)?(?P<name>[\w:-]+)[ \t]*\(`, `\s*\{`)},
	Ruby:   {newHead(`^[ \t]*def\s+(?:self\.)?(?P<name>\w+[?!=]?)\(?`, `[^\n;]*`)},
	JavaScript: {
		newHead(`^[ \t]*(?:export\s+(?:default\s+)?)?(?:async\s+)?function\b\s*\*?\s*(?P<name>[\w$]+)\s*`+generics+`\(`, jsResult+`\{`),
		newHead(jsAssigned+`function\b[\s\w*]*\(`, jsResult+`\{`),
		newHead(jsAssigned+`(?:`+generics+`\(|[\w$]+)`, jsResult+`=>\s*\{?`),
		newHead(`^[ \t]*`+jsModifiers+`\*?(?P<name>#?[\w$]+)\s*`+generics+`\(`, jsResult+`\{`),
	},
}

var keywords = strings.Fields("if for while switch catch with function return synchronized new else try record await")

func (f *File) functions() []Function {
	if f.Language == Go {
		return f.goFunctions()
	}
	var found []Function
	for _, h := range heads[f.Language] {
		for _, match := range h.start.FindAllStringSubmatchIndex(f.Code, maxItems) {
			if fn, ok := f.function(h, match); ok {
				found = append(found, fn)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Function) int { return a.Head.From - b.Head.From })
	return found
}

func (f *File) function(h head, match []int) (Function, bool) {
	after := match[1]
	if f.Code[after-1] == '(' {
		after = f.Closer(after-1) + 1
	}
	rest := f.Code[after:min(len(f.Code), after+maxTail)]
	tail := h.tail.FindStringSubmatchIndex(rest)
	if tail == nil {
		return Function{}, false
	}
	name := string(h.start.ExpandString(nil, "$name", f.Code, match))
	result := string(h.tail.ExpandString(h.start.ExpandString(nil, "$result", f.Code, match), "$result", rest, tail))
	if (f.Language == Java || f.Language == JavaScript) && (slices.Contains(keywords, name) || slices.Contains(keywords, result)) {
		return Function{}, false
	}
	open := after + tail[1]
	fn := Function{Name: name, Head: f.Trim(Span{match[0], open})}
	if result != "" {
		fn.Results = []string{result}
	}
	switch {
	case f.Language == Python || f.Language == Ruby:
		fn.Body = Span{open, max(open, f.indentedEnd(f.LineAt(fn.Head.From)))}
	case f.Code[open-1] == '{':
		fn.Body = Span{open, max(open, f.Closer(open-1))}
	default:
		fn.Body, fn.Expression = Span{open, f.StatementEnd(open)}, true
	}
	return fn, true
}

func (f *File) goFunctions() (found []Function) {
	file, _ := parser.ParseFile(token.NewFileSet(), "", f.Text, parser.SkipObjectResolution) // a file with errors still has most of its functions
	offset := func(p token.Pos) int { return min(max(0, int(p-file.FileStart)), len(f.Text)) }
	add := func(name string, signature *ast.FuncType, body *ast.BlockStmt) {
		if body == nil || body.Rbrace <= body.Lbrace || len(found) == maxItems {
			return
		}
		open := offset(body.Lbrace + 1)
		fn := Function{Name: name, Head: Span{offset(signature.Pos()), open}, Body: Span{open, offset(body.Rbrace)}}
		for i := 0; signature.Results != nil && i < len(signature.Results.List); i++ {
			field := signature.Results.List[i]
			from := offset(field.Type.Pos())
			kind := f.Text[from:max(from, offset(field.Type.End()))]
			fn.Results = append(fn.Results, slices.Repeat([]string{kind}, max(1, len(field.Names)))...)
		}
		found = append(found, fn)
	}
	names := map[ast.Expr]string{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch fn := node.(type) {
		case *ast.FuncDecl:
			add(fn.Name.Name, fn.Type, fn.Body)
		case *ast.ValueSpec:
			if len(fn.Names) == 1 && len(fn.Values) == 1 {
				names[fn.Values[0]] = fn.Names[0].Name
			}
		case *ast.FuncLit:
			add(names[fn], fn.Type, fn.Body)
		}
		return true
	})
	return found
}
