package spec_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/compose/compose/spec"
)

func Example() {
	files := fstest.MapFS{
		"deploy.yaml": {Data: []byte("include: common.yaml\nlayers:\n  - type: prompt\nlimits: {max_trns: 5}\n")},
		"common.yaml": {Data: []byte("layers:\n  - type: history\n")},
	}
	s, err := spec.LoadFS(files, "deploy.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Name, s.Layers[0].Type, s.Layers[1].Type)
	fmt.Println(spec.Check(s).Problems())
	// Output:
	// deploy history prompt
	// deploy.yaml:4:10: limits.max_trns: unknown key; did you mean "max_turns"?
}

func ExampleTemplate_Expand() {
	inputs := map[string]any{"target": "${inputs.other}"}
	template := spec.Template("Ship to ${inputs.target} for $5; write $${inputs.target} to refer to it.")
	fmt.Println(template.Expand(func(ref spec.Ref) any { return ref.In(inputs) }))
	// Output: Ship to ${inputs.other} for $5; write ${inputs.target} to refer to it.
}
