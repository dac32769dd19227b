package queue

import (
	"context"
	"time"
)

// MaxMessage is the size in bytes of the longest message between nodes.
const MaxMessage = 7900

const channel = "compose_live"

// Tell sends messages to every node, this one too. One that is not listening
// just then never gets them.
func (q *Cluster) Tell(ctx context.Context, messages []string) error {
	_, err := q.Pool.Exec(ctx, `SELECT pg_notify($1, message) FROM unnest($2::text[]) AS message`, channel, messages)
	return err
}

// Listen passes on the messages of [Cluster.Tell], until ctx ends.
func (q *Cluster) Listen(ctx context.Context, hear func(message string)) {
	for {
		err := q.listen(ctx, hear)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			q.Log.Warn("listening to the other nodes again", "error", err)
		}
	}
}

func (q *Cluster) listen(ctx context.Context, hear func(string)) error {
	conn, err := connect(ctx, q.Pool)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		hear(notification.Payload)
	}
}
