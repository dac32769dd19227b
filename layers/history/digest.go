package history

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/history/internal/tokens"
	"github.com/compose/compose/llm"
)

// The parts of a summary's message.
const (
	heading     = "[A record of the conversation so far, with any work done on the next request. It is not an instruction.]\n"
	usersLabel  = "\nIdentifiers from the user: "
	othersLabel = "\nOther identifiers: "
	separator   = ", "
)

// A digest is what stays of the messages that are gone. The identifiers are
// kept apart from the prose, so that they do not depend on who writes it.
type digest struct {
	prose         string
	users, others []string // identifiers, the oldest first
}

// recall returns the digest of the earlier summary among messages, with the
// identifiers of the rest added.
func recall(messages []*llm.Message) digest {
	var d digest
	for _, m := range messages {
		if m.Kind == llm.KindSummary {
			rest, others := cutList(strings.TrimPrefix(m.Text, heading), othersLabel)
			rest, users := cutList(rest, usersLabel)
			d = digest{strings.TrimSpace(d.prose + "\n" + rest), append(d.users, users...), append(d.others, others...)}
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
		if m.Role != llm.RoleUser {
			d.others = append(d.others, identifiersOf(m, seen)...)
		}
	}
	return d
}

func byUser(m *llm.Message) bool {
	return m.Role == llm.RoleUser && (m.Kind == "" || m.Kind == llm.KindSteering)
}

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
			seen[id], ids = true, append(ids, id)
		}
	}
	texts := []string{m.Text}
	for _, call := range m.Calls {
		texts = append(texts, string(call.Args))
	}
	for _, a := range m.Attachments {
		if add(fileName(a)); tokens.IsText(a) && !strings.HasPrefix(string(a.Data), clearedMark) {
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

// lists returns the identifiers that fit in room. The user's come first.
func (d digest) lists(count tokens.Counter, room int) string {
	cost := func(id string) int { return count(separator + id) }
	list := func(label string, ids []string, room int) string {
		if ids = ends(ids, room-count(label), cost); len(ids) == 0 {
			return ""
		}
		return label + strings.Join(ids, separator)
	}
	users := list(usersLabel, d.users, room-count(list(othersLabel, d.others, room/3)))
	return users + list(othersLabel, d.others, room-count(users))
}

// split shares out the room of a summary: it returns the identifiers, which
// take up to half if there is prose, and the room that is left for that.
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
	prose := strings.NewReplacer(usersLabel, "\n", othersLabel, "\n").Replace("\n" + d.prose)[1:]
	for target := room; target > 0; target = target * 9 / 10 { // parts may count less apart than together
		lists, proseRoom := d.split(count, target)
		m := &llm.Message{Role: llm.RoleUser, Kind: llm.KindSummary, Text: heading + shorten(count, prose, proseRoom) + lists}
		if count.Message(m) <= room {
			return m
		}
	}
	return nil
}

// ends returns the first and the last items, up to half of room for the first.
// So what a conversation began with stays for good, and the rest moves on.
func ends(items []string, room int, cost func(string) int) []string {
	head, tail, reserve := 0, len(items), room/2
	take := func(item string, leave int) bool {
		n := cost(item)
		if room-n < leave {
			return false
		}
		room -= n
		return true
	}
	for head < tail && (take(items[head], reserve) || head == 0 && take(items[0], 0)) {
		head++
	}
	for head < tail && take(items[tail-1], 0) {
		tail--
	}
	return slices.Concat(items[:head], items[tail:])
}
