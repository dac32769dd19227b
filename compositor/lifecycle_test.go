package compositor_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
)

type link struct {
	name  string
	steps *[]string
}

func (l *link) note(step string) error {
	*l.steps = append(*l.steps, step+" "+l.name)
	return nil
}

func (l *link) Enter(_ context.Context, e *compositor.Entry) (any, error) {
	return l.name + "'s instance", l.note(fmt.Sprintf("enter(%v)", e.Dep("after")))
}
func (l *link) Exit(context.Context) error { return l.note("exit") }
func (l *link) Close() error               { return l.note("close") }

func noState(*compositor.Layer) compositor.State { return compositor.State{} }

func TestDependenciesComeFirstAndGoLast(t *testing.T) {
	var steps []string
	linkType := compositor.Define(compositor.Type{Name: "link", Slots: []compositor.Slot{{Name: "after", Accepts: reflect.TypeFor[*link]()}}},
		func(b *compositor.Build, _ *struct{}) (*link, error) { return &link{b.Name, &steps}, nil })
	plan, err := rig.Resolve(`
layers:
- {name: a, type: link, deps: {after: c}}
- {name: b, type: link}
- {name: c, type: link, deps: {after: b}}`+rig.Model, linkType)
	if err != nil {
		t.Fatal(err)
	}
	layers, err := plan.Enter(t.Context(), &compositor.Scope{}, noState)
	rig.Equal(t, err, nil)
	for _, l := range compositor.All[*link](layers) {
		rig.Equal(t, l.note("list"), nil)
	}
	rig.Equal(t, layers.Exit(t.Context()), nil)
	rig.Equal(t, plan.Close(), nil)
	rig.Equal(t, strings.Join(steps, ", "), "enter(<nil>) b, enter(b's instance) c, enter(c's instance) a, "+
		"list a, list b, list c, exit a, exit c, exit b, close a, close c, close b")
}

// A member's instance says how many members were entered up to itself.
type member struct{}

func (member) Enter(_ context.Context, e *compositor.Entry) (any, error) {
	type tally struct{ members int }
	shared, first := compositor.Shared(e, func() *tally { return new(tally) })
	shared.members++
	return fmt.Sprint(shared.members, " ", first), nil
}

func TestLayersShareAValueWithinOneRun(t *testing.T) {
	plan := rig.Plan(t, "layers:\n- {name: a, type: member}\n- {name: b, type: member}"+rig.Model, rig.Type("member", member{}))
	var got []string
	for range 2 {
		layers, err := plan.Enter(t.Context(), &compositor.Scope{}, noState)
		rig.Equal(t, err, nil)
		for _, instance := range compositor.All[string](layers) {
			got = append(got, instance)
		}
		rig.Equal(t, layers.Exit(t.Context()), nil)
	}
	rig.Equal(t, got, []string{"1 true", "2 false", "1 true", "2 false"})
}

type lingerer struct{}

func (lingerer) Exit(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestEachExitHasAContextOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := rig.Plan(t, "layers:\n- {name: a, type: slow}\n- {name: b, type: slow}"+rig.Model, rig.Type("slow", lingerer{}))
		ctx, cancel := context.WithCancel(t.Context())
		layers, _ := plan.Enter(ctx, &compositor.Scope{}, noState)
		cancel()
		start := time.Now()
		rig.Equal(t, fmt.Sprint(layers.Exit(ctx)), "layer \"b\": context deadline exceeded\nlayer \"a\": context deadline exceeded")
		rig.Equal(t, time.Since(start), time.Minute)
	})
}
