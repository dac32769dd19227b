package credential

import (
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/spec"
)

// chooseResources gives each OAuth credential that names no resource that of the layer
// which uses it. A token for one server must not go to another, which could then use it there.
func chooseResources(plan *compositor.Plan, c *spec.Checker) {
	for _, declared := range plan.Layers {
		l, isCredential := declared.Value.(*layer)
		if !isCredential {
			continue
		}
		o, isOAuth := l.cache.source.(*oauth)
		if !isOAuth || o.config.Resource != nil {
			continue
		}
		switch resources := resourcesOf(plan, declared); len(resources) {
		case 0:
			continue
		case 1:
			o.resource = resources[0]
		default:
			c.Errorf(declared.At(), "several servers use this credential, and a token is for one; give each a credential of its own, or set oauth2.resource")
		}
	}
}

// resourcesOf lists the distinct resources of the layers that use a credential.
func resourcesOf(plan *compositor.Plan, credential *compositor.Layer) []string {
	var resources []string
	for _, user := range plan.Layers {
		server, ok := user.Value.(auth.Resource)
		if ok && user.Deps[auth.SlotName] == credential && server.Resource() != "" {
			resources = append(resources, server.Resource())
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}
