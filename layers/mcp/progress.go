package mcp

import (
	"crypto/rand"

	"github.com/tidwall/gjson"
)

// progressBuffer is how many notifications may wait for a run's listener.
const progressBuffer = 64

// A progressFeed passes a server's notifications about one call on to its run.
// Runs share a connection, so its reader never waits for one: what does not fit
// in the buffer is dropped.
type progressFeed struct {
	token    string // by which the server names the call
	messages chan string
	stopping chan struct{}
	stopped  chan struct{}
}

// startProgress returns a feed that gives each message to show, until it is stopped.
func startProgress(show func(string)) *progressFeed {
	f := &progressFeed{
		token:    rand.Text(),
		messages: make(chan string, progressBuffer),
		stopping: make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	go f.forward(show)
	return f
}

func (f *progressFeed) forward(show func(string)) {
	defer close(f.stopped)
	for {
		select {
		case message := <-f.messages:
			show(message)
		case <-f.stopping:
			for range len(f.messages) {
				show(<-f.messages)
			}
			return
		}
	}
}

// stop returns once all that has arrived is shown, so that it precedes the call's result.
func (f *progressFeed) stop() {
	close(f.stopping)
	<-f.stopped
}

// add takes the parameters of a notification.
func (f *progressFeed) add(params gjson.Result) {
	select {
	case f.messages <- describeProgress(params):
	default:
	}
}

// describeProgress writes a notification as "copying (3 of 10)", or as much of that as it has.
func describeProgress(params gjson.Result) string {
	amount := params.Get("progress").String()
	if total := params.Get("total"); total.Num > 0 {
		amount += " of " + total.String()
	}
	message := params.Get("message").Str
	if message == "" {
		return amount
	}
	return message + " (" + amount + ")"
}
