package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/runner"
)

// The config's tags give its keys, its checks and its JSON Schema.
type couponsConfig struct {
	PerSession int `json:"per_session" default:"1" min:"1" doc:"How many coupons one session may issue."`
}

func couponsType() compositor.Type {
	customer := runcontext.Slot()
	customer.Required = true
	return compositor.Define(compositor.Type{
		Name: "coupons", Doc: "Issues a limited number of coupons.",
		Slots: []compositor.Slot{customer}, StateVersion: 1,
	}, func(b *compositor.Build, config *couponsConfig) (*coupons, error) {
		c := &coupons{limit: int64(config.PerSession), customer: runcontext.Of(b)}
		c.tools = []*runner.Tool{{Name: "issue_coupon", Description: "Give the customer a coupon.", Run: c.issue}}
		return c, nil
	})
}

// coupons is the layer's value, which all runs share.
type coupons struct {
	limit    int64
	customer *runcontext.Values
	tools    []*runner.Tool
}

func (c *coupons) Tools() []*runner.Tool { return c.tools }

type savedCount struct {
	Issued int64 `json:"issued"`
}

func (c *coupons) CheckState(state compositor.State) error {
	var saved savedCount
	if err := state.Decode(&saved); err != nil || saved.Issued >= 0 {
		return err
	}
	return errors.New("the count of coupons is negative")
}

func (c *coupons) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	var saved savedCount
	err := entry.State.Decode(&saved)
	count := new(counter)
	count.issued.Store(saved.Issued)
	return count, err
}

// counter is the layer's instance in one run. Calls may run side by side.
type counter struct{ issued atomic.Int64 }

func (c *counter) State() any { return savedCount{c.issued.Load()} }

func (c *coupons) issue(_ context.Context, call *runner.Call) (runner.ToolResult, error) {
	count := call.Layer.Value.(*counter)
	n := count.issued.Add(1)
	if n > c.limit {
		count.issued.Add(-1)
		return runner.ToolResult{}, errors.New("no coupons are left for this session")
	}
	return runner.ToolResult{Content: fmt.Sprintf("%s-%d", c.customer.Labels(call.Inputs)["customer"], n)}, nil
}
