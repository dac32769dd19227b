package compositor_test

import (
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/spec"
)

func Example() {
	type config struct {
		Word  string `json:"word" required:"true" doc:"What to say."`
		Times int    `json:"times,omitempty" default:"2" min:"1" doc:"How often."`
	}
	greeting := compositor.Define(compositor.Type{Name: "greeting"}, func(_ *compositor.Build, c *config) (string, error) {
		return fmt.Sprint(c.Times, " × ", c.Word), nil
	})
	registry := compositor.NewRegistry(greeting)

	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{{Type: "greeting", Config: config{Word: "hello"}}}}, registry)
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	fmt.Println(plan.Layer("greeting").Value)

	_, err = compositor.Resolve(&spec.Spec{Layers: []spec.Layer{{Type: "greting", Config: config{Word: "hello", Times: -1}}}}, registry)
	fmt.Println(err)
	// Output:
	// 2 × hello
	// layers[0].type: unknown type "greting"; did you mean "greeting"?
	// layers[0].config.times: must be at least 1
}
