package store

import (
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
)

// IsPostgres reports whether dsn names a Postgres database, and not a file.
func IsPostgres(dsn string) bool {
	return strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://")
}

func openPostgres(_ context.Context, dsn string) (*DB, error) {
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
	return &DB{reader: pool, writer: pool, lockSchema: `SELECT pg_advisory_xact_lock(7209185036)`}, nil
}

func openSQLite(ctx context.Context, file string) (*DB, error) {
	// Taken for a file's name, a connection string would quietly make a store of this replica's own.
	if file == "" || strings.Contains(file, "://") || strings.Contains(file, "host=") || strings.Contains(file, "dbname=") {
		return nil, errors.New("a store is the path of a SQLite file or a postgres:// URL")
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(file); err != nil {
		return nil, fmt.Errorf("creating the store: %w", err)
	}
	if err := whileBusy(ctx, func() error { return checkSQLite(ctx, file) }); err != nil {
		return nil, fmt.Errorf("the store %s is damaged or cannot be read, and was left as it is: "+
			"restore a backup, or move it away to start afresh, which signs everybody out: %w", file, err)
	}
	db := &DB{}
	if db.reader, err = sqlitePool(file, "_pragma=query_only(1)", 4); err != nil {
		return nil, err
	}
	// FULL: a token that was handed out also survives a power cut.
	if db.writer, err = sqlitePool(file, "_txlock=immediate&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)", 1); err != nil {
		return nil, errors.Join(err, db.reader.Close())
	}
	err = whileBusy(ctx, func() error {
		_, err := db.writer.ExecContext(ctx, `PRAGMA journal_mode=WAL`)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store %s: %w", file, err), db.Close())
	}
	return db, nil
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

// checkSQLite opens the file read-only, so that a damaged one stays as it is.
func checkSQLite(ctx context.Context, file string) error {
	if info, err := os.Stat(file); err == nil && info.Size() == 1 {
		return errors.New("file is not a database") // SQLite takes it for empty
	}
	pool, err := sqlitePool(file, "mode=ro", 1)
	if err != nil {
		return err
	}
	var verdict string
	if err = pool.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err == nil && verdict != "ok" {
		err = errors.New(verdict)
	}
	return errors.Join(err, pool.Close())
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
