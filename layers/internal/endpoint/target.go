package endpoint

import (
	"slices"
	"strings"

	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/runner"
)

// Target returns the endpoint as a session's requests reach it. It shows the URL
// without its credentials and its query, which is where secrets go.
func (e *Endpoint) Target(values target.Values) runner.Target {
	address, _, _ := strings.Cut(e.url.Expand(values.Lookup), "?")
	address = target.WithoutCredentials(address)
	inURL, inHeaders := e.Refs()
	details := []string{target.Exact(address), values.Details(slices.Concat(inURL, inHeaders))}
	return runner.Target{Shown: address, Details: append(details, e.details...)}
}
