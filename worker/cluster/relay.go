package cluster

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/worker/internal/feed"
	"github.com/compose/compose/worker/internal/ttlset"
)

const (
	notifyChannel = "compose_live"
	maxMessage    = 7900                  // bytes; PostgreSQL's limit is 8000
	sendInterval  = 20 * time.Millisecond // how long lines are gathered for one commit
)

// A relay is a [feed.Relay] on PostgreSQL's NOTIFY. The end of every run is sent
// to all nodes, and its other updates only while another node requests them.
//
// A message is the sender's name, followed by lines. A line is either an update or
// a cancel in JSON, or the id of a run whose updates the sender requests. Any message
// may be lost, which followers make up for by polling.
type relay struct {
	pool *pgxpool.Pool
	hub  *feed.Hub
	log  *slog.Logger
	name string

	requested ttlset.Set  // the runs that other nodes follow
	outbox    chan string // lines that have yet to be sent
	cancels   cancels

	stop    context.CancelFunc
	running sync.WaitGroup
}

// startRelay starts to send and to receive, until close is called.
func startRelay(pool *pgxpool.Pool, hub *feed.Hub, log *slog.Logger) *relay {
	ctx, stop := context.WithCancel(context.Background())
	r := &relay{pool: pool, hub: hub, log: log, name: ids.New(""), outbox: make(chan string, 8192), stop: stop}
	r.running.Go(func() { r.sendUntilDone(ctx) })
	r.running.Go(func() { r.listenUntilDone(ctx) })
	return r
}

func (r *relay) close() {
	r.stop()
	r.running.Wait()

	// The outbox may hold the ends of the runs that finished while the node drained.
	if len(r.outbox) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		r.flush(ctx, <-r.outbox)
	}
}

// Request implements [feed.Relay].
func (r *relay) Request(run string) {
	// The id comes from a caller, and must not pass for an update or for several lines.
	if !strings.ContainsAny(run, "{\n\x00") {
		r.post(strings.ToValidUTF8(run, ""))
	}
}

// Send implements [feed.Relay].
func (r *relay) Send(update feed.Update) {
	if !update.End && !r.requested.Has(update.Run) {
		return
	}
	if update.Event != nil && update.Event.Seq > 0 {
		update.Event = nil // it may be large, and the follower can read it from the store
	}
	line, err := json.Marshal(update)
	if err == nil {
		r.post(string(line))
	}
}

// A cancelLine tells the node that executes a run to stop it. A node of the first
// release takes it for an update of no run.
type cancelLine struct {
	Cancel string `json:"cancel"` // the run's id
}

// cancel tells the other nodes that a run has been asked to stop.
func (r *relay) cancel(run string) {
	line, _ := json.Marshal(cancelLine{run}) // a string always encodes
	r.post(string(line))
}

// post puts a line in the outbox, or drops it if it is too long or there is no room.
func (r *relay) post(line string) {
	if len(r.name)+1+len(line) > maxMessage {
		return
	}
	select {
	case r.outbox <- line:
	default:
	}
}

func (r *relay) sendUntilDone(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-r.outbox:
			r.flush(ctx, first)
			time.Sleep(sendInterval)
		}
	}
}

// flush sends a line and all that are in the outbox, in as few messages as hold them.
func (r *relay) flush(ctx context.Context, first string) {
	var messages []string
	message := []byte(r.name + "\n" + first)
	for range len(r.outbox) {
		line := <-r.outbox
		if len(message)+1+len(line) > maxMessage {
			messages = append(messages, string(message))
			message = message[:len(r.name)]
		}
		message = append(message, '\n')
		message = append(message, line...)
	}
	messages = append(messages, string(message))

	const notifyAll = `SELECT pg_notify($1, message) FROM unnest($2::text[]) AS message`
	_, _ = r.pool.Exec(ctx, notifyAll, notifyChannel, messages) // followers also poll
}

// listenUntilDone receives messages, and connects again whenever that fails.
func (r *relay) listenUntilDone(ctx context.Context) {
	for {
		err := r.listen(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			r.log.Warn("listening to the other nodes again", "error", err)
		}
	}
}

func (r *relay) listen(ctx context.Context) error {
	conn, err := connectOutsidePool(ctx, r.pool)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))

	if _, err := conn.Exec(ctx, "LISTEN "+notifyChannel); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		r.receive(notification.Payload)
	}
}

func (r *relay) receive(message string) {
	sender, lines, _ := strings.Cut(message, "\n")
	if sender == r.name {
		return
	}
	for line := range strings.SplitSeq(lines, "\n") {
		isRequest := !strings.HasPrefix(line, "{")
		if isRequest {
			r.requested.Add(line, 3*feed.RequestInterval)
			continue
		}
		var content struct {
			feed.Update
			cancelLine
		}
		if err := json.Unmarshal([]byte(line), &content); err != nil {
			continue
		}
		if content.Cancel != "" {
			r.cancels.cancel(content.Cancel)
		} else {
			r.hub.Deliver(content.Update)
		}
	}
}
