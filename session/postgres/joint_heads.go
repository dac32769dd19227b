package postgres

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/compose/compose/session"
)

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

// partArgs returns three arguments of a joint statement, which have for each part of the
// heads its head's position, its first message's index and its messages.
func partArgs(heads []*session.Head) []any {
	var positions, firsts pgtype.FlatArray[int64]
	var messages pgtype.FlatArray[[]byte]
	for i, head := range heads {
		for _, part := range head.Parts {
			positions = append(positions, int64(i+1))
			firsts = append(firsts, int64(part.From))
			messages = append(messages, part.Messages)
		}
	}
	return []any{positions, firsts, messages}
}
