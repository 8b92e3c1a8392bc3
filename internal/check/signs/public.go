package signs

import (
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/syntax"
)

var (
	// hook is a name that a language or a common library calls, or that is meant for tests.
	hook = regexp.MustCompile(`^(?:main|init|constructor|render|handler|__\w+__|String|Error|Unwrap|Is|As|Len|Less|Swap|Read|Write|Close|Scan|Value|ServeHTTP|RoundTrip|` +
		`(?:Unm|M)arshal\w+|to(?:String|JSON)|GET|POST|PUT|PATCH|DELETE|(?:do|visit)_\w+)$|(?i:test|mock|fake|reset)`)
	// inert are the decorators and attributes that register nothing.
	inert     = regexp.MustCompile(`^(?:@(?:staticmethod|classmethod|(?:functools\.)?(?:lru_)?cache|SuppressWarnings)|#\[(?:allow|inline|must_use))\b`)
	traitImpl = regexp.MustCompile(`^(?:(?:unsafe )?impl\b.* for |(?:pub )?trait )`)
	subclass  = regexp.MustCompile(`^(?:export )?(?:default )?class \w+(?:\([\w.]|.* (?:extends|implements) )`)
	anyClass  = regexp.MustCompile(`^(?:export )?(?:default )?class |\.prototype\.`)
)

// isCalledUnseen reports whether a framework, a base class or the language may call a function without naming it.
func (fn function) isCalledUnseen() bool {
	f := fn.file
	above := f.LineAt(fn.Head.From) - 1
	if above > 0 && f.Around(above) >= 0 && f.Code[f.Around(above)] == '(' {
		above = f.LineAt(f.Around(above))
	}
	decorator, head := f.CodeIn(f.Line(above)), f.CodeIn(fn.Head)
	registered := (strings.HasPrefix(decorator, "@") || strings.HasPrefix(decorator, "#[")) && !inert.MatchString(decorator)
	return registered || hook.MatchString(fn.Name) || strings.HasPrefix(head, "@") || strings.HasPrefix(head, "export default") ||
		f.within(fn.Head.From, traitImpl) || f.within(fn.Head.From, subclass)
}

// isPublic reports whether a function is part of a library's interface, whose callers are elsewhere.
func (c *change) isPublic(fn function) bool {
	f, head := fn.file, fn.file.CodeIn(fn.Head)
	switch f.Language {
	case syntax.Go:
		dir, _ := c.nearest(f.Path, "go.mod")
		return token.IsExported(fn.Name) && !strings.Contains("/"+f.Path, "/internal/") && !goMain.MatchString(f.Code) && !goMain.MatchString(c.text(path.Join(dir, "main.go")))
	case syntax.Rust:
		dir, _ := c.nearest(f.Path, "Cargo.toml")
		return strings.HasPrefix(head, "pub ") && path.Base(f.Path) != "main.rs" && (c.has(path.Join(dir, "src/lib.rs")) || !c.has(path.Join(dir, "src/main.rs")))
	case syntax.Java:
		return strings.HasPrefix(head, "public ") || strings.HasPrefix(head, "protected ") || strings.HasPrefix(head, "default ")
	case syntax.Python:
		return c.isPublicPython(fn)
	case syntax.JavaScript:
		return c.isPublicJavaScript(fn)
	}
	return true
}

func (c *change) isPublicPython(fn function) bool {
	name := fn.file.Path
	reachable := !strings.Contains("/"+name, "/_") || fn.file.within(fn.Head.From, anyClass)
	return !strings.HasPrefix(fn.Name, "_") && (c.isEntryPoint(name) || c.isReExported(name) || reachable && c.isPythonLibrary(name))
}

func (c *change) isPublicJavaScript(fn function) bool {
	f := fn.file
	_, manifest := c.nearest(f.Path, "package.json")
	method := f.within(fn.Head.From, anyClass) && jsEntries.MatchString(manifest) && !strings.Contains(f.CodeIn(fn.Head), "private ")
	return !strings.ContainsAny(fn.Name[:1], "_#") && (method || c.isEntryPoint(f.Path) || c.isReExported(f.Path))
}

var (
	goMain    = pattern(`^package main\b`)
	jsEntries = regexp.MustCompile(`"(?:main|module|exports)"\s*:`)
	scripts   = regexp.MustCompile(`\.scripts\]|console_scripts`)
)

func (c *change) has(name string) bool {
	_, err := c.after.Lstat(name)
	return err == nil
}

// nearest returns the closest manifest of a name above a file, and its folder.
func (c *change) nearest(name, manifest string) (dir, text string) {
	for dir = path.Dir(name); dir != "." && !c.has(path.Join(dir, manifest)); {
		dir = path.Dir(dir)
	}
	return dir, c.text(path.Join(dir, manifest))
}

// isPythonLibrary reports whether a file is in a project that is built for installing, and installs no command.
func (c *change) isPythonLibrary(name string) bool {
	_, project := c.nearest(name, "pyproject.toml")
	_, setup := c.nearest(name, "setup.py")
	return (setup != "" || strings.Contains(project, "[build-system]")) && !scripts.MatchString(project+setup)
}

func stem(name string) string {
	stem, _, _ := strings.Cut(path.Base(name), ".")
	return stem
}

// isEntryPoint reports whether a package's users import a file. A manifest often names the built file, so only the stem is compared.
func (c *change) isEntryPoint(name string) bool {
	switch syntax.Of(name) {
	case syntax.Python:
		return stem(name) == "__init__"
	case syntax.JavaScript:
		_, manifest := c.nearest(name, "package.json")
		named := regexp.MustCompile(`"(?:main|module|source|types|import|require|default|exports|\.[^"]*)"\s*:\s*"(?:[^"]*/)?(?:\*|` + regexp.QuoteMeta(stem(name)) + `)[."]`)
		return stem(name) == "index" || strings.Contains(name, ".d.") || named.MatchString(manifest)
	}
	return false
}

var indexFiles = strings.Fields("__init__.py index.js index.ts index.mjs index.cjs index.tsx")

// isReExported reports whether an index above a file passes on all its names.
func (c *change) isReExported(name string) bool {
	module := regexp.QuoteMeta(stem(name))
	everything := regexp.MustCompile(`\b` + module + ` import \*|(?:export \*.* from |\.\.\.require\(|exports(?:\.\w+)? = require\()['"][^'"]*\b` + module + `[.'"]`)
	return slices.ContainsFunc(append(filetree.Ancestors(name), "."), func(dir string) bool {
		return slices.ContainsFunc(indexFiles, func(index string) bool { return everything.MatchString(c.text(path.Join(dir, index))) })
	})
}
