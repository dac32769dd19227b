package postgres

import "github.com/compose/compose/session"

// headSize returns the bytes of a head's state and parts. The head may be nil.
func headSize(head *session.Head) int {
	if head == nil {
		return 0
	}
	size := len(head.State)
	for _, part := range head.Parts {
		size += len(part.Messages)
	}
	return size
}

// partArgs returns three arguments of a joint statement: where each head's parts start, as
// [flatten] gives that, and then each part's From and Messages.
func partArgs(heads []*session.Head) []any {
	parts, starts := flatten(heads, func(h *session.Head) []session.Part { return h.Parts })
	return []any{
		starts,
		column(parts, func(p *session.Part) int64 { return int64(p.From) }),
		column(parts, func(p *session.Part) []byte { return p.Messages }),
	}
}
