package files

import "fmt"

const maxContext = 100

// A matchList lists the matching lines of one file, with the lines around them, as grep does.
type matchList struct {
	out     *listing
	name    string
	context int // lines on each side of a match

	before []string // the last lines, if they are not listed
	after  int      // how many more lines belong to the last match
	listed int      // the number of the last line that is
}

// addMatch lists a line that matches. It reports whether there was room.
func (m *matchList) addMatch(number int, line string) bool {
	first := number - len(m.before)
	followsOn := m.listed > 0 && first == m.listed+1
	if m.context > 0 && m.out.Len() > 0 && !followsOn {
		m.out.add("--")
	}
	for i, earlier := range m.before {
		m.out.add(fmt.Sprintf("%s-%d-%s", m.name, first+i, earlier))
	}
	m.before = nil
	m.after = m.context
	m.listed = number
	return m.out.add(fmt.Sprintf("%s:%d:%s", m.name, number, line))
}

// addOther takes a line that does not match. It reports whether there is still room.
func (m *matchList) addOther(number int, line []byte) bool {
	if m.context == 0 {
		return true
	}
	limit := shownOfMatch
	if m.out.whole {
		limit = len(line)
	}
	shown := show(line, 0, limit)
	if m.after > 0 {
		m.after--
		m.listed = number
		return m.out.add(fmt.Sprintf("%s-%d-%s", m.name, number, shown))
	}
	if len(m.before) == m.context {
		m.before = m.before[1:]
	}
	m.before = append(m.before, shown)
	return true
}
