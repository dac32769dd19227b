package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/catalog"
)

// retirementNoticeMonths is how long before a model's retirement the warning
// begins. Some hosts announce a date on the day that a model comes out.
const retirementNoticeMonths = 6

// consultCatalog takes from the catalogue what the config leaves out, and warns
// of a retirement or of a name that the vendor may not know.
func (e *endpoint) consultCatalog(b *compositor.Build, c *Config, at location) {
	vendor := catalog.ProviderAt(at.address)
	if at.lacksRegion() { // any region would give the vendor's own address
		vendor = c.Provider
	}
	list := cmp.Or(vendor, c.Provider)
	known, _ := catalog.Lookup(list, c.Model)

	// A cap on output that fills the listed window shows that this model has a larger one.
	window, relative := catalog.Window(list, c.Model, vendor != "")
	if c.ContextWindow == 0 && window > c.Settings.MaxTokens {
		e.info.ContextWindow = window
		e.relative = relative
	}

	if c.Price == nil {
		e.noPrice = whyNoEstimate(c, at, vendor, known)
	}
	if c.Price == nil && e.noPrice == "" {
		if at.lacksRegion() {
			e.noPrice = "there is no address until " + strings.Join(at.regionEnv, " or ") + " names a region"
			e.priceAwaitsEnv = true
		} else {
			e.price = &tariff{tiers: known.Prices, currency: catalogCurrency, estimate: true}
		}
	}

	notice := retirementNotice(known, time.Now())
	// Away from where the spec runs, an empty base_url may stand for any address.
	addressUnset := c.BaseURL == "" && len(b.Variables(&c.BaseURL)) > 0
	if notice == "" && vendor != "" && !known.Exact && !addressUnset {
		notice = unlistedNotice(c, vendor)
	}
	if notice != "" {
		b.Warnf(&c.Model, "%s", notice)
	}
}

// whyNoEstimate says why the catalogue's price does not hold for a config, or
// returns "". The vendor is "" if the address is no vendor's own.
func whyNoEstimate(c *Config, at location, vendor string, known catalog.Model) string {
	switch {
	case vendor == "" && c.Provider == "azure":
		return "at Azure the price depends on the deployment"
	case vendor == "" && at.setBy != "":
		return at.setBy + " sets an address that is not the vendor's own"
	case vendor == "":
		return "the catalogue has no prices for this address"
	case !known.Exact:
		return "the catalogue does not list this name at " + vendor
	case len(known.Prices) == 0:
		return "the catalogue lists this model without one"
	}

	ordinary := []string{"", "null", `"auto"`, `"default"`, `"standard"`, `"standard_only"`, `"global"`}
	for _, key := range []string{"model", "service_tier", "speed", "inference_geo"} {
		if !slices.Contains(ordinary, string(c.ExtraBody[key])) {
			return "extra_body sets " + key + ", which the listed price does not cover"
		}
	}
	return ""
}

// unlistedNotice returns what to say of a name that the catalogue lacks, at a
// vendor's own address, or "".
func unlistedNotice(c *Config, vendor string) string {
	// The catalogue has only a few of OpenRouter's models, and none of a user's own.
	incomplete := vendor == "openrouter" || strings.HasPrefix(c.Model, "ft:") || strings.HasPrefix(c.Model, "arn:")
	if incomplete || c.Model == "" || c.Price != nil {
		return ""
	}
	notice := fmt.Sprintf("the catalogue of %s does not list %s at %s, so it is mistyped, retired or newer", catalog.Date(), c.Model, vendor)
	if nearest := catalog.Suggest(vendor, c.Model); nearest != "" {
		notice += "; the nearest name is " + nearest
	}
	return notice + "; if it is right, give it a price"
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
