package harness

import (
	"database/sql"
	"flag"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Together runs n subtests at the same moment, and waits for them.
func Together(t *testing.T, n int, test func(t *testing.T, i int)) {
	t.Helper()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { t.Run(strconv.Itoa(i), func(t *testing.T) { test(t, i) }) })
	}
	wg.Wait()
}

// ProjectFile returns the text of a file of the checkout.
func ProjectFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	testenv.Must(t, err)
	return string(text)
}

// ProjectFiles returns the names of the checkout's files that match the patterns.
func ProjectFiles(t *testing.T, patterns ...string) (files []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := fs.Glob(os.DirFS(testenv.Root()), pattern)
		testenv.Must(t, err)
		files = append(files, found...)
	}
	return files
}

// OpenDatabase opens a database until the test ends. The caller imports the driver.
func OpenDatabase(t *testing.T, driver, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	testenv.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// Main runs a package's tests. They spend much of their time waiting, so on a small
// machine more of them run at once than there are cores. But several packages run at
// once too, and an overloaded machine starts a server more slowly than the gate allows.
func Main(m *testing.M) {
	parallel := max(4, runtime.GOMAXPROCS(0))
	if err := flag.Set("test.parallel", strconv.Itoa(parallel)); err != nil {
		log.Fatal(err)
	}
	// The OAuth and MCP libraries use this client. A reload closes idle connections, and would race with their reuse.
	http.DefaultClient.Transport = &http.Transport{DisableKeepAlives: true}
	m.Run()
}
