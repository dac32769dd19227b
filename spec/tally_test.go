package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

// chainOfSpecs returns specs of which each names the next as often as its width says.
func chainOfSpecs(widths ...int) string {
	var source strings.Builder
	for depth, width := range widths {
		source.WriteString("layers:" + rig.Model)
		for i := range width {
			fmt.Fprintf(&source, "- {name: a%d, type: agent, config: {spec: %d.yaml}}\n", i, depth+1)
		}
		fmt.Fprintf(&source, "-- %d.yaml --\n", depth+1)
	}
	return source.String() + "layers:" + rig.Model
}

func TestWhatSpecsNameIsBounded(t *testing.T) {
	const (
		tooMany  = "…: more than 500 sub-agents are named in all; a spec counts, with its own sub-agents, each time that it is named"
		tooLarge = "…: files that are named more than once add more than 16 MiB"
	)
	comment := "#" + strings.Repeat("a", 1_000_000)
	aliases := "x-a: [&a " + strings.Repeat("a", 10_000) + strings.Repeat(", *a", 100) + "]"
	prompts := "layers:" + rig.Model
	for i := range 18 {
		prompts += fmt.Sprintf("- {name: p%d, type: prompt, config: {system_file: p.md}}\n", i)
	}
	for name, test := range map[string]struct{ source, want string }{
		"500 sub-agents":           {chainOfSpecs(20, 24), ""},
		"a million":                {chainOfSpecs(16, 16, 16, 16, 16), tooMany},
		"a large spec, many times": {chainOfSpecs(20) + comment, tooLarge},
		"aliases, many times":      {chainOfSpecs(20) + aliases, tooLarge},
		"an include, many times":   {chainOfSpecs(20) + "include: a.yaml\n-- a.yaml --\n" + aliases, tooLarge},
		"a prompt, many times":     {prompts + "-- p.md --\n" + comment, tooLarge},
		"one include, on and on":   {"include: [" + strings.Repeat("a.yaml, ", 1000) + "]\n-- a.yaml --\nlayers:" + rig.Model, "…include[100]: a spec may consist of at most 100 files"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Match(t, strings.Split(rig.Problems(test.source), "\n"), test.want)
		})
	}
}

func TestEachCheckOfASpecCountsAnew(t *testing.T) {
	s, err := spec.LoadFS(rig.FS(chainOfSpecs(16, 16)), "s.yaml")
	rig.Must(t, err)
	for range 2 {
		plan, err := compositor.Resolve(s, rig.Registry())
		rig.Must(t, err)
		rig.Must(t, plan.Close())
	}
}

func BenchmarkSpecsThatNameEachOther(b *testing.B) {
	for _, width := range []int{1, 3, 16} {
		source := chainOfSpecs(width, width, width, width, width)
		b.Run(fmt.Sprint(width, " wide"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				rig.Problems(source)
			}
		})
	}
}
