package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
)

// begin starts a session with a run of the same name.
func begin(t *testing.T, store session.Store, name string) {
	t.Helper()
	rig.Must(t, store.Begin(t.Context(), opening(name)))
}

func opening(name string) *session.Opening {
	return &session.Opening{
		Run:           session.Run{ID: name, Session: name, Status: runner.Running},
		Lease:         time.Minute,
		Adopt:         &session.Head{Session: name, State: []byte("{}")},
		DeletionMarks: []string{name},
	}
}

// event returns a commit with one event, whose data says whose and which it is.
func event(run string, fence, seq int) session.Commit {
	record := session.Record{Seq: seq, Type: "warning", Data: fmt.Appendf(nil, `"%s %d"`, run, seq)}
	return session.Commit{Run: run, Fence: fence, Events: []session.Record{record}}
}

func storedData(t *testing.T, store session.Store, run string) []string {
	t.Helper()
	records, err := store.Events(t.Context(), run, 0, 100)
	rig.Must(t, err)
	data := []string{}
	for _, record := range records {
		data = append(data, string(record.Data))
	}
	return data
}

func TestSharedStatements(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, string){
		"take one round trip for each commit of a flow":     testOneRoundTripACommit,
		"give each run its own outcome":                     testEachRunItsOwnOutcome,
		"do so whatever the default isolation is":           testUnderSerializable,
		"do not bring back a session that is being deleted": testADeletionUnderWay,
		"give a key to one run":                             testAKeyGoesToOneRun,
		"do not wait for another run's lock":                testALockHoldsUpOnlyItsRun,
		"go on after a lost request":                        testALostRequestIsSentAgain,
		"never call a lost reply a lost lease":              testALostReplyIsAnError,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.Database(t)) })
	}
}

// statementCounter counts the statements of a pool, but for those that renew leases,
// which come with the clock. They have no events.
type statementCounter struct{ atomic.Int64 }

func (c *statementCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	isRenewal := len(query.Args) == 13 && len(query.Args[8].([]byte)) == 0
	if !isRenewal {
		c.Add(1)
	}
	return ctx
}

