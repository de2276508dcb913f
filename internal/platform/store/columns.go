package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"time"
)

// millis is how a time is stored. The zero time is 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func now() int64 { return time.Now().UnixMilli() }

// timeColumn reads what millis wrote.
type timeColumn struct{ to *time.Time }

func (c timeColumn) Scan(src any) error {
	var n sql.NullInt64
	err := n.Scan(src)
	if n.Int64 != 0 {
		*c.to = time.UnixMilli(n.Int64)
	}
	return err
}

// jsonColumn keeps a value as JSON text.
type jsonColumn[T any] struct{ to *T }

func asJSON[T any](value *T) jsonColumn[T] { return jsonColumn[T]{value} }

func (c jsonColumn[T]) Scan(src any) error {
	var text sql.NullString
	if err := text.Scan(src); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.to)
}

func (c jsonColumn[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(c.to)
	return string(text), err
}
