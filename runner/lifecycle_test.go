package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// A probe is a layer that counts its runs, and calls a hook at each step of one.
type probe struct {
	hook func(ctx context.Context, step string) error
}

type visit struct {
	*probe `json:"-"`
	Runs   int `json:"runs"`
}

func (p *probe) CheckState(saved compositor.State) error {
	var v visit
	if err := saved.Decode(&v); err != nil || v.Runs >= 0 {
		return err
	}
	return errors.New("it has run fewer than no times")
}

func (p *probe) Enter(ctx context.Context, e *compositor.Entry) (any, error) {
	v := &visit{probe: p}
	err := e.State.Decode(v)
	v.Runs++
	return v, errors.Join(err, p.hook(ctx, "enter"))
}

func (v *visit) State() any                       { return v }
func (v *visit) Exit(ctx context.Context) error   { return errors.Join(ctx.Err(), v.hook(ctx, "exit")) }
func (v *visit) Delete(ctx context.Context) error { return v.hook(ctx, "delete") }

const probed = "layers:\n- type: a\n- type: b\n- type: c" + rig.Model

// probes returns the types a, b and c, which note their steps and have trouble at one.
func probes(steps *[]string, at string, trouble func() error) []compositor.Type {
	var types []compositor.Type
	for _, name := range []string{"a", "b", "c"} {
		types = append(types, rig.Type(name, &probe{func(_ context.Context, step string) error {
			if *steps = append(*steps, step+" "+name); step+" "+name == at {
				return trouble()
			}
			return nil
		}}))
	}
	return types
}

func TestLayersExitInReverseWhateverHappens(t *testing.T) {
	const all = "enter a, enter b, enter c, exit c, exit b, exit a"
	fail, explode := func() error { return errBoom }, func() error { panic("boom") }
	hang := []llmtest.Reply{{Hang: true}}
	panicking := llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) { panic("boom") })
	for name, test := range map[string]struct {
		head, at    string
		trouble     func() error
		model       llm.Model
		replies     []llmtest.Reply
		want, steps string
		warnings    []string
	}{
		"success":        {replies: []llmtest.Reply{say("ok")}, want: "succeeded: ok", steps: all},
		"model error":    {replies: []llmtest.Reply{outage}, want: "model_error: the provider is down", steps: all},
		"model panic":    {model: panicking, want: "layer_error: panic: boom", steps: all, warnings: []string{"a model or its middleware panicked"}},
		"timeout":        {head: "limits: {timeout: 1s}\n", replies: hang, want: "limit_exceeded: the run reached limits.timeout (1s)", steps: all},
		"cancel":         {replies: hang, want: "cancelled", steps: all},
		"failed enter":   {at: "enter b", trouble: fail, want: `layer_error: layer "b": boom`, steps: "enter a, enter b, exit a"},
		"panic in enter": {at: "enter c", trouble: explode, want: `layer_error: layer "c": panic: boom`, steps: "enter a, enter b, enter c, exit b, exit a"},
		"panic in exit": {
			at: "exit c", trouble: explode, replies: []llmtest.Reply{say("ok")},
			want: "succeeded: ok", steps: all, warnings: []string{`layer "c": panic: boom`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var steps []string
				s := rig.Start(t, test.head+probed, probes(&steps, test.at, test.trouble)...)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				expect(t, s.Run(ctx, runner.Request{Prompt: "Hi", Model: test.model}, test.replies...), test.want)
				rig.Equal(t, strings.Join(steps, ", "), test.steps)
				rig.Equal(t, s.Warnings(), test.warnings)
				if s.Err != nil {
					rig.Equal(t, rig.Lines(s.Snapshot.Messages), []string{"user: Hi"})
				}
			})
		})
	}
}

type unsavable struct{}

func (unsavable) State() any { panic("boom") }

func TestAPanicInAStateFailsTheRun(t *testing.T) {
	s := rig.Start(t, "layers:\n- type: odd"+rig.Model, rig.Type("odd", unsavable{}))
	expect(t, s.Prompt("Hi"), `layer_error: layer "odd": its state cannot be saved: panic: boom`)
}

func TestDeleteFollowsOnlyASuccessThatIsStored(t *testing.T) {
	var steps []string
	s := rig.Start(t, "on_exit: {default: delete, layers: {b: suspend}}\n"+probed, probes(&steps, "", nil)...)
	s.Prompt("Hi", outage)
	unstored := runner.Request{Durability: runner.Durability{Journal: &journal{failAt: "run_succeeded"}}}
	expect(t, s.Run(t.Context(), unstored, say("ok")), "store_error: boom")
	rig.Equal(t, strings.Contains(fmt.Sprint(steps), "delete"), false)

	s.Run(t.Context(), runner.Request{OnEvent: func(e runner.Event) { steps = []string{string(e.Type)} }}, say("ok"))
	rig.Equal(t, steps, []string{"run_succeeded", "delete c", "delete a"})
	var states []string
	for _, l := range s.Snapshot.Layers[:3] {
		states = append(states, fmt.Sprintf("%s %s", l.Lifecycle, l.State))
	}
	rig.Equal(t, states, []string{"closed null", `suspended {"runs":2}`, "closed null"})
	expect(t, s.Prompt("More"), `invalid_snapshot: this session is over: on_exit deleted its layer "a"`)
}

func TestStatesAreCheckedBeforeAnyLayerIsEntered(t *testing.T) {
	for _, test := range []struct {
		version     int
		state, want string
	}{
		{0, `{"runs":-1}`, "it has run fewer than no times"},
		{0, `{"walks":1}`, `json: unknown field "walks"`},
		{1, `{"runs":1}`, "its state has version 1 and this program knows 0; upgrade it"},
	} {
		var steps []string
		s := rig.Start(t, probed, probes(&steps, "", nil)...)
		s.Prompt("Hi", say("ok"))
		steps, s.Snapshot.Layers[2].StateVersion, s.Snapshot.Layers[2].State = nil, test.version, json.RawMessage(test.state)
		expect(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", AllowDrift: true}), `invalid_snapshot: the snapshot cannot be used: layer "c": `+test.want)
		rig.Equal(t, steps, nil)
	}
}

// liveKit offers its tools only once it is entered.
type liveKit struct{ tools kit }

func (l liveKit) Enter(context.Context, *compositor.Entry) (any, error) { return l.tools, nil }

func TestToolsOfAnInstanceAreCheckedBeforeAnyModelCall(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, withKit+"- type: live", kitOf(look), rig.Type("live", liveKit{kit{look}}))
	expect(t, s.Prompt("Hi"), `layer_error: the layers "kit" and "live" both offer a tool named "look"`)
}
