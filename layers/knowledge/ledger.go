package knowledge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// maxRemembered passages of each layer can be cited, so that a long session's
// state stays small.
const maxRemembered = 200

// A ledger numbers the passages that a session has been shown. A number is
// never given twice, since earlier answers and results stay in the history.
type ledger struct {
	mu      sync.Mutex
	byLayer map[string][]entry // least recently shown first
	last    int
}

// An entry is where a passage stands. Its text is not kept.
type entry struct {
	Number int `json:"number"`
	identity
}

// An identity tells whether two hits are one passage.
type identity struct {
	Source string `json:"source"`
	Lines  [2]int `json:"lines,omitzero"`
	Page   int    `json:"page,omitempty"`
	Place  string `json:"place,omitempty"`
	ID     string `json:"id,omitempty"`
	Digest string `json:"digest"`
}

func identify(hit Hit) identity {
	sum := sha256.Sum256([]byte(hit.Text))
	return identity{hit.Source, hit.Lines, hit.Page, hit.Place, hit.ID, hex.EncodeToString(sum[:6])}
}

type state struct {
	Passages []entry `json:"passages"`
}

func decodeState(saved compositor.State) (s state, err error) {
	if err := saved.Decode(&s); err != nil {
		return s, err
	}
	if len(s.Passages) > maxRemembered {
		return s, fmt.Errorf("it remembers %d passages; the most is %d", len(s.Passages), maxRemembered)
	}
	seen := map[int]bool{}
	for _, e := range s.Passages {
		if e.Number < 1 || e.Number > math.MaxInt32/2 || seen[e.Number] {
			return s, fmt.Errorf("a passage cannot have the number %d", e.Number)
		}
		seen[e.Number] = true
	}
	return s, nil
}

func (g *ledger) restore(layer string, saved state) {
	if g.byLayer == nil {
		g.byLayer = map[string][]entry{}
	}
	g.byLayer[layer] = saved.Passages
	for _, e := range saved.Passages {
		g.last = max(g.last, e.Number)
	}
}

func (g *ledger) state(layer string) any {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.byLayer[layer]) == 0 {
		return nil
	}
	return state{slices.Clone(g.byLayer[layer])}
}

// number returns a passage's number, which is new unless it was shown before.
func (g *ledger) number(hit Hit) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	entries := g.byLayer[hit.Layer]
	shown := entry{g.last + 1, identify(hit)}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.identity == shown.identity }); i >= 0 {
		shown = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	entries = append(entries, shown)
	g.byLayer[hit.Layer] = entries[max(0, len(entries)-maxRemembered):]
	g.last = max(g.last, shown.Number)
	return shown.Number
}

func (g *ledger) lookUp(number int) runner.Citation {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, entries := range g.byLayer {
		for _, e := range entries {
			if e.Number == number {
				return runner.Citation{Number: number, Source: e.Source, Lines: e.Lines, Page: e.Page, Place: e.Place, ID: e.ID}
			}
		}
	}
	return runner.Citation{Number: number, Unknown: true}
}
