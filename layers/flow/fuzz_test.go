package flow_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

func FuzzAMistakeInAFlowHasAPlace(f *testing.F) {
	for _, steps := range correctSteps {
		f.Add(steps)
	}
	for i := 0; i < len(mistakes); i += 8 {
		f.Add(strings.ReplaceAll(mistakes[i].steps, "‸", ""))
	}
	start := fmt.Sprintf(setting, "http://127.0.0.1") // checking contacts nothing
	registry := rig.Registry()
	f.Fuzz(func(t *testing.T, steps string) {
		const indent = "        "
		source := start + indent + strings.ReplaceAll(steps, "\n", "\n"+indent)
		s, err := spec.LoadFS(rig.FS(source), "s.yaml")
		if err != nil { // the spec's own target has these
			return
		}
		plan, err := compositor.Resolve(s, registry)
		if err == nil {
			rig.Must(t, plan.Close())
			return
		}
		problems, ok := errors.AsType[spec.Problems](err)
		if !ok {
			t.Errorf("an error with no place: %v", err)
		}
		for _, p := range problems {
			if p.Line < 1 || p.Column < 1 || p.Column > len(source) || strings.Contains(p.Message, "panic: ") {
				t.Errorf("got the problem %+v", p)
			}
		}
	})
}
