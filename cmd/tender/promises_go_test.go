package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// goNames gives what the packages outside internal export, but for generated
// functions and variables, which follow from their messages.
func goNames(t *testing.T) (lines []string) {
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "internal", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, line := range exports(file) {
			lines = append(lines, file.Name.Name+": "+line)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func exports(file *ast.File) (lines []string) {
	generated := ast.IsGenerated(file)
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			receiver := ""
			if d.Recv != nil {
				receiver = types.ExprString(d.Recv.List[0].Type) + "."
			}
			if !generated && d.Name.IsExported() && (d.Recv == nil || token.IsExported(strings.TrimPrefix(receiver, "*"))) {
				lines = append(lines, fmt.Sprintf("func %s%s(%s) (%s)", receiver, d.Name, typesOf(d.Type.Params), typesOf(d.Type.Results)))
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if s, isType := spec.(*ast.TypeSpec); isType && s.Name.IsExported() {
					lines = append(lines, typeLines(s)...)
				} else if s, isValue := spec.(*ast.ValueSpec); isValue && (d.Tok == token.CONST || !generated) {
					lines = append(lines, valueLines(d.Tok, s)...)
				}
			}
		}
	}
	return lines
}

// typesOf leaves out the names of parameters, which are no part of a promise.
func typesOf(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var list []string
	for _, field := range fields.List {
		list = append(list, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return strings.Join(list, ", ")
}

func typeLines(s *ast.TypeSpec) []string {
	structure, isStruct := s.Type.(*ast.StructType)
	if !isStruct {
		return []string{fmt.Sprintf("type %s %s", s.Name, types.ExprString(s.Type))}
	}
	lines := []string{fmt.Sprintf("type %s struct", s.Name)}
	for _, field := range structure.Fields.List {
		if field.Names == nil {
			lines = append(lines, fmt.Sprintf("type %s embeds %s", s.Name, types.ExprString(field.Type)))
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, fmt.Sprintf("type %s has %s %s", s.Name, name, types.ExprString(field.Type)))
			}
		}
	}
	return lines
}

func valueLines(kind token.Token, s *ast.ValueSpec) (lines []string) {
	for i, name := range s.Names {
		line := fmt.Sprintf("%s %s", kind, name)
		if s.Type != nil {
			line += " " + types.ExprString(s.Type)
		}
		// A limit may rise, but a word stays.
		if i < len(s.Values) && strings.HasPrefix(types.ExprString(s.Values[i]), `"`) {
			line += " = " + types.ExprString(s.Values[i])
		}
		if name.IsExported() {
			lines = append(lines, line)
		}
	}
	return lines
}
