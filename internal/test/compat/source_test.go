package compat

import (
	"bytes"
	"fmt"
	"go/types"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// api lists what the packages outside internal export.
func (b build) api(t *testing.T) (lines []string) {
	var public []string
	for pkg := range strings.FieldsSeq(run(t, b.root, os.Environ(), "go", "list", "-find", "./...")) {
		if !strings.Contains(pkg, "/internal/") && !strings.Contains(pkg, "/cmd/") {
			public = append(public, pkg)
		}
	}
	config := &packages.Config{Context: t.Context(), Dir: b.root, Mode: packages.NeedName | packages.NeedTypes}
	for _, pkg := range must(packages.Load(config, public...))(t) {
		if len(pkg.Errors) > 0 {
			t.Fatal(pkg.Errors)
		}
		for _, name := range pkg.Types.Scope().Names() {
			if object := pkg.Types.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(pkg.Name+"."+name, object)...)
			}
		}
	}
	return lines
}

// describe gives each field and method a line, so that more may be added. An interface is one line, since a new method
// would break those who implement it.
func describe(name string, object types.Object) (lines []string) {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, typeString(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{name + " var " + typeString(object.Type())}
	case *types.Func:
		return []string{name + " " + typeString(object.Type())}
	}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, name+" type struct")
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" field "+typeString(field.Type()))
			}
		}
	} else {
		lines = append(lines, name+" type "+typeString(object.Type().Underlying()))
	}
	for receiver, typ := range map[string]types.Type{name: object.Type(), "(*" + name + ")": types.NewPointer(object.Type())} {
		for method := range types.NewMethodSet(typ).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, receiver+"."+method.Obj().Name()+" "+typeString(method.Type()))
			}
		}
	}
	return lines
}

// parameterName matches the name of a parameter or result, which no caller depends on.
var parameterName = regexp.MustCompile(`(\(|, )\w+ ([^ ])`)

// typeString calls every internal package "internal", since those may move and be renamed.
func typeString(typ types.Type) string {
	return parameterName.ReplaceAllString(types.TypeString(typ, func(pkg *types.Package) string {
		if strings.HasPrefix(pkg.Path(), "ralph/internal/") {
			return "internal"
		}
		return pkg.Name()
	}), "$1$2")
}

// variableInCode matches a variable where code reads or sets it, and not where a message mentions it.
var variableInCode = regexp.MustCompile(`"(RALPH_[A-Z_]+)["=]`)

// variables lists those that the product's code reads or sets. Reading every source file also makes `go test` run
// these tests again when one changes.
func (b build) variables(t *testing.T) (lines []string) {
	source := os.DirFS(b.root)
	err := fs.WalkDir(source, ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != "." && (d.Name() == "testdata" || strings.HasPrefix(d.Name(), ".")) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := fs.ReadFile(source, path)
		for _, m := range variableInCode.FindAllSubmatch(code, -1) {
			lines = append(lines, string(m[1]))
			// The demo, for one, would still set a variable that the server had stopped reading.
			if bytes.Contains(code, []byte("\npackage settings\n")) {
				lines = append(lines, string(m[1])+" is a setting of the server")
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}
