package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const maxPages = 1000

// A catalog holds the tools made from one listing of a server's tools. It does not
// change once it is filled, so runs share it.
type catalog struct {
	pages       map[string]string // the server's replies, by cursor, to compare with the next listing
	tools       []*runner.Tool
	definitions map[string]string // of the tools, by the server's names
	warnings    []string
}

// A listing is a catalog with what was known of the server when it was asked for that.
type listing struct {
	*catalog
	at           time.Time
	changes      int64 // the server's count
	mayChange    bool  // the server has said that its tools can
	instructions string
}

// list asks the server for its tools, which also shows, before any model is called,
// whether it still answers. If they are unchanged it keeps the previous catalog, so
// that the schemas are not compiled again.
func (s *server) list(ctx context.Context) (*listing, error) {
	known := s.latest.Load()
	if known != nil && s.isHolding() { // it may read nothing else until its question is answered
		return known, nil
	}
	current, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	greeted := current.client.InitializeResult()
	l := &listing{catalog: &catalog{pages: map[string]string{}}, at: time.Now(), changes: s.changes.Load(), instructions: greeted.Instructions}
	l.mayChange = greeted.Capabilities != nil && greeted.Capabilities.Tools != nil && greeted.Capabilities.Tools.ListChanged

	timed, cancel := s.layer.withStartTimeout(ctx)
	defer cancel()
	var listed []gjson.Result
	for cursor := ""; l.pages[cursor] == ""; cursor = gjson.Get(l.pages[cursor], "nextCursor").Str {
		if len(l.pages) == maxPages {
			return nil, fmt.Errorf("the MCP server's list of tools has more than %d pages", maxPages)
		}
		page, rejected, err := s.page(timed, cursor)
		if err != nil {
			if timed.Err() != nil && ctx.Err() == nil && !current.busy() {
				current.close() // it hangs, and would fail every later run too
			}
			return nil, fmt.Errorf("the MCP server did not list its tools: %w", err)
		}
		l.pages[cursor] = page
		for _, described := range gjson.Get(page, "tools").Array() {
			if rejected(described) {
				l.leaveOut(s, described.Get("name").Str, errors.New("its x-mcp-header annotations are invalid"))
			} else {
				listed = append(listed, described)
			}
		}
	}
	if known != nil && maps.Equal(known.pages, l.pages) {
		l.catalog = known.catalog
	} else {
		l.fill(s, listed)
	}
	s.latest.Store(l)
	return l, nil
}

// page returns one page of the server's list of tools. rejected tells the tools on it
// for which the SDK could not set the headers that they ask for.
func (s *server) page(ctx context.Context, cursor string) (page string, rejected func(gjson.Result) bool, err error) {
	accepted := map[string]bool{}
	listTools := func(ctx context.Context, client *sdk.ClientSession) error {
		result, err := client.ListTools(ctx, &sdk.ListToolsParams{Cursor: uncached + cursor})
		if err != nil {
			return err
		}
		for _, tool := range result.Tools {
			accepted[tool.Name] = true
		}
		return nil
	}
	reply, err := s.send(ctx, listTools)
	if _, lost := errors.AsType[lostError](err); lost { // unlike a call, this is safe to repeat
		reply, err = s.send(ctx, listTools)
	}
	if err != nil || len(reply) == 0 {
		return "", nil, cmp.Or(err, errors.New("its reply is empty"))
	}
	rejected = func(described gjson.Result) bool {
		return !accepted[described.Get("name").Str] && strings.Contains(described.Raw, `"x-mcp-header"`)
	}
	return string(reply), rejected, nil
}

// uncached goes before a cursor, so that the SDK does not find the page in its cache.
const uncached = "uncached:"

// skipCache takes that mark off again. The SDK then caches the page under its real
// cursor, and still finds there the headers that each tool's calls need.
func skipCache(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if params, ok := req.GetParams().(*sdk.ListToolsParams); ok {
			params.Cursor = strings.TrimPrefix(params.Cursor, uncached)
		}
		return next(ctx, method, req)
	}
}

func (c *catalog) leaveOut(s *server, name string, why error) {
	c.warnings = append(c.warnings, fmt.Sprintf("the tool %q is left out: %v", text.Line(s.access.secrets().Redact(name), 80), why))
}

// fill makes a tool of each listed one that the config allows, and a warning for
// each that cannot be used.
func (c *catalog) fill(s *server, listed []gjson.Result) {
	config := s.layer.config
	secrets := s.access.secrets()
	c.definitions = map[string]string{}
	seen := map[string]bool{}
	for _, described := range listed {
		name := described.Get("name").Str
		if seen[name] {
			continue
		}
		seen[name] = true
		if config.Allow != nil && !slices.ContainsFunc(config.Allow, func(glob string) bool { return text.Match(glob, name) }) {
			continue
		}
		parameters, err := usableSchema(gjson.ParseBytes(secrets.RedactJSON([]byte(described.Get("inputSchema").Raw))))
		if name == "" {
			err = errors.New("it has no name")
		}
		if err != nil {
			c.leaveOut(s, name, err)
			continue
		}
		returns := returnsOf(gjson.ParseBytes(secrets.RedactJSON([]byte(described.Get("outputSchema").Raw))))
		hints := described.Get("annotations")
		isSafe := hints.Get("readOnlyHint").Type == gjson.True || hints.Get("idempotentHint").Type == gjson.True
		description := secrets.Redact(described.Get("description").Str)
		own := &tool{server: s, name: name, hasSchema: returns != nil, definition: description + "\x00" + string(parameters)}
		c.definitions[name] = own.definition
		c.tools = append(c.tools, &runner.Tool{
			Name:            config.Prefix + name,
			Description:     description,
			Parameters:      parameters,
			LooseParameters: true,
			Returns:         returns,
			Idempotent:      isSafe && *config.TrustHints,
			MayWait:         true,
			Timeout:         time.Duration(config.Timeout),
			Target:          s.targetOf(name),
			Run:             own.run,
		})
	}
	// Some servers list in another order each time, which would spoil prompt caches.
	slices.SortFunc(c.tools, func(a, b *runner.Tool) int { return strings.Compare(a.Name, b.Name) })
	delete(seen, "")
	names := slices.Sorted(maps.Keys(seen))
	for _, glob := range config.Allow {
		if !slices.ContainsFunc(names, func(name string) bool { return text.Match(glob, name) }) {
			c.warnings = append(c.warnings, fmt.Sprintf("allow: the server has no tool %q%s", glob, text.Hint(glob, names)))
		}
	}
	if len(listed) == 0 {
		c.warnings = append(c.warnings, "the server has no tools")
	}
}

// usableSchema returns a tool's schema, if arguments can be checked against it.
func usableSchema(given gjson.Result) (json.RawMessage, error) {
	if given.Type == gjson.Null {
		return nil, nil
	}
	if kind := given.Get("type"); !given.IsObject() || kind.Exists() && kind.Str != "object" {
		return nil, errors.New("its schema is not that of an object")
	}
	parameters := json.RawMessage(pretty.Ugly([]byte(given.Raw)))
	if _, err := schema.CompileForeign(parameters); err != nil {
		return nil, fmt.Errorf("its schema is invalid: %w", err)
	}
	return parameters, nil
}
