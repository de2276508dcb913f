package project

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// A program outside this module cannot name an internal type, so an API that shows one is of no use to it.
func TestPublicPackagesShowNoInternalType(t *testing.T) {
	t.Parallel()
	public := []string{module + "/oauthsrv", module + "/policy", module + "/retrypolicy", module + "/toolsfilter"}
	compiled := compiledPackages(t, public...)
	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, leak := range internalTypesIn(pkg) {
			t.Errorf("%s: %s", path, leak)
		}
	}
}

func TestEachWayOfShowingAnInternalTypeIsFound(t *testing.T) {
	t.Parallel()
	const source = `package api
		import "` + module + `/internal/platform/store"

		func Parameter(map[string][]*store.DB) {}
		func Result() func() chan store.Grant { return nil }
		type Alias = store.Filter
		var Variable Box[store.Person]
		type Box[T any] struct{ Value T }
		type Field struct{ DB *store.DB }
		type Method struct{}
		func (*Method) DB() *store.DB { return nil }
		type Interface interface{ Open() store.Token }
		type Promoted struct{ hidden }
		type hidden struct{ Key store.APIKey }

		type Clean struct {
			holder
			db *store.DB
		}
		type holder = store.Holder
		var ErrClean = store.ErrNotFound`
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "api.go", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	config := types.Config{Importer: compiledPackages(t, module+"/internal/platform/store")}
	pkg, err := config.Check(module+"/api", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}

	want := []string{
		"Alias shows store.Filter", "Field.DB shows store.DB", "Interface.Open shows store.Token", "Method.DB shows store.DB",
		"Parameter shows store.DB", "Promoted.Key shows store.APIKey", "Result shows store.Grant", "Variable shows store.Person",
	}
	if got := internalTypesIn(pkg); !slices.Equal(got, want) {
		t.Errorf("found %q\nwant  %q", got, want)
	}
}

// compiledPackages returns an importer of the packages and all that they import.
func compiledPackages(t *testing.T, paths ...string) types.Importer {
	t.Helper()
	list := exec.Command("go", "list", "-tags", "nobadger", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	list.Args = append(list.Args, paths...)
	list.Dir = testenv.Root()
	list.Stderr = t.Output()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exportFiles := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
}

// internalTypesIn describes each place where a package's API mentions an internal type.
func internalTypesIn(pkg *types.Package) []string {
	w := apiWalker{pkg: pkg, seen: map[*types.Named]bool{}}
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			w.walk(name, pkg.Scope().Lookup(name).Type())
		}
	}
	slices.Sort(w.leaks)
	return slices.Compact(w.leaks)
}

// apiWalker visits all the types that a user of pkg can reach.
type apiWalker struct {
	pkg   *types.Package
	seen  map[*types.Named]bool
	leaks []string
}

func (w *apiWalker) walk(where string, typ types.Type) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		w.walkNamed(where, typ)
	case *types.Map:
		w.walk(where, typ.Key())
		w.walk(where, typ.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		w.walk(where, typ.Elem())
	case *types.Signature:
		for parameter := range typ.Params().Variables() {
			w.walk(where, parameter.Type())
		}
		for result := range typ.Results().Variables() {
			w.walk(where, result.Type())
		}
	case *types.Struct:
		w.walkFields(where, typ)
	case *types.Interface:
		w.walkMethods(where, typ)
	}
}

func (w *apiWalker) walkNamed(where string, typ *types.Named) {
	for argument := range typ.TypeArgs().Types() {
		w.walk(where, argument)
	}
	name := typ.Obj()
	if name.Pkg() != nil && strings.Contains(name.Pkg().Path()+"/", "/internal/") {
		w.leaks = append(w.leaks, fmt.Sprintf("%s shows %s.%s", where, name.Pkg().Name(), name.Name()))
		return
	}

	declared := typ.Origin()
	if name.Pkg() != w.pkg || w.seen[declared] {
		return
	}
	w.seen[declared] = true
	w.walk(name.Name(), declared.Underlying())
	w.walkMethods(name.Name(), types.NewPointer(declared))
}

// walkFields visits the exported fields, including those that an unexported embedded struct promotes.
func (w *apiWalker) walkFields(where string, typ *types.Struct) {
	for field := range typ.Fields() {
		if field.Exported() {
			w.walk(where+"."+field.Name(), field.Type())
			continue
		}
		inner := field.Type().Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		if embedded, ok := inner.(*types.Struct); ok && field.Embedded() {
			w.walkFields(where, embedded)
		}
	}
}

// walkMethods visits the exported methods, including promoted ones.
func (w *apiWalker) walkMethods(where string, typ types.Type) {
	for method := range types.NewMethodSet(typ).Methods() {
		if method.Obj().Exported() {
			w.walk(where+"."+method.Obj().Name(), method.Type())
		}
	}
}
