package record

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	recordPath = "ralph/internal/record"
	prdPath    = "ralph/internal/prd"
)

// stateFields are the fields, by type, that only this package may write to or through. Nil means all of them.
var stateFields = map[string][]string{
	recordPath + ".Record":     {"PRD"},
	recordPath + ".State":      {"Halt", "Finish", "Stories", "Allowance", "Health", "Hint", "Loop", "Discussion", "CI"},
	recordPath + ".Discussion": nil,
	recordPath + ".Story":      nil,
	recordPath + ".Allowance":  nil,
	recordPath + ".Health":     nil,
	recordPath + ".Loop":       nil,
	prdPath + ".Story":         {"Status", "BlockedReason"},
}

func TestOnlyThisPackageChangesState(t *testing.T) {
	mode := packages.NeedName | packages.NeedImports | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Mode: mode}, "ralph/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading the module: %v", err)
	}
	own := 0
	for _, pkg := range loaded {
		// The parsers of stories give them their first status.
		if strings.HasPrefix(pkg.PkgPath, prdPath) {
			continue
		}
		for _, target := range writes(pkg) {
			if !isState(pkg.TypesInfo, target) {
				continue
			}
			if pkg.PkgPath == recordPath {
				own++
				continue
			}
			t.Errorf("%s writes to %s; call a method of package record", pkg.Fset.Position(target.Pos()), types.ExprString(target))
		}
	}
	if own == 0 {
		t.Error("the search does not find even this package's writes")
	}
}

// writes returns everything that a package assigns to, increments, or deletes from.
func writes(pkg *packages.Package) (targets []ast.Expr) {
	for _, file := range pkg.Syntax {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.AssignStmt:
				if node.Tok != token.DEFINE {
					targets = append(targets, node.Lhs...)
				}
			case *ast.IncDecStmt:
				targets = append(targets, node.X)
			case *ast.CallExpr:
				if name := types.ExprString(node.Fun); name == "delete" || name == "clear" {
					targets = append(targets, &ast.IndexExpr{X: node.Args[0], Index: node.Fun})
				}
			}
		}
	}
	return targets
}

// isState reports whether writing to target changes one of stateFields, other than in a local copy.
func isState(info *types.Info, target ast.Expr) bool {
	guarded, shared := false, false
	for {
		switch e := ast.Unparen(target).(type) {
		case *ast.SelectorExpr:
			if field := info.Selections[e]; field != nil {
				guarded, shared = guarded || isStateField(field.Recv(), e.Sel.Name), shared || field.Indirect()
			}
			target = e.X
		case *ast.IndexExpr:
			shared, target = true, e.X
		case *ast.StarExpr:
			guarded, shared, target = guarded || isStateField(info.TypeOf(e), ""), true, e.X
		default:
			return guarded && shared
		}
	}
}

// isStateField reports whether stateFields has that field of a type. The name "" stands for the whole value.
func isStateField(owner types.Type, name string) bool {
	typeName := strings.TrimPrefix(owner.String(), "*")
	if typeName == recordPath+".Tx" {
		typeName = recordPath + ".Record"
	}
	fields, listed := stateFields[typeName]
	return listed && (fields == nil || name == "" || slices.Contains(fields, name))
}
