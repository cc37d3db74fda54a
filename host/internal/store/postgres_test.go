//go:build integration

package store

import (
	"database/sql"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/toolloop/toolloop/host/event"
	"github.com/toolloop/toolloop/host/internal/hosttest/clustertest"
)

func TestIntegrationPostgres(t *testing.T) {
	server := clustertest.NewPostgres(t)
	suite(t, func(t *testing.T) database {
		url := server.Database(t)
		connect := func() *sql.DB {
			db, err := sql.Open("pgx", url)
			must(t, err)
			t.Cleanup(func() { _ = db.Close() })
			return db
		}
		return database{
			open:       func() (*Store, error) { return OpenPostgres(t.Context(), connect()) },
			setVersion: "INSERT INTO schema_versions SELECT generate_series(1, 99) ON CONFLICT DO NOTHING",
			atFirstSchema: func() *sql.DB {
				s := &Store{db: connect()}
				must(t, s.migratePostgres(t.Context(), migrations()[:1]))
				return s.db
			},
		}
	})
}

func TestIntegrationAWriteThatTimedOutIsNotStored(t *testing.T) {
	db, err := sql.Open("pgx", clustertest.NewPostgres(t).Database(t))
	must(t, err)
	s, err := OpenPostgres(t.Context(), db)
	must(t, err)
	defer s.Close()
	log, err := s.Create(Session{ID: "a"})
	must(t, err)
	must(t, log.Append(&event.User{Text: "first"}))
	// The insert goes on after the client has given up, as on a stalled network.
	_, err = db.Exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN PERFORM pg_sleep(8); RETURN NEW; EXCEPTION WHEN query_canceled THEN RETURN NEW; END $$;
		CREATE TRIGGER stall BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION stall()`)
	must(t, err)
	if log.Append(&event.Assistant{Text: "late"}) == nil {
		t.Fatal("the write did not time out")
	}
	_, err = db.Exec(`DROP TRIGGER stall ON events`) // waits for the insert to end
	must(t, err)
	must(t, log.Append(&event.Assistant{Text: "second"}))
}
