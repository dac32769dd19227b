package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/catalog"
)

// retirementNoticeMonths is how long before a model's retirement the warning
// begins. Some hosts announce a date on the day that a model comes out.
const retirementNoticeMonths = 6

// consultCatalog takes from the catalogue what the config leaves out, and warns
// of a retirement.
func (e *endpoint) consultCatalog(b *compositor.Build, c *Config, address string) {
	vendor := catalog.ProviderAt(address)
	known, found := catalog.Lookup(cmp.Or(vendor, c.Provider), c.Model)
	if !found {
		return
	}

	// A cap on output that fills the listed window shows that this model has a larger one.
	if c.ContextWindow == 0 && known.InputWindow > c.Settings.MaxTokens {
		e.info.ContextWindow = known.InputWindow
		if !known.Exact {
			e.relative = known.Name
		}
	}

	if c.Price == nil && vendor != "" && len(known.Prices) > 0 && !changesPrice(c) {
		e.price = &tariff{tiers: known.Prices, currency: catalogCurrency, estimate: true}
	}

	notice := retirementNotice(known, time.Now())
	if notice != "" {
		b.Warnf(&c.Model, "%s", notice)
	}
}

// changesPrice reports whether the config asks for a service that the listed
// price does not cover.
func changesPrice(c *Config) bool {
	ordinary := []string{"", "null", `"auto"`, `"default"`, `"standard"`, `"standard_only"`, `"global"`}
	for _, key := range []string{"model", "service_tier", "speed", "inference_geo"} {
		if !slices.Contains(ordinary, string(c.ExtraBody[key])) {
			return true
		}
	}
	return false
}

// retirementNotice returns what to say of a model that has retired or soon
// will, or "".
func retirementNotice(m catalog.Model, now time.Time) string {
	if m.Retires == "" {
		return ""
	}
	// Dates in this form compare as text. A clock that is behind the catalogue is wrong.
	today := max(now.UTC().Format(time.DateOnly), catalog.Date())
	retires, _ := time.Parse(time.DateOnly, m.Retires)
	if today < retires.AddDate(0, -retirementNoticeMonths, 0).Format(time.DateOnly) {
		return ""
	}

	verb := "retires"
	if m.Retires < today {
		verb = "retired"
	}
	notice := fmt.Sprintf("%s %s %s on %s", m.Provider, verb, m.Name, m.Retires)
	if m.Successor != "" {
		notice += "; its successor is " + m.Successor
	}
	return notice
}
