package model_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
	"github.com/compose/compose/spec"
)

// resolveFlow resolves the [rig.FS] of source, in which a flow layer has no steps.
func resolveFlow(source, swap string, own ...provider.Provider) (*compositor.Plan, error) {
	s, err := spec.LoadFS(rig.FS(source), "s.yaml", model.Swap(swap))
	if err != nil {
		return nil, err
	}
	flow := rig.Type("flow", struct{ drive.Driver }{})
	return compositor.Resolve(s, compositor.NewRegistry(model.Type(append(openai.Providers(), own...)...), agent, flow))
}

func TestACostLimitNeedsThePriceOfEveryModelOfAFlow(t *testing.T) {
	const source = `
limits: {max_cost: 1}
layers:
- type: flow
- {type: model, name: priced, config: {provider: ollama, model: a, price: {input: 1, output: 1}}}
- {type: model, name: other, config: {provider: ollama, model: b}}
`
	_, err := resolveFlow(source, "")
	rig.Match(t, []string{fmt.Sprint(err)}, "s.yaml:5:…: limits.max_cost needs a price for ollama/b, … per million tokens")
}

func TestAFlowWithNoMainModelPassesASwapOn(t *testing.T) {
	const source = `
layers:
- type: flow
- {type: model, name: cheap, config: {provider: ollama, model: small}}
- {type: agent, config: {spec: middle.yaml}}
-- middle.yaml --
layers: [{type: flow}, {type: agent, config: {spec: child.yaml}}]
-- child.yaml --
layers: [{type: model, config: {provider: ollama, model: own}}]
`
	for swap, want := range map[string]string{"": "own", "cheap": "small", "ollama/new": "new"} {
		plan, err := resolveFlow(source, swap)
		rig.Must(t, err)
		middle := plan.Children()[0]
		rig.Equal(t, plan.Layer("llm") == nil && middle.Layer("llm") == nil, true)
		rig.Equal(t, llm.Describe(middle.Children()[0].Layer("llm").Value.(llm.Model)).Name, want)
	}
	_, err := resolveFlow(source, "nothing")
	rig.Match(t, []string{fmt.Sprint(err)}, `…cannot swap in the model "nothing"…`)
}

// enter starts a plan's layer as a run does.
func enter(t *testing.T, plan *compositor.Plan, name string) llm.Model {
	entered, err := plan.Enter(t.Context(), new(compositor.Scope), func(*compositor.Layer) compositor.State { return compositor.State{} })
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, entered.Exit(context.Background())) })
	return entered.Instance(plan.Layer(name)).Value.(llm.Model)
}

// askAlone makes one call as the runner does. It returns the answer, and the name of the model that gave it.
func askAlone(t *testing.T, shared llm.Model, prompt string) (answer, name string) {
	own := shared.(optional.PerCallModel).ForCall()
	req := &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: prompt}}, Cache: new(llm.Cache)}
	resp, err := own.Generate(t.Context(), req, nil)
	if err != nil {
		t.Error(err)
		return "", ""
	}
	return resp.Message.Text, llm.Describe(own).Name
}

func TestEachOfConcurrentCallsNamesItsOwnModel(t *testing.T) {
	const calls = 8
	var arrived sync.WaitGroup
	arrived.Add(calls)
	fellBack := make(chan struct{})
	own := provider.Provider{Name: "own", KeyOptional: true, New: func(c provider.Config) (llm.Model, error) {
		return llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
			if c.Model == "first" {
				arrived.Done()
				arrived.Wait()
				if req.Messages[0].Text == "fail" {
					return nil, &llm.Error{Code: llm.CodeModelError, Message: "down"}
				}
				<-fellBack
			}
			return &llm.Response{Message: llm.Message{Text: c.Model}}, nil
		}), nil
	}}
	plan, err := resolveFlow(`
layers:
- type: flow
- {type: model, name: writer, deps: {fallback: spare}, config: {provider: own, model: first}}
- {type: model, name: spare, config: {provider: own, model: second}}
`, "", own)
	rig.Must(t, err)
	shared := enter(t, plan, "writer")

	var slow sync.WaitGroup
	for range calls - 1 {
		slow.Go(func() {
			answer, name := askAlone(t, shared, "slow")
			rig.Equal(t, []string{answer, name}, []string{"first", "first"})
		})
	}
	answer, name := askAlone(t, shared, "fail")
	rig.Equal(t, []string{answer, name}, []string{"second", "second"})
	close(fellBack)
	slow.Wait()
	rig.Equal(t, llm.Describe(shared).Name, "second")
}

func TestConcurrentCallsAreRetriedAndRepairedApart(t *testing.T) {
	own := provider.Provider{Name: "own", KeyOptional: true, New: func(provider.Config) (llm.Model, error) {
		return llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
			tries := llm.Cached[int](req.Cache, t)
			*tries++
			if *tries == 1 {
				return nil, &llm.Error{Code: llm.CodeModelError, Retryable: true, RetryAfter: 1}
			}
			if len(req.Adaptations) == 0 {
				return nil, &llm.Error{Code: llm.CodeModelError, Remedies: &llm.Remedies{Named: []llm.Adaptation{{Key: "plain"}}}}
			}
			return &llm.Response{Message: llm.Message{Text: fmt.Sprint(req.Messages[0].Text, req.Adaptations, *tries)}}, nil
		}), nil
	}}
	plan, err := resolveFlow("layers: [{type: model, config: {provider: own, model: m, retries: 1, price: {input: 1, output: 1}}}]", "", own)
	rig.Must(t, err)
	shared := enter(t, plan, "llm")

	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			answer, _ := askAlone(t, shared, fmt.Sprint(i))
			rig.Equal(t, answer, fmt.Sprintf("%d[plain] 3", i))
		})
	}
	all.Wait()
}
