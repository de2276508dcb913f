package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/caddy-reach/caddy-reach/internal/platform/atomicfile"
)

// dialect is what differs between SQLite and Postgres.
type dialect struct {
	// listTables selects the names of the tables that a query can use.
	listTables string
	// lockSchema makes replicas that start together migrate in turn.
	lockSchema    string
	checkWritable func(context.Context) error
	openWriter    func(context.Context) error
}

// IsPostgres reports whether dsn names a Postgres database, and not a file.
func IsPostgres(dsn string) bool {
	return strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://")
}

func inspectPostgres(_ context.Context, dsn string) (*DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		// The driver's error quotes the URL, and cannot always find the password in it.
		return nil, errors.New("the Postgres URL cannot be read: write postgres://user:password@host/database, " +
			"percent-encode special characters in the password, and check its options and the files that they name")
	}
	// After a failover every pooled connection is dead, and each would fail one request.
	pool := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
	pool.SetMaxOpenConns(10)
	pool.SetMaxIdleConns(10)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	db := &DB{reader: pool}
	db.dialect = dialect{
		listTables:    `SELECT relname FROM pg_class WHERE relname LIKE 'mcp%' AND pg_table_is_visible(oid)`,
		lockSchema:    `SELECT pg_advisory_xact_lock(7209185036)`,
		checkWritable: db.checkPostgresWritable,
		openWriter: func(context.Context) error {
			db.writer = pool
			return nil
		},
	}
	return db, nil
}

func (db *DB) checkPostgresWritable(ctx context.Context) error {
	readOnly, err := one(ctx, db.reader, column[bool], `SELECT current_setting('transaction_read_only') = 'on'`)
	if err != nil {
		return err
	}
	if readOnly {
		return errors.New("the Postgres database is read-only: name the primary server")
	}
	if len(pendingMigrations(db.applied)) == 0 {
		return nil
	}
	const query = `SELECT COALESCE(has_schema_privilege(current_schema(), 'CREATE'), false)`
	mayCreate, err := one(ctx, db.reader, column[bool], query)
	if err == nil && !mayCreate {
		return errors.New("the Postgres user may not create tables: grant it CREATE on its schema")
	}
	return err
}

func inspectSQLite(ctx context.Context, file string) (*DB, error) {
	// Taken for a file's name, a connection string would quietly make a store of this replica's own.
	if file == "" || strings.Contains(file, "://") || strings.Contains(file, "host=") || strings.Contains(file, "dbname=") {
		return nil, errors.New("a store is the path of a SQLite file or a postgres:// URL")
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	db := &DB{}
	db.dialect = dialect{
		listTables: `SELECT name FROM sqlite_master WHERE type = 'table'`,
		checkWritable: func(context.Context) error {
			// SQLite keeps its log beside the file.
			return cmp.Or(atomicfile.CheckWritable(file), atomicfile.CheckWritable(file+"-wal"))
		},
		openWriter: func(ctx context.Context) error { return db.openSQLiteWriter(ctx, file) },
	}
	_, err = os.Stat(file)
	if errors.Is(err, os.ErrNotExist) {
		return db, nil
	}
	if err != nil {
		return nil, err
	}
	db.reader, err = sqlitePool(file, inspectOptions(file), 1)
	if err != nil {
		return nil, err
	}
	if err := whileBusy(ctx, func() error { return checkSQLite(ctx, db.reader, file) }); err != nil {
		err = fmt.Errorf("the store %s is damaged or cannot be read, and was left as it is: "+
			"restore a backup, or move it away to start afresh, which signs everybody out: %w", file, err)
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// inspectOptions opens a file so that it and its folder stay as they are. On
// closing, a connection that may write folds a log into the file, and one that
// may not leaves behind the empty log that it had to make.
func inspectOptions(file string) string {
	if _, err := os.Stat(file + "-wal"); err == nil {
		return "mode=ro"
	}
	return "mode=rw&_pragma=query_only(1)"
}

// openSQLiteWriter creates the file if need be, and replaces the connection that inspected it.
func (db *DB) openSQLiteWriter(ctx context.Context, file string) error {
	if err := createPrivate(file); err != nil {
		return fmt.Errorf("creating the store: %w", err)
	}
	if err := db.Close(); err != nil {
		return err
	}
	reader, err := sqlitePool(file, "_pragma=query_only(1)", 4)
	if err != nil {
		return err
	}
	db.reader = reader
	// FULL: a token that was handed out also survives a power cut.
	writer, err := sqlitePool(file, "_txlock=immediate&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)", 1)
	if err != nil {
		return err
	}
	err = whileBusy(ctx, func() error {
		_, err := writer.ExecContext(ctx, `PRAGMA journal_mode=WAL`)
		return err
	})
	if err != nil {
		return errors.Join(fmt.Errorf("opening the store %s: %w", file, err), writer.Close())
	}
	db.writer = writer
	return nil
}

// createPrivate sets the permissions, which SQLite copies to its side files.
// It never opens a file that exists: closing it would drop the POSIX locks
// that this process already holds on it.
func createPrivate(file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Clean(file), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func sqlitePool(file, options string, size int) (*sql.DB, error) {
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"),
		RawQuery: "_pragma=busy_timeout(5000)&" + options,
	}
	pool, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool, nil
}

func checkSQLite(ctx context.Context, pool *sql.DB, file string) error {
	if info, err := os.Stat(file); err == nil && info.Size() == 1 {
		return errors.New("file is not a database") // SQLite takes it for empty
	}
	var verdict string
	err := pool.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict)
	if err == nil && verdict != "ok" {
		return errors.New(verdict)
	}
	return err
}

// whileBusy waits out another process that is setting the file up, which is
// the one time that SQLite does not wait by itself.
func whileBusy(ctx context.Context, do func() error) error {
	for attempt := 0; ; attempt++ {
		err := do()
		var failure *sqlite.Error
		if !errors.As(err, &failure) || failure.Code()&0xff != sqlite3.SQLITE_BUSY || attempt == 20 || ctx.Err() != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
