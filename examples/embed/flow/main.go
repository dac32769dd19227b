// Flow builds a flow from Go values, with Go functions as its steps. The expressions
// are checked against the functions' types before anything runs. It needs no model.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/flow"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

type invoice struct {
	To    string `json:"to"`
	Cents int    `json:"cents"`
}

type receipt struct {
	Number string `json:"number"`
}

func dueInvoices(context.Context, struct{}) ([]invoice, error) {
	return []invoice{{To: "Paper Mill", Cents: 12050}, {To: "Landlord", Cents: 420000}}, nil
}

func pay(_ context.Context, bill invoice) (receipt, error) {
	fmt.Printf("paying %d cents to %s\n", bill.Cents, bill.To)
	return receipt{Number: "R-" + bill.To[:1]}, nil
}

func paymentRun() (*compositor.Plan, error) {
	steps := []flow.Step{
		{ID: "due", Call: "due_invoices"},
		{ForEach: "${steps.due}", Steps: []flow.Step{
			{ID: "pay", Call: "pay", With: "${item}"},
			{Value: "${steps.pay.number}"},
		}},
	}
	file, err := spec.New(spec.Spec{Name: "payments", Layers: []spec.Layer{
		{Type: "flow", Config: flow.Config{Steps: steps}},
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "due_invoices"}, {Func: "pay", Confirm: true}}}},
	}})
	if err != nil {
		return nil, err
	}
	functions := tools.Type(
		tools.Func("due_invoices", "List the invoices that are due.", dueInvoices),
		tools.Func("pay", "Pay an invoice.", pay),
	)
	return compositor.Resolve(file, compositor.NewRegistry(flow.Type(), functions))
}

func run(ctx context.Context) error {
	plan, err := paymentRun()
	if err != nil {
		return err
	}
	defer plan.Close()

	result, err := runner.Run(ctx, plan, runner.Request{})
	for err == nil && result.Status == runner.Suspended {
		// Any call may be answered first, and by any process that has the snapshot.
		last := result.Deferred[len(result.Deferred)-1]
		fmt.Println("approving", last.Step)
		answers := runner.Answers{Approvals: map[string]runner.Approval{last.ID: {Approved: true}}}
		result, err = runner.Run(ctx, plan, runner.Request{Snapshot: result.Snapshot, Answers: answers})
	}
	if err != nil {
		return err
	}
	fmt.Println(result.Text())
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