func (*statementCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func testOneRoundTripACommit(t *testing.T, url string) {
	config, err := pgxpool.ParseConfig(url)
	rig.Must(t, err)
	statements := new(statementCounter)
	config.ConnConfig.Tracer = statements
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	rig.Must(t, err)
	defer pool.Close()
	store, err := postgres.New(t.Context(), pool)
	rig.Must(t, err)
	defer store.Close()

	step := tools.Func("step", "", func(context.Context, struct{}) (string, error) { return "done", nil })
	plan := rig.Plan(t, `
layers:
  - {type: tools, config: {tools: [{func: step}]}}
  - {type: flow, config: {steps: [{id: a, call: step}, {id: b, call: step}, {id: c, call: step}]}}
`, tools.Type(step))
	statements.Store(0)
	_, err = session.New(store).Run(t.Context(), plan, session.Request{})
	rig.Must(t, err)
	rig.Equal(t, statements.Load(), int64(5)) // the claim, three starts of a call, and the end
}

// Runs write at the same time. A third of them have an old fence, and a third end by repeating an event.
func testEachRunItsOwnOutcome(t *testing.T, url string) {
	const commits = 5
	store := open(t, url)
	var runs sync.WaitGroup
	for i := range 48 {
		runs.Go(func() {
			name := fmt.Sprint("run", i)
			isStale := i%3 == 1
			begin(t, store, name)
			rig.Must(t, store.Signal(t.Context(), name, session.Signal{Steer: name}))
			want := []string{}
			wantReply := session.Reply{Steering: []string{name}}
			if isStale {
				_, err := store.Write(t.Context(), session.Commit{Run: name, Fence: 1, Step: session.TakeOver})
				rig.Must(t, err)
				wantReply = session.Reply{Lost: true}
			}

			for seq := 1; seq <= commits; seq++ {
				commit := event(name, 1, seq)
				replies, err := store.Write(t.Context(), commit)
				rig.Must(t, err)
				rig.Equal(t, replies, []session.Reply{wantReply})
				if !isStale {
					want = append(want, string(commit.Events[0].Data))
				}
			}
			if i%3 == 2 {
				if _, err := store.Write(t.Context(), event(name, 1, commits)); err == nil {
					t.Errorf("%s stored an event twice", name)
				}
			}
			rig.Equal(t, storedData(t, store, name), want)
		})
	}
	runs.Wait()
}

func testUnderSerializable(t *testing.T, url string) {
	testEachRunItsOwnOutcome(t, url+"&default_transaction_isolation=serializable")
}

func testADeletionUnderWay(t *testing.T, url string) {
	store := open(t, url)
	begin(t, store, "old")
	other := inTransaction(t, url, `DELETE FROM compose.runs; DELETE FROM compose.sessions; INSERT INTO compose.deleted VALUES ('old')`)

	outcome := make(chan error)
	go func() { outcome <- store.Begin(t.Context(), opening("old")) }()
	awaitBlocked(t, store)
	begin(t, store, "another")
	rig.Must(t, other.Commit(t.Context()))
	if err := <-outcome; !errors.Is(err, session.ErrDeleted) {
		t.Errorf("got %v", err)
	}
}

// inTransaction runs statements as another process would, and leaves their transaction open.
func inTransaction(t *testing.T, url, statements string) pgx.Tx {
	conn, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	tx, err := conn.Begin(t.Context())
	rig.Must(t, err)
	_, err = tx.Exec(t.Context(), statements)
	rig.Must(t, err)
	return tx
}

// awaitBlocked returns once a statement waits for a lock.
func awaitBlocked(t *testing.T, store *postgres.Store) {
	for isBlocked := false; !isBlocked; time.Sleep(5 * time.Millisecond) {
		rig.Must(t, store.Pool().QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)`).Scan(&isBlocked))
	}
}

func testAKeyGoesToOneRun(t *testing.T, url string) {
	stores := []session.Store{open(t, url), open(t, url)}
	var begun atomic.Int64
	var claims sync.WaitGroup
	for i := range 40 {
		claims.Go(func() {
			o := opening(fmt.Sprint("run", i))
			o.Run.Key = fmt.Sprint("key", i%5)
			if stores[i%2].Begin(t.Context(), o) == nil {
				begun.Add(1)
			} else if _, err := stores[0].Head(t.Context(), o.Run.Session, ""); err == nil {
				t.Errorf("the refused %s has left a session", o.Run.ID)
			}
		})
	}
	claims.Wait()
	rig.Equal(t, begun.Load(), int64(5))
}

func testALockHoldsUpOnlyItsRun(t *testing.T, url string) {
	store := open(t, url)
	begin(t, store, "locked")
	begin(t, store, "free")
	other := inTransaction(t, url, `UPDATE compose.runs SET fence = 2 WHERE id = 'locked'`)

	held := make(chan []session.Reply)
	go func() {
		replies, _ := store.Write(t.Context(), event("locked", 1, 1))
		held <- replies
	}()
	awaitBlocked(t, store)
	_, err := store.Write(t.Context(), event("free", 1, 1))
	rig.Must(t, err)

	rig.Must(t, other.Commit(t.Context()))
	rig.Equal(t, <-held, []session.Reply{{Lost: true}})
	rig.Equal(t, storedData(t, store, "locked"), []string{})
}

// A faultyLink stands between a store and its server. Once a flag is set, it drops the next
// bytes that go that way, and closes their connection.
type faultyLink struct{ losesRequest, losesReply atomic.Bool }

// openThroughLink returns a store with one connection, so that a statement is prepared once.
func openThroughLink(t *testing.T, address string) (*postgres.Store, *faultyLink) {
	parsed, err := url.Parse(address + "&pool_max_conns=1")
	rig.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })

	link := new(faultyLink)
	server := parsed.Host
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			go pass(near, far, &link.losesRequest)
			go pass(far, near, &link.losesReply)
		}
	}()
	parsed.Host = listener.Addr().String()
	return open(t, parsed.String()), link
}

func pass(from io.ReadCloser, to io.WriteCloser, loses *atomic.Bool) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || loses.CompareAndSwap(true, false) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func testALostRequestIsSentAgain(t *testing.T, url string) {
	store, link := openThroughLink(t, url)
	begin(t, store, "first")

	link.losesRequest.Store(true)
	begin(t, store, "run")
	link.losesRequest.Store(true)
	replies, err := store.Write(t.Context(), event("run", 1, 1))
	rig.Must(t, err)
	rig.Equal(t, replies, []session.Reply{{}})
	link.losesRequest.Store(true)
	rig.Equal(t, storedData(t, store, "run"), []string{`"run 1"`})
}

func testALostReplyIsAnError(t *testing.T, url string) {
	store, link := openThroughLink(t, url)
	begin(t, store, "run")
	_, err := store.Write(t.Context(), event("run", 1, 1))
	rig.Must(t, err)

	link.losesReply.Store(true)
	replies, err := store.Write(t.Context(), session.Commit{Run: "run", Fence: 1, Step: session.TakeOver})
	if err == nil {
		t.Errorf("got %+v and no error", replies)
	}
	runs, err := store.Runs(t.Context(), session.RunFilter{ID: "run"})
	rig.Must(t, err)
	rig.Equal(t, runs[0].Fence, 2)
}
