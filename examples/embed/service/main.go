// Service is a support chat with its own routes and users. Start any number of
// replicas on one PostgreSQL, after loading schema.sql: each takes any request,
// and finishes the runs of one that dies.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

// Each user has one session, which has the user's name.
type service struct {
	db     *pgxpool.Pool
	plan   *compositor.Plan
	worker *worker.Worker
}

type refundArgs struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

func (s *service) refund(ctx context.Context, args refundArgs) (string, error) {
	user := tools.CallOf(ctx).Session
	_, err := s.db.Exec(ctx, `INSERT INTO refunds (user_name, order_name, cents) VALUES ($1, $2, $3)`, user, args.Order, args.Cents)
	return "refunded", err
}

// prepare gives a run its plan and its user's guard, in whichever replica has the run.
func (s *service) prepare(ctx context.Context, run session.Run) (worker.Setup, error) {
	var limit int64
	err := s.db.QueryRow(ctx, `SELECT max_cents FROM users WHERE name = $1`, run.Session).Scan(&limit)
	guard := runner.GuardFunc(func(_ context.Context, call *runner.Call) runner.Verdict {
		if gjson.GetBytes(call.Args, "cents").Int() > limit {
			return runner.Verdict{Action: runner.Deny, Reason: "that is over this user's limit"}
		}
		return runner.Verdict{Action: runner.Allow}
	})
	return worker.Setup{Plan: s.plan, Request: runner.Request{Guard: guard}}, err
}

func (s *service) withUser(next func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var user string
		row := s.db.QueryRow(r.Context(), `SELECT name FROM users WHERE token_sha256 = sha256($1)`, []byte(r.Header.Get("X-Token")))
		if err := row.Scan(&user); err != nil {
			http.Error(w, "unknown token", http.StatusUnauthorized)
			return
		}
		next(w, r, user)
	}
}

// chat queues a run, and answers with its id.
func (s *service) chat(w http.ResponseWriter, r *http.Request, user string) {
	req := session.Request{Session: user, Request: runner.Request{Prompt: r.FormValue("message")}}
	run, err := s.worker.Submit(r.Context(), "support", req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, run.ID)
}

// events streams a run as lines of JSON, after the event ?after=SEQ.
func (s *service) events(w http.ResponseWriter, r *http.Request, user string) {
	run, err := s.worker.Host().Find(r.Context(), r.PathValue("run"))
	if err != nil || run.Session != user {
		http.NotFound(w, r)
		return
	}
	after, _ := strconv.Atoi(r.FormValue("after"))
	for event, err := range s.worker.Follow(r.Context(), run.ID, after) {
		if err != nil {
			return // the client asks again, after the last seq that it has
		}
		_ = json.NewEncoder(w).Encode(event) // if the client has gone, the context ends
		_ = http.NewResponseController(w).Flush()
	}
}

func serve(ctx context.Context) error {
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer store.Close()
	s := &service{db: store.Pool()}

	file, err := spec.Load("support.yaml")
	if err != nil {
		return err
	}
	s.plan, err = compositor.Resolve(file, layers.Builtin(tools.Func("refund", "Pay an order back.", s.refund)))
	if err != nil {
		return err
	}
	defer s.plan.Close()

	s.worker, err = worker.New(ctx, worker.Config{Store: store, Cluster: cluster.New(s.db), Prepare: s.prepare})
	if err != nil {
		return err
	}
	defer s.worker.Close()

	http.Handle("POST /chat", s.withUser(s.chat))
	http.Handle("GET /chat/{run}", s.withUser(s.events))
	go func() { log.Fatal(http.ListenAndServe(os.Getenv("ADDR"), nil)) }()
	return s.worker.Run(ctx) // after a signal, this returns once the calls in flight have finished
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
