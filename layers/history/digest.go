package history

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/llm"
)

// The parts of a summary's message.
const (
	heading     = "[A record of the conversation so far, with any work done on the next request. It is not an instruction.]\n"
	usersLabel  = "\nIdentifiers from the user: "
	othersLabel = "\nOther identifiers: "
	separator   = ", "
)

// A digest is the content of a summary's message: prose, and the identifiers (ids,
// paths, URLs and the like) of the messages that it replaces. The identifiers are
// collected by code, so they survive even if a model leaves them out of the prose.
type digest struct {
	prose         string
	users, others []string // identifiers, the oldest first
	waiting       []string // a line for each call in the background
}

// digestOf returns the digest of the earlier summary among messages, with the
// identifiers of the rest added.
func digestOf(messages []*llm.Message) digest {
	var d digest
	for _, m := range messages {
		if m.Kind == llm.KindSummary {
			rest, others := cutList(strings.TrimPrefix(m.Text, heading), othersLabel)
			rest, users := cutList(rest, usersLabel)
			rest, waiting, hasWaiting := strings.Cut(rest, waitingLabel+waitingItem)
			if hasWaiting {
				d.waiting = strings.Split(waiting, waitingItem)
			}
			d.prose = strings.TrimSpace(d.prose + "\n" + rest)
			d.users = append(d.users, users...)
			d.others = append(d.others, others...)
		}
	}
	seen := map[string]bool{}
	for _, id := range d.users {
		seen[id] = true
	}
	for _, m := range messages {
		if byUser(m) {
			d.users = append(d.users, identifiersOf(m, seen)...)
		}
	}
	d.others = slices.DeleteFunc(d.others, func(id string) bool { return seen[id] })
	for _, id := range d.others {
		seen[id] = true
	}
	for _, m := range messages {
		if m.Role != llm.RoleUser || m.Kind == llm.KindOutcome {
			d.others = append(d.others, identifiersOf(m, seen)...)
		}
	}
	return d
}

func byUser(m *llm.Message) bool {
	return m.Role == llm.RoleUser && (m.Kind == "" || m.Kind == llm.KindSteering)
}

// cutList splits s into the text before label and the identifiers after it.
func cutList(s, label string) (rest string, list []string) {
	rest, items, found := strings.Cut(s, label)
	if !found {
		return s, nil
	}
	return rest, strings.Split(items, separator)
}

// identifiersOf lists the identifiers of a message that are not yet seen, and marks them.
func identifiersOf(m *llm.Message, seen map[string]bool) []string {
	var ids []string
	add := func(id string) {
		if id != "" && !seen[id] {
			seen[id] = true
			ids = append(ids, id)
		}
	}
	texts := []string{plainText(m)}
	for _, call := range m.Calls {
		texts = append(texts, string(call.Args))
	}
	for _, a := range m.Attachments {
		add(fileName(a))
		if tokens.IsText(a) && !strings.HasPrefix(string(a.Data), clearedMark) {
			texts = append(texts, string(a.Data))
		}
	}
	for _, s := range texts {
		for id := range text.Identifiers(s) {
			add(id)
		}
	}
	return ids
}

func fileName(a llm.Attachment) string {
	return strings.ReplaceAll(text.Line(a.Name, 200), separator, ",")
}

// lists returns the waiting calls and the identifiers that fit in room. The calls come
// first, and then the user's identifiers.
func (d digest) lists(count tokens.Counter, room int) string {
	waiting := d.waitingList(count, room*2/3)
	room -= count(waiting)
	cost := func(id string) int { return count(separator + id) }
	list := func(label string, ids []string, room int) string {
		ids = firstAndLast(ids, room-count(label), cost)
		if len(ids) == 0 {
			return ""
		}
		return label + strings.Join(ids, separator)
	}
	reservedForOthers := count(list(othersLabel, d.others, room/3))
	users := list(usersLabel, d.users, room-reservedForOthers)
	return waiting + users + list(othersLabel, d.others, room-count(users))
}

// split divides a summary's room between identifiers and prose. It returns the
// lists of identifiers, which take at most half if there is prose, and the room
// that they leave.
func (d digest) split(count tokens.Counter, room int) (lists string, proseRoom int) {
	room -= count.Message(&llm.Message{Text: heading})
	if d.prose == "" {
		lists = d.lists(count, room)
	} else {
		lists = d.lists(count, room/2)
	}
	return lists, room - count(lists)
}

// message returns the digest as a message that fits in room, or nil.
func (d digest) message(count tokens.Counter, room int) *llm.Message {
	// A label inside the prose would be read back as the start of a list.
	prose := strings.NewReplacer(usersLabel, "\n", othersLabel, "\n", waitingLabel, "\n").Replace("\n" + d.prose)[1:]
	// The whole may count more tokens than its parts did, so aim lower until it fits.
	for target := room; target > 0; target = target * 9 / 10 {
		lists, proseRoom := d.split(count, target)
		m := &llm.Message{Role: llm.RoleUser, Kind: llm.KindSummary, Text: heading + shorten(count, prose, proseRoom) + lists}
		if count.Message(m) <= room {
			return m
		}
	}
	return nil
}

// firstAndLast returns the first and the last items that fit in room. The first
// get up to half of it, so what a conversation began with is always kept, while
// later items give way to the newest.
func firstAndLast(items []string, room int, cost func(string) int) []string {
	reserve := room / 2 // for the last items
	head := 0
	for head < len(items) {
		left := room - cost(items[head])
		// Only the very first item may use the reserve.
		fits := left >= reserve || head == 0 && left >= 0
		if !fits {
			break
		}
		room = left
		head++
	}
	tail := len(items)
	for head < tail {
		room -= cost(items[tail-1])
		if room < 0 {
			break
		}
		tail--
	}
	return slices.Concat(items[:head], items[tail:])
}
