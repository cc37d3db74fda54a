package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// remoteTimeout bounds one use of PostgreSQL, so that an outage is an error and not a hang.
const remoteTimeout = 5 * time.Second

// ErrNotFound is the error of a row that is not there.
var ErrNotFound error = Unavailable{errors.New("not found")}

// either picks the wording for SQLite or for PostgreSQL. All other SQL suits both.
func (s *Store) either(sqlite, postgres string) string {
	if s.path == "" {
		return postgres
	}
	return sqlite
}

func (s *Store) context() (context.Context, context.CancelFunc) {
	if s.path == "" {
		return context.WithTimeout(context.Background(), remoteTimeout)
	}
	return context.Background(), func() {}
}

// storable makes text fit PostgreSQL, which holds neither NUL nor bad UTF-8.
func (s *Store) storable(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok && s.path == "" {
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
		}
	}
	return args
}

// txn is a transaction that keeps its first error, and does nothing after it.
type txn struct {
	store *Store
	ctx   context.Context
	tx    *sql.Tx
	err   error
}

func (s *Store) transact(fn func(*txn) error) error {
	ctx, cancel := s.context()
	defer cancel()
	return s.transactWithin(ctx, fn)
}

func (s *Store) transactWithin(ctx context.Context, fn func(*txn) error) (err error) {
	if s.path != "" {
		s.writing.Lock()
		defer s.writing.Unlock()
	}
	t := &txn{store: s, ctx: ctx}
	if t.tx, err = s.db.BeginTx(ctx, nil); err != nil {
		return err
	}
	if err = fn(t); cmp.Or(t.err, err) != nil {
		_ = t.tx.Rollback()
		return cmp.Or(t.err, err)
	}
	return t.tx.Commit()
}

// exec returns the number of rows that it changed.
func (t *txn) exec(query string, args ...any) (rows int64) {
	if t.err == nil {
		var result sql.Result
		if result, t.err = t.tx.ExecContext(t.ctx, query, t.store.storable(args)...); t.err == nil {
			rows, _ = result.RowsAffected()
		}
	}
	return rows
}

// row returns a function that scans the first row, and reports whether there is one.
func (t *txn) row(query string, args ...any) func(into ...any) bool {
	return func(into ...any) bool {
		if t.err != nil {
			return false
		}
		err := t.tx.QueryRowContext(t.ctx, query, t.store.storable(args)...).Scan(into...)
		if !errors.Is(err, sql.ErrNoRows) {
			t.err = err
		}
		return err == nil
	}
}

// change runs one statement, and returns [ErrNotFound] if it changed no row.
func (s *Store) change(query string, args ...any) (err error) {
	var rows int64
	if s.path != "" {
		rows, err = s.execPrepared(query, args)
	} else {
		// Outside a transaction, a statement could still commit after we timed out.
		err = s.transact(func(tx *txn) error {
			rows = tx.exec(query, args...)
			return nil
		})
	}
	if err == nil && rows == 0 {
		err = ErrNotFound
	}
	return s.explain(err)
}

// execPrepared keeps SQLite's statements, which are slow to prepare.
func (s *Store) execPrepared(query string, args []any) (rows int64, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.prepared[query] == nil {
		if s.prepared[query], err = s.db.Prepare(query); err != nil {
			return 0, err
		}
	}
	result, err := s.prepared[query].Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// collect returns a T for each row. fields says where in a T the columns go.
func collect[T any](s *Store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	ctx, cancel := s.context()
	defer cancel()
	rows, err := s.db.QueryContext(ctx, query, s.storable(args)...)
	if err != nil {
		return nil, s.explain(err)
	}
	defer rows.Close()
	found := []T{}
	for rows.Next() {
		var one T
		if err := rows.Scan(fields(&one)...); err != nil {
			return nil, s.explain(err)
		}
		found = append(found, one)
	}
	return found, s.explain(rows.Err())
}

// column is the fields of a row that has one.
func column[T any](value *T) []any { return []any{value} }

func first[T any](found []T, err error) (one T, _ error) {
	if len(found) == 0 {
		return one, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// millis scans a time. Zero is the zero time.
type millis time.Time

func (m *millis) Scan(value any) error {
	n, ok := value.(int64)
	if !ok {
		return fmt.Errorf("%v is no time", value)
	} else if n != 0 {
		*m = millis(time.UnixMilli(n).UTC())
	}
	return nil
}

// asJSON scans JSON text into a value.
type asJSON struct{ into any }

func (j asJSON) Scan(value any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", value), j.into) }
