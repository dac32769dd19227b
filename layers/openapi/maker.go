package openapi

import (
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/layers/openapi/internal/dialect"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/spec"
)

// maxSchemas bounds the schemas of a layer's tools together. Each tool has its own copy of
// the definitions that it reaches, so they can be far larger than the document.
const maxSchemas = 16 << 20

// A maker makes the tools of one layer, and checks its config against the document.
// No tool refers to it, so the parsed document is freed once the layer is built.
type maker struct {
	*compositor.Build
	config   *Config
	layer    *layer
	service  *service
	security *security
	routes   routes
	schemas  *dialect.Converter
	picks    map[string]httptool.Pick

	// These are about the tools so far.
	schemaBytes int
	fixable     map[string]bool // the names that fixed could give
	usedFixed   map[string]bool
}

func newMaker(b *compositor.Build, config *Config, l *layer) *maker {
	m := &maker{Build: b, config: config, layer: l, fixable: map[string]bool{}, usedFixed: map[string]bool{}}
	m.service = newService(b, config, l)
	m.security = newSecurity(b, config, m.service)
	l.Context.Check(b, &config.Fixed, spec.RefsIn(config.Fixed))
	return m
}

func (m *maker) addTools(doc *document.Document) {
	m.schemas = dialect.New(doc.Target)
	m.routes = routesOf(doc.Operations)
	allowed := m.allowed(doc.Operations)
	m.readPicks(allowed)
	m.checkServers(allowed)
	for _, o := range allowed {
		if o.TakenID != "" {
			m.Warnf(&m.config.Document, "an earlier operation has the id %q, so this one is named %s", text.Line(o.TakenID, 120), o)
		}
		if err := m.addTool(o); err != nil {
			m.Warnf(&m.config.Document, "the operation %s is left out: %v", o, err)
		}
		if m.schemaBytes > maxSchemas {
			m.Errorf(&m.config.Allow, "the schemas of these %d operations are larger than %d MiB; %s", len(allowed), maxSchemas>>20, advice)
			m.layer.tools = nil // compiling them would only delay the error
			return
		}
	}

	switch {
	case len(doc.Operations) == 0:
		m.Errorf(&m.config.Document, "the document has no operations")
	case len(m.layer.tools) > 0:
		m.checkFixed()
		m.security.report(m.Build)
	case len(allowed) > 0:
		m.Errorf(&m.config.Document, "the layer has no tools, since each operation is left out")
	}
}

// allowed returns the operations that the config allows.
func (m *maker) allowed(all []*document.Operation) []*document.Operation {
	globs := m.config.Allow
	if globs == nil {
		return all
	}
	if len(globs) == 0 {
		m.Errorf(&m.config.Allow, "this allows no operation; name some, or remove the key to allow all")
	}
	ids := idsOf(all)
	for i, glob := range globs {
		if slices.ContainsFunc(ids, func(id string) bool { return matches(glob, id) }) {
			continue
		}
		if err := text.CheckGlob(glob); err != nil {
			m.Errorf(&globs[i], "%v", err)
		} else {
			m.Errorf(&globs[i], "the document has no operation %q%s", glob, text.Hint(glob, ids))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(o *document.Operation) bool {
		return !slices.ContainsFunc(globs, func(glob string) bool { return matches(glob, o.ID) })
	})
}

// matches also takes an id as it is, since that may have a glob's special characters.
func matches(glob, id string) bool { return glob == id || text.Match(glob, id) }

func idsOf(operations []*document.Operation) []string {
	var ids []string
	for _, o := range operations {
		ids = append(ids, o.ID)
	}
	return ids
}

func (m *maker) readPicks(allowed []*document.Operation) {
	m.picks = map[string]httptool.Pick{}
	ids := idsOf(allowed)
	for _, id := range slices.Sorted(maps.Keys(m.config.Pick)) {
		at := m.At(&m.config.Pick, id)
		if !slices.Contains(ids, id) {
			m.ErrorfAt(at, "the layer offers no operation %q%s", id, text.Hint(id, ids))
		}
		pick, err := httptool.ParsePick(m.config.Pick[id])
		if err != nil {
			m.ErrorfAt(at, "%v", err)
		}
		m.picks[id] = pick
	}
	for _, o := range allowed {
		m.checkPick(o)
	}
}

// checkPick only warns, since a service may send more than its document says.
func (m *maker) checkPick(o *document.Operation) {
	for i, path := range m.picks[o.ID] {
		if key, listed := o.MissingInReply(path); key != "" {
			m.Warnf(&m.config.Pick[o.ID][i], "the document lists no field %q in the reply of %s%s", key, o, text.Hint(key, listed))
		}
	}
}

// checkServers reports the first operation for which no address is known.
func (m *maker) checkServers(allowed []*document.Operation) {
	for _, o := range allowed {
		if _, err := m.service.baseOf(o); err != nil {
			m.Errorf(&m.config.BaseURL, "give a base_url, since %v", err)
			return
		}
	}
}

func (m *maker) checkFixed() {
	for _, name := range slices.Sorted(maps.Keys(m.config.Fixed)) {
		if !m.usedFixed[name] {
			hint := text.Hint(name, slices.Sorted(maps.Keys(m.fixable)))
			m.ErrorfAt(m.At(&m.config.Fixed, name), "no operation of the layer has a parameter %q%s", name, hint)
		}
	}
}
