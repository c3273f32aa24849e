package main

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
)

// eventTypes gives the types that the core emits. A webhook must be able to ask for each.
func eventTypes(t *testing.T) []string {
	emitted := flowsOf(readSource(t, "internal/scheduler")).textsOf("internal/records.Type")
	// The core returns with this outcome before it emits, which flows do not see.
	emitted = without(emitted, []string{"job." + scheduler.Unchanged})
	known := flowsOf(readSource(t, "internal/webhook")).textsOf("internal/webhook.eventTypes")
	if odd := slices.Concat(without(emitted, known), without(known, emitted)); odd != nil {
		t.Errorf("either the core emits these or internal/webhook lists them, but not both: %s", strings.Join(odd, ", "))
	}
	return append(emitted, client.EventsMissed)
}

// flows has all that a package ever puts into each variable, parameter and field.
type flows struct {
	*source
	into map[types.Object][]ast.Expr
}

func flowsOf(s *source) flows {
	f := flows{s, map[types.Object][]ast.Expr{}}
	put := func(object types.Object, value ast.Expr) {
		if object != nil {
			f.into[object] = append(f.into[object], value)
		}
	}
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.AssignStmt:
				for i, value := range n.Rhs {
					put(f.objectOf(n.Lhs[i]), value)
				}
			case *ast.ValueSpec:
				for i, value := range n.Values {
					put(f.objectOf(n.Names[i]), value)
				}
			case *ast.KeyValueExpr:
				put(f.objectOf(n.Key), n.Value)
			case *ast.CallExpr:
				if called, ok := f.objectOf(n.Fun).(*types.Func); ok && !called.Signature().Variadic() {
					for i, value := range n.Args {
						put(called.Signature().Params().At(i), value)
					}
				}
			}
		}
	}
	return f
}

func (f flows) objectOf(e ast.Expr) types.Object {
	switch e := e.(type) {
	case *ast.Ident:
		return f.ObjectOf(e)
	case *ast.SelectorExpr:
		return f.ObjectOf(e.Sel)
	}
	return nil
}

// textsOf gives the texts that a variable or field may hold. Its name follows the directory of its package.
func (f flows) textsOf(name string) (texts []string) {
	for object, values := range f.into {
		if object.Pkg() != nil && strings.HasSuffix(object.Pkg().Path()+"."+object.Name(), name) {
			texts = append(texts, f.texts(values, nil)...)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// texts follows constants through sums and lists, and gives "?" for what it cannot follow.
func (f flows) texts(values []ast.Expr, passed []types.Object) (texts []string) {
	for _, e := range values {
		sum, _ := e.(*ast.BinaryExpr)
		list, _ := e.(*ast.CompositeLit)
		switch value, object := f.Types[e].Value, f.objectOf(e); {
		case value != nil && value.Kind() == constant.String:
			texts = append(texts, constant.StringVal(value))
		case sum != nil && sum.Op == token.ADD:
			for _, left := range f.texts([]ast.Expr{sum.X}, passed) {
				for _, right := range f.texts([]ast.Expr{sum.Y}, passed) {
					texts = append(texts, left+right)
				}
			}
		case list != nil:
			texts = append(texts, f.texts(list.Elts, passed)...)
		case f.into[object] == nil:
			texts = append(texts, "?")
		case !slices.Contains(passed, object):
			texts = append(texts, f.texts(f.into[object], append(passed, object))...)
		}
	}
	return texts
}
