package openapi

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/layers/openapi/internal/style"
	"github.com/compose/compose/runner"
)

const (
	// maxDescription is the most characters that every provider takes in a tool's description.
	maxDescription = 1024
	// maxSchema is the size of the largest schema that one tool can have.
	maxSchema = 1 << 20
)

// addTool makes a tool of an operation, or says why that cannot be used.
func (m *maker) addTool(o *document.Operation) error {
	r, err := m.newRequest(o)
	if err != nil {
		return err
	}
	arguments, err := m.arguments(o, r)
	if err != nil {
		return err
	}
	parameters, isWhole, err := m.schemas.Tool(arguments)
	if err != nil {
		return err
	}
	m.schemaBytes += len(parameters)
	if len(parameters) > maxSchema {
		return fmt.Errorf("the schema of its arguments is larger than %d MiB", maxSchema>>20)
	}
	if _, err := schema.Decode(parameters); err != nil { // it is nested too deeply
		return fmt.Errorf("the schema of its arguments cannot be used: %w", err)
	}

	sender := &httptool.Tool{
		Clients:    m.layer.clients,
		Idempotent: o.IsRead(),
		Anonymous:  r.scheme == nil && !m.security.isPlaced,
		Pick:       m.picks[o.ID],
		Prepare:    r.prepare,
	}
	tool := &runner.Tool{
		Name:        m.config.Prefix + o.ID,
		Description: text.Head(text.Clean(o.Description()), maxDescription),
		Parameters:  parameters,
		Fixed:       m.fix(r),
		Run:         sender.Run,
		Target:      r.target,
		Confirm:     m.config.Confirm == "all" || m.config.Confirm == "writes" && !o.IsRead(),
		Idempotent:  o.IsRead(),
		Timeout:     time.Duration(m.config.Timeout),
	}
	tool.Digest = digestOf(tool, r, sender.Pick)
	m.Cover(tool.Digest)
	m.layer.tools = append(m.layer.tools, tool)
	m.explain(tool, r, isWhole)
	return nil
}

func (m *maker) newRequest(o *document.Operation) (*request, error) {
	if o.Method == http.MethodTrace {
		return nil, errors.New("a reply to TRACE would show the request's headers")
	}
	path, err := parsePath(o.Path)
	if err != nil {
		return nil, err
	}
	r := &request{layer: m.layer, service: m.service, routes: m.routes, method: o.Method, path: path, accept: o.JSONReply()}
	r.base, _ = m.service.baseOf(o) // checkServers has reported the error
	r.scheme, err = m.security.schemeOf(o)
	return r, err
}

// fix returns the fixed arguments of a request, and marks their parameters.
func (m *maker) fix(r *request) map[string]func(*runner.Call) any {
	fixed := map[string]func(*runner.Call) any{}
	names := slices.Sorted(maps.Keys(m.config.Fixed))
	for i := range r.parameters {
		p := &r.parameters[i]
		m.fixable[p.Name] = true
		m.fixable[p.argument] = true
		for _, name := range names {
			isOwnName := document.Place{In: p.In, Name: name}.Key() == p.Key()
			if name == p.argument || isOwnName && !p.isFixed {
				fixed[p.argument] = m.layer.Fix(m.config.Fixed[name])
				p.isFixed = true
				m.usedFixed[name] = true
			}
		}
	}
	return fixed
}

// digestOf covers all that the document says of one tool, and nothing that it says of others.
func digestOf(tool *runner.Tool, r *request, pick httptool.Pick) string {
	parts := []any{tool.Name, tool.Description, tool.Parameters, pick, r.method, r.path.written, r.accept, r.scheme}
	for _, p := range r.parameters {
		parts = append(parts, p.argument, p.In, p.Name, p.style)
	}
	if r.body != nil {
		parts = append(parts, r.body.contentType, r.body.fields)
	}
	return target.Exact(schema.Text(parts))[:24]
}

func (m *maker) explain(tool *runner.Tool, r *request, isWhole bool) {
	explained := &m.layer.explained
	if host := r.base.Host; host != "" && !slices.Contains(explained.Hosts, host) {
		explained.Hosts = append(explained.Hosts, host)
	}
	if !isWhole {
		explained.Notes = append(explained.Notes, fmt.Sprintf("the schema of %q is too large, so only the service checks its deepest parts", tool.Name))
	}
}

// target says where a call goes. As for any HTTP tool, what is compared leaves the arguments as references.
func (r *request) target(call *runner.Call) runner.Target {
	values := r.layer.TargetValues(call)
	to := r.base.Target(values)
	start := r.method + " " + strings.TrimRight(to.Shown, "/") + r.base.subpath
	to.Shown = start + placeholder().ReplaceAllString(r.path.template, "$${args.$1}")
	to.ShownForCall = start + r.shownPath(callscope.Args(call))
	to.Details = append(to.Details, r.service.queryDetail(), r.service.fixedDetail(), values.Details(r.service.refs))
	return to
}

// shownPath returns the path as it is sent, but with long values cut. The runner has masked the arguments.
func (r *request) shownPath(args map[string]any) string {
	values := map[string]string{}
	for _, p := range r.parameters {
		if value := args[p.argument]; p.In == document.InPath && value != nil {
			values["{"+p.Name+"}"] = text.Line(p.style.Text(p.Name, value, style.EscapeURL), target.MaxValue)
		}
	}
	return placeholder().ReplaceAllStringFunc(r.path.template, func(match string) string { return values[match] })
}
