package model

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A usedModel is a model layer that a run may call.
type usedModel struct {
	*endpoint
	layer  *compositor.Layer
	capped bool // a max_cost of its own spec, or of one above it, covers its calls
}

// checkPrices reports what would keep a run's cost from being summed or capped.
// Answers make one sum, and embeddings and rankings another.
func checkPrices(plan *compositor.Plan, c *spec.Checker) {
	answering := usedModels(plan, false, answerers)
	currency := settleCurrency(answering)
	for _, m := range answering {
		if m.price == nil && m.capped {
			report := c.Errorf
			if m.priceAwaitsEnv && currency == catalogCurrency {
				report = c.Missingf
			}
			report(m.layer.At("config"), "limits.max_cost needs a price for %s, and there is none because %s; add price: %s, per million tokens",
				m.endpoint, m.noPrice, priceKeys(currency))
		}
		if m.price != nil && m.price.currency != currency {
			c.Errorf(m.layer.At("config", "price", "currency"), "a cost in %s cannot be added to another model's in %s", m.price.currency, currency)
		}
	}

	// No limit rests on this sum, so a gap in it is only a warning.
	retrieving := usedModels(plan, false, retrievers)
	currency = settleCurrency(retrieving)
	for _, m := range retrieving {
		if m.price != nil && m.price.currency != currency {
			c.Warnf(m.layer.At("config", "price", "currency"), "a cost in %s cannot be added to another model's in %s, so retrieval_usage has only one of them", m.price.currency, currency)
		}
	}
}

func priceKeys(currency string) string {
	if currency == catalogCurrency {
		return "{input, output}"
	}
	return "{input, output, currency: " + currency + "}"
}

// settleCurrency returns the currency in which the models' costs are summed:
// that of the first price that the user gave. If estimates cannot be added to
// it, the models lose them.
func settleCurrency(models []usedModel) string {
	first := slices.IndexFunc(models, func(m usedModel) bool { return m.price != nil && !m.price.estimate })
	if first < 0 {
		return catalogCurrency
	}
	currency := models[first].price.currency
	for _, m := range models {
		if m.price != nil && m.price.estimate && currency != catalogCurrency {
			m.price = nil
			m.noPrice = "its estimate is in " + catalogCurrency + " and another model's price is in " + currency
		}
	}
	return currency
}

// usedModels lists the model layers that choose finds in a plan and in those of
// its sub-agents. capped says whether a spec above this one has a max_cost.
func usedModels(plan *compositor.Plan, capped bool, choose func(*compositor.Plan) []*compositor.Layer) []usedModel {
	limits := plan.Spec.Limits
	capped = capped || cmp.Or(limits.MaxCost, limits.PerPrompt.MaxCost, limits.PerSession.MaxCost) != nil

	var found []usedModel
	for _, l := range choose(plan) {
		if m, ok := l.Value.(*layer); ok {
			found = append(found, usedModel{endpoint: m.endpoint, layer: l, capped: capped})
		}
	}
	for _, child := range plan.Children() {
		found = append(found, usedModels(child, capped, choose)...)
	}
	return found
}

// answerers lists the layers that a plan may ask for answers, with their fallbacks.
func answerers(plan *compositor.Plan) []*compositor.Layer {
	heads := []*compositor.Layer{plan.Layer(runner.MainModel)}
	heads = append(heads, boundTo(plan, reflect.TypeFor[llm.Model]())...)
	if runner.HasFlow(plan) {
		heads = append(heads, stepModels(plan)...)
	}

	var found []*compositor.Layer
	for _, head := range heads {
		for l := head; l != nil && !slices.Contains(found, l); l = l.Deps[fallbackSlot] {
			found = append(found, l)
		}
	}
	return found
}

// stepModels lists the layers that a flow's steps could name: every model that is not
// there for embeddings or rankings.
func stepModels(plan *compositor.Plan) []*compositor.Layer {
	retrieving := retrievers(plan)
	var found []*compositor.Layer
	for _, l := range plan.Layers {
		_, isModel := l.Value.(*layer)
		if isModel && !slices.Contains(retrieving, l) {
			found = append(found, l)
		}
	}
	return found
}

// retrievers lists the layers that a plan may ask for embeddings or rankings.
func retrievers(plan *compositor.Plan) []*compositor.Layer {
	return boundTo(plan, reflect.TypeFor[llm.Embedder](), reflect.TypeFor[llm.Reranker]())
}

// boundTo lists, each once, the layers that fill a slot of one of the given types.
func boundTo(plan *compositor.Plan, types ...reflect.Type) []*compositor.Layer {
	var found []*compositor.Layer
	for _, l := range plan.Layers {
		if l.Type == nil {
			continue
		}
		for _, slot := range l.Type.Slots {
			dep := l.Deps[slot.Name]
			if dep != nil && slices.Contains(types, slot.Accepts) && !slices.Contains(found, dep) {
				found = append(found, dep)
			}
		}
	}
	return found
}
