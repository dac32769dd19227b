package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/runner"
)

const maxPages = 1000

// A catalog holds the tools made from one listing of a server's tools. It does not
// change once it is filled, so runs share it.
type catalog struct {
	pages    map[string]string // the server's replies, by cursor, to compare with the next listing
	tools    []*runner.Tool
	warnings []string
}

// list asks the server for its tools, which also shows, before any model is called,
// whether it still answers. If the listing is unchanged it returns the previous
// catalog, so that the schemas are not compiled again.
func (s *server) list(ctx context.Context) (*catalog, error) {
	current, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	timed, cancel := s.layer.withStartTimeout(ctx)
	defer cancel()
	known := s.catalog.Load()
	c := &catalog{pages: map[string]string{}}
	var listed []gjson.Result
	for cursor := ""; c.pages[cursor] == ""; cursor = gjson.Get(c.pages[cursor], "nextCursor").Str {
		if len(c.pages) == maxPages {
			return nil, fmt.Errorf("the MCP server's list of tools has more than %d pages", maxPages)
		}
		page, err := s.page(timed, cursor)
		if err != nil {
			if timed.Err() != nil && ctx.Err() == nil && !current.busy() {
				current.close() // it hangs, and would fail every later run too
			}
			return nil, fmt.Errorf("the MCP server did not list its tools: %w", err)
		}
		c.pages[cursor] = page
		listed = append(listed, gjson.Get(page, "tools").Array()...)
	}
	if known != nil && maps.Equal(known.pages, c.pages) {
		return known, nil
	}
	c.fill(s, listed)
	s.catalog.Store(c)
	return c, nil
}

// page returns one page of the server's list of tools. If the SDK answers from its
// cache, that is the page that the server last sent for this cursor.
func (s *server) page(ctx context.Context, cursor string) (string, error) {
	listTools := func(ctx context.Context, client *sdk.ClientSession) error {
		_, err := client.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		return err
	}
	page, err := s.send(ctx, listTools)
	if _, lost := errors.AsType[lostError](err); lost { // unlike a call, this is safe to repeat
		page, err = s.send(ctx, listTools)
	}
	if page != nil {
		s.pages.Store(cursor, string(page))
	}
	latest, known := s.pages.Load(cursor)
	if err != nil || !known {
		return "", cmp.Or(err, errors.New("its reply is empty"))
	}
	return latest.(string), nil
}

// fill makes a tool of each listed one that the config allows, and a warning for
// each that cannot be used.
func (c *catalog) fill(s *server, listed []gjson.Result) {
	config := s.layer.config
	secrets := s.access.secrets()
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
			c.warnings = append(c.warnings, fmt.Sprintf("the tool %q is left out: %v", text.Line(secrets.Redact(name), 80), err))
			continue
		}
		returns := returnsOf(gjson.ParseBytes(secrets.RedactJSON([]byte(described.Get("outputSchema").Raw))))
		hints := described.Get("annotations")
		c.tools = append(c.tools, &runner.Tool{
			Name: config.Prefix + name, Description: secrets.Redact(described.Get("description").Str), Parameters: parameters,
			Idempotent: hints.Get("readOnlyHint").Type == gjson.True || hints.Get("idempotentHint").Type == gjson.True,
			Returns:    returns,
			Timeout:    time.Duration(config.Timeout),
			Target:     s.targetOf(name),
			Run: func(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
				return authorized(ctx, s, auth.In(call), func() (runner.ToolResult, error) { return s.call(ctx, name, returns != nil, call) })
			},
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

// usableSchema returns a tool's schema in a form that arguments can be checked against.
func usableSchema(given gjson.Result) (json.RawMessage, error) {
	if given.Type == gjson.Null {
		return nil, nil
	}
	if kind := given.Get("type"); !given.IsObject() || kind.Exists() && kind.Str != "object" {
		return nil, errors.New("its schema is not that of an object")
	}
	parameters := appendPortable(nil, given, "", 0)
	if _, err := schema.Compile(parameters); err != nil {
		return nil, fmt.Errorf("its schema is invalid: %w", err)
	}
	return parameters, nil
}

const maxPortableDepth = 64

// appendPortable appends a part of a schema to out, without the regular expressions
// that Go cannot compile, such as lookaheads. The server still checks those.
// parentKey is the key whose value this part is.
func appendPortable(out []byte, value gjson.Result, parentKey string, depth int) []byte {
	if value.Type != gjson.JSON || depth == maxPortableDepth {
		return append(out, value.Raw...)
	}
	out = append(out, value.Raw[0])
	start := len(out)
	for key, item := range value.ForEach {
		if key.Str == "pattern" && item.Type == gjson.String && !isGoRegexp(item.Str) {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if !value.IsArray() {
			if parentKey == "patternProperties" && !isGoRegexp(key.Str) {
				out = append(out, `"":true`...) // allows any property
				continue
			}
			out = append(out, key.Raw...)
			out = append(out, ':')
		}
		out = appendPortable(out, item, key.Str, depth+1)
	}
	if value.IsArray() {
		return append(out, ']')
	}
	return append(out, '}')
}

func isGoRegexp(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil
}
