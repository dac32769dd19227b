// Layer adds a layer type of its own, with a config, a slot and state, and uses
// it from YAML. The model is a script, so it needs no key.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

//go:embed shop.yaml
var specs embed.FS

func run(ctx context.Context) error {
	file, err := spec.LoadFS(specs, "shop.yaml")
	if err != nil {
		return err
	}
	plan, err := compositor.Resolve(file, layers.Builtin().With(couponsType()))
	if err != nil {
		return err
	}
	defer plan.Close()

	req := runner.Request{Inputs: map[string]any{"customer": "C42"}, OnEvent: show}
	for _, req.Prompt = range []string{"May I have a coupon?", "And another?"} {
		res, err := runner.Run(ctx, plan, req)
		if err != nil {
			return err
		}
		fmt.Println("model:", res.Text())
		req.Snapshot = res.Snapshot
	}
	return nil
}

func show(e runner.Event) {
	if call, ok := e.Data.(*runner.ToolFinished); ok {
		fmt.Println("tool:", call.Content)
	}
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
