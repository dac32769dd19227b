package history

import (
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A meter follows the size of a request from turn to turn, by one way of
// counting. It reads each message once.
type meter struct {
	count    tokens.Counter
	preamble int   // the system prompt and the tools
	sums     []int // sums[i] is the size of the first i messages
	sizes    map[*llm.Message]int
}

// prefix returns the size of a request if it had only its first n messages.
// Since the last restart, messages may only have been appended.
func (m *meter) prefix(req *llm.Request, n int) int {
	if len(m.sums) == 0 {
		m.preamble = m.count(req.System) + m.count.Tools(req.Tools)
		m.sums = append(m.sums, 0)
	}
	for i := len(m.sums) - 1; i < n; i++ {
		m.sums = append(m.sums, m.sums[i]+m.size(req.Messages[i]))
	}
	return m.preamble + m.sums[n]
}

func (m *meter) total(req *llm.Request) int { return m.prefix(req, len(req.Messages)) }

// size counts a message. A meter with a map of sizes remembers the result.
func (m *meter) size(message *llm.Message) int {
	n, known := m.sizes[message]
	if !known {
		n = m.count.Message(message)
		if m.sizes != nil {
			m.sizes[message] = n
		}
	}
	return n
}

func (m *meter) sum(messages []*llm.Message) int {
	n := 0
	for _, message := range messages {
		n += m.size(message)
	}
	return n
}

// restart must be called after the messages are edited. It discards the running
// sums, and the sizes of the messages that are gone.
func (m *meter) restart(messages []*llm.Message) {
	m.sums = m.sums[:min(len(m.sums), 1)]
	if m.sizes == nil {
		return
	}
	kept := make(map[*llm.Message]int, len(messages))
	for _, message := range messages {
		if n, known := m.sizes[message]; known {
			kept[message] = n
		}
	}
	m.sizes = kept
}

// since returns a request's size as the provider's last count plus the messages
// added since. Without such a count, it counts the whole request.
func (m *meter) since(reported snapshot.Measure, req *llm.Request) int {
	if reported.Tokens == 0 {
		return m.total(req)
	}
	return reported.Tokens + m.sum(req.Messages[reported.Messages:])
}
