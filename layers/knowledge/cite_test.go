package knowledge

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func TestCitationsAreReadAsModelsWriteThem(t *testing.T) {
	for output, want := range map[string][]int{
		`"Yes [2]. No[1][2]."`:                             {2, 1},
		`"[1, 3; 5] [7-9] [ 11 ] [^12]"`:                   {1, 3, 5, 7, 8, 9, 11, 12},
		`"是【1、2】 so【3†source】"`:                            {1, 2, 3},
		`"[1-999999999]"`:                                  {1, 999999999},
		"\"`a[0]` and\\n```\\nb[1]\\n```\\n[2] [x] []\"":   {2},
		`{"ids": [1, 2], "n": 1e999, "why": ["See [3]."]}`: {3},
		`null`: nil,
	} {
		if got := cited(json.RawMessage(output)); !slices.Equal(got, want) {
			t.Errorf("%s cites %v, want %v", output, got, want)
		}
	}
}

func TestTheLedgerStaysSmallAndNeverReusesANumber(t *testing.T) {
	var g ledger
	g.restore("k", state{})
	for i := range 3 * maxRemembered {
		g.number(Hit{Layer: "k", Text: "often"})
		g.number(Hit{Layer: "k", Text: fmt.Sprint(i)})
	}
	saved := g.state("k").(state)
	var resumed ledger
	resumed.restore("k", saved)
	if len(saved.Passages) != maxRemembered || resumed.lookUp(1).Unknown || !resumed.lookUp(2).Unknown {
		t.Errorf("%d passages; 1 is %+v and 2 is %+v", len(saved.Passages), resumed.lookUp(1), resumed.lookUp(2))
	}
	if got := resumed.number(Hit{Layer: "k", Text: "new"}); got != 3*maxRemembered+2 {
		t.Errorf("the next number is %d", got)
	}
}
