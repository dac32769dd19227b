package server

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/queue"
)

// relayEvery is how long news is gathered for one commit.
const relayEvery = 20 * time.Millisecond

// A relay joins the hubs of a cluster. Every run's end is sent to all nodes;
// its other news only while a stream elsewhere asks for it. Any may be lost.
//
// A message is the sender's name, and then a line for each item: news in JSON,
// or the id of a run that the sender wants to hear of.
type relay struct {
	hub     *hub
	cluster *queue.Cluster
	name    string
	wanted  expiring
	outbox  chan string
}

func newRelay(h *hub, cluster *queue.Cluster) *relay {
	return &relay{hub: h, cluster: cluster, name: ids.New(""), outbox: make(chan string, 8192)}
}

// ask requests a run's news, until some time after the next poll.
func (r *relay) ask(run string) { r.post(run) }

func (r *relay) publish(item news) {
	if !item.End && !r.wanted.has(item.Run) {
		return
	}
	if item.Event.Seq > 0 {
		item.Event = nil // it is in the store
	}
	if line, err := json.Marshal(item); err == nil {
		r.post(string(line))
	}
}

func (r *relay) post(line string) {
	if len(r.name)+1+len(line) <= queue.MaxMessage {
		select {
		case r.outbox <- line:
		default:
		}
	}
}

// run sends what is posted, until ctx ends.
func (r *relay) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-r.outbox:
			_ = r.cluster.Tell(ctx, r.pack(first)) // followers also poll
			time.Sleep(relayEvery)
		}
	}
}

// pack empties the outbox into messages.
func (r *relay) pack(first string) (messages []string) {
	message := []byte(r.name + "\n" + first)
	for range len(r.outbox) {
		line := <-r.outbox
		if len(message)+1+len(line) > queue.MaxMessage {
			messages, message = append(messages, string(message)), message[:len(r.name)]
		}
		message = append(append(message, '\n'), line...)
	}
	return append(messages, string(message))
}

func (r *relay) hear(message string) {
	sender, lines, _ := strings.Cut(message, "\n")
	if sender == r.name {
		return
	}
	for line := range strings.SplitSeq(lines, "\n") {
		var item news
		if !strings.HasPrefix(line, "{") {
			r.wanted.add(line, 3*pollEvery)
		} else if json.Unmarshal([]byte(line), &item) == nil {
			r.hub.deliver(item)
		}
	}
}
