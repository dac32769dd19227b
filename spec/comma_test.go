package spec_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestTextThatACommaHasCutIsExplained(t *testing.T) {
	const hint = "inside { } a comma ends a value"
	for tool, isCut := range map[string]bool{
		"{name: t, command: [echo], description: Looks up a price, then quotes it}": true,
		"{name: t, command: [echo], description: Looks up a price, colour: red}":    false,
	} {
		got := rig.Files{"main.yaml": rig.Spec([]string{"{type: tools, config: {tools: [" + tool + "]}}"})}.Problems(t)
		if !strings.Contains(got, "unknown key") || strings.Contains(got, hint) != isCut {
			t.Errorf("%s: %s", tool, got)
		}
	}
}
