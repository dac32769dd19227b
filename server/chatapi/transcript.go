package chatapi

import (
	"strings"

	"github.com/compose/compose/internal/text"
)

// A transcript makes one text of what a model writes over the turns of a run: each turn
// that is not blank, with an empty line between two. Its methods return what is to be added
// to the text so far.
//
// The turns as they are stored decide the text. Deltas only let its pieces go out sooner, so
// it makes no difference which of them arrive. The zero value is ready for use.
type transcript struct {
	hasEarlier bool // an earlier turn has added text
	sent       int  // how many bytes of this turn have been added

	// draft is this turn as far as deltas have shown it. A model that is asked again has to
	// arrive at the same start, since what has been sent cannot be taken back.
	draft strings.Builder

	// These are of the current model call.
	received int // the offset of the next delta
	position int // in the draft
	differs  bool
}

// startCall notes that a model is asked, for a new turn or once more for the current one.
func (t *transcript) startCall() {
	t.received = 0
	t.position = 0
	t.differs = false
}

// addDelta takes a piece of the current call. After one is missed, the rest has to wait for endTurn.
func (t *transcript) addDelta(offset int, piece string) string {
	if offset != t.received || t.differs {
		return ""
	}
	t.received += len(piece)

	piece = text.Clean(piece) // as the stored turn is
	known := t.draft.String()[t.position:]
	overlap := min(len(known), len(piece))
	if known[:overlap] != piece[:overlap] {
		t.differs = true
		return ""
	}
	t.position += len(piece)
	t.draft.WriteString(piece[overlap:])

	if t.sent == 0 && isBlank(piece) {
		return ""
	}
	return t.sendUpTo(t.draft.String())
}

// endTurn takes a turn as it is stored. If that does not begin with what has been sent of it,
// matches is false and the turn adds no more.
func (t *transcript) endTurn(stored string) (rest string, matches bool) {
	matches = strings.HasPrefix(stored, t.draft.String()[:t.sent])
	if matches && !isBlank(stored) {
		rest = t.sendUpTo(stored)
	}
	*t = transcript{hasEarlier: t.hasEarlier || t.sent > 0}
	return rest, matches
}

// sendUpTo returns what has yet to be sent of a start of the turn.
func (t *transcript) sendUpTo(start string) string {
	piece := start[t.sent:]
	if t.sent == 0 && t.hasEarlier {
		piece = "\n\n" + piece
	}
	t.sent = len(start)
	return piece
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
