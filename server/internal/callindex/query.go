package callindex

import (
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/session"
)

// A Query selects the calls that match all of its fields that are set. A call that has
// expired never does.
type Query struct {
	// Search has words that must all occur, in any case.
	Search     string
	Kind, Spec string
	Context    map[string]string
	// Session is a name in the principal's tenant, or in none.
	Session string
	// IncludeOthers also selects the calls that the principal may not answer.
	IncludeOthers bool

	// NewestFirst reverses the order among the urgent calls, and among the others.
	NewestFirst   bool
	Offset, Limit int
}

// A Page is a part of the selected calls, the urgent ones first, with counts of all.
type Page struct {
	Calls  []Call `json:"calls"`
	Total  int    `json:"total"`
	Urgent int    `json:"urgent"`
	// Kinds counts the calls that the query would select with each kind, and Specs with each spec.
	Kinds map[string]int `json:"kinds"`
	Specs map[string]int `json:"specs"`
	// Others counts those that match and that the principal may not answer.
	Others int `json:"others"`
	// Answerable counts all that the principal may answer, whatever the query.
	Answerable int `json:"answerable"`
}

func (q *Query) run(calls []*Call, p *session.Principal, now time.Time) *Page {
	page := &Page{Calls: []Call{}, Kinds: map[string]int{}, Specs: map[string]int{}}
	words := strings.Fields(strings.ToLower(q.Search))
	var urgent, rest []*Call

	for _, call := range calls {
		if call.hasExpired(now) {
			continue
		}
		mayAnswer := p.CheckAnswer(&call.rules, true) == nil
		if mayAnswer {
			page.Answerable++
		}
		if !q.matches(call, p.Tenant, words) {
			continue
		}
		isOfKind := q.Kind == "" || call.Kind == q.Kind
		isOfSpec := q.Spec == "" || call.Spec == q.Spec
		if isOfKind && isOfSpec && !mayAnswer {
			page.Others++
		}
		if !mayAnswer && !q.IncludeOthers {
			continue
		}
		if isOfSpec {
			page.Kinds[call.Kind]++
		}
		if isOfKind {
			page.Specs[call.Spec]++
		}
		if isOfKind && isOfSpec && call.isUrgent(now) {
			urgent = append(urgent, call)
		} else if isOfKind && isOfSpec {
			rest = append(rest, call)
		}
	}

	if q.NewestFirst {
		slices.Reverse(urgent)
		slices.Reverse(rest)
	}
	selected := slices.Concat(urgent, rest)
	page.Total = len(selected)
	page.Urgent = len(urgent)
	for i := q.Offset; i < min(len(selected), q.Offset+q.Limit); i++ {
		shown := *selected[i]
		shown.Urgent = i < len(urgent)
		page.Calls = append(page.Calls, shown)
	}
	return page
}

// matches checks all but the kind, the spec and who may answer.
func (q *Query) matches(call *Call, tenant string, words []string) bool {
	if q.Session != "" && (call.Session != q.Session || call.Tenant != tenant) {
		return false
	}
	for key, wanted := range q.Context {
		if value, ok := call.context[key]; !ok || value != wanted {
			return false
		}
	}
	isMissing := func(word string) bool { return !strings.Contains(call.words, word) }
	return !slices.ContainsFunc(words, isMissing)
}
