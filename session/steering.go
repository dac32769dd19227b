package session

import (
	"sync"

	"github.com/compose/compose/runner"
)

// steeringBuffer is how many messages wait in the channel to the runner.
const steeringBuffer = 16

// A steeringFeed passes the steering messages in a run's own row to its runner, each once.
// They are there if the store is no [MailboxStore], or was none when they were sent.
type steeringFeed struct {
	mu       sync.Mutex
	messages []string // all that the store has reported
	passed   int      // how many of them were passed on, also by earlier owners
	channel  chan string
}

// open returns the channel of the messages after the first few.
func (f *steeringFeed) open(skip int) <-chan string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.channel = make(chan string, steeringBuffer)
	f.passed = skip
	f.forward()
	return f.channel
}

// update takes the store's list, which only grows. Replies may arrive out of order.
func (f *steeringFeed) update(messages []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(messages) > len(f.messages) {
		f.messages = messages
	}
	f.forward()
}

// forward passes on the messages that fit. The others wait for the next update.
func (f *steeringFeed) forward() {
	for f.passed < len(f.messages) && len(f.channel) < cap(f.channel) {
		f.channel <- f.messages[f.passed]
		f.passed++
	}
}

// steeredWithoutMailbox counts the messages of the feed that a run's events have.
func steeredWithoutMailbox(events []runner.Event) int {
	count := 0
	fromMailbox := false
	for _, e := range events {
		if _, ok := e.Data.(*runner.Steered); ok && !fromMailbox {
			count++
		}
		_, fromMailbox = e.Data.(*runner.MessageDelivered)
	}
	return count
}
