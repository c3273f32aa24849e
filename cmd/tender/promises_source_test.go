package main

import (
	"go/ast"
	gobuild "go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// compiled gives the file with the types of each package that the command imports.
var compiled = sync.OnceValues(func() (map[string]string, error) {
	list := exec.Command("go", "list", "-buildvcs=false", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	list.Stderr = os.Stderr
	out, err := list.Output()
	files := map[string]string{}
	for line := range strings.SplitSeq(string(out), "\n") {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	return files, err
})

// source is a package with its types, also those that reflection cannot reach from here.
type source struct {
	types.Info
	dir   string
	files []*ast.File
}

func readSource(t *testing.T, dir string) *source {
	exported, err := compiled()
	must(t, err)
	pkg, err := gobuild.ImportDir(filepath.Join("../..", dir), 0)
	must(t, err)
	s, positions := &source{dir: dir}, token.NewFileSet()
	s.Types, s.Defs, s.Uses = map[ast.Expr]types.TypeAndValue{}, map[*ast.Ident]types.Object{}, map[*ast.Ident]types.Object{}
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
		must(t, err)
		s.files = append(s.files, file)
	}
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exported[path]) })}
	_, err = config.Check(dir, positions, s.files, &s.Info)
	must(t, err)
	return s
}

// structure finds the one struct type or struct variable of that name, also inside a function.
func (s *source) structure(t *testing.T, name string) types.Type {
	var found []types.Type
	for id, object := range s.Defs {
		if id.Name != name || object == nil {
			continue
		}
		_, isType := object.(*types.TypeName)
		if _, ofItsOwn := object.Type().(*types.Struct); isType || ofItsOwn {
			found = append(found, object.Type())
		}
	}
	if len(found) != 1 {
		t.Fatalf("%s has %d structs called %s: name the right one in this test", s.dir, len(found), name)
	}
	return found[0]
}
