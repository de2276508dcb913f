package testenv_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

func TestPostgresKeepsItsDataOverARestart(t *testing.T) {
	pg := testenv.StartPostgres(t)
	exec := func(sql string) error {
		conn, err := pgx.Connect(t.Context(), pg.URL)
		if err != nil {
			return err
		}
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), sql)
		return err
	}
	if err := exec("create table kept (n int)"); err != nil {
		t.Fatal(err)
	}
	pg.Stop(t)
	if exec("select 1") == nil {
		t.Error("a stopped server answered")
	}
	pg.Start(t)
	if err := exec("select n from kept"); err != nil {
		t.Error(err)
	}
}
