package endpoint

import (
	"net/url"
	"slices"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/runner"
)

// Target returns the endpoint as a session's requests reach it. It shows the URL
// without its credentials and its query, which is where secrets go.
func (e *Endpoint) Target(values target.Values) runner.Target {
	address := e.url.Expand(values.Lookup)
	inURL, inHeaders := e.Refs()
	details := []string{
		target.Exact(target.WithoutCredentials(address, nil)),
		values.Details(slices.Concat(inURL, inHeaders)),
		e.detail(),
	}
	to := runner.Target{Shown: target.WithoutCredentials(address, values.Secrets), Details: details}
	if values.DependsOnCall(e.url) {
		to.ShownForCall = values.Fill(e.url, showInPath)
	}
	return to
}

func showInPath(value string) string { return text.Line(url.PathEscape(value), target.MaxValue) }
