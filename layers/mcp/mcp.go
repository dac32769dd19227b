// Package mcp is the layer type "mcp": the tools of a Model Context Protocol
// server, over standard input and output or streamable HTTP.
//
// A connection belongs to the plan. It is made when the first run needs it, is
// shared by all runs of one tenant whose context gives the same command line or
// address and the same credential, and ends when the plan is closed.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/layers/internal/argv"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/spec"
)

// Config is an mcp layer's config. It has exactly one of Command and URL.
type Config struct {
	Command []spec.Template          `json:"command,omitempty" refs:"context" prose:"true" doc:"The server's program and its arguments, run with no shell and no sandbox in the spec's folder."`
	Env     map[string]spec.Template `json:"env,omitempty" refs:"context,credential" secret:"true" doc:"Variables for the command. Beside them it gets only PATH, HOME, LANG, TMPDIR and those that name a proxy or certificates."`
	URL     spec.Template            `json:"url,omitempty" refs:"context" secret:"url" doc:"The address of a server that speaks streamable HTTP."`
	Headers map[string]spec.Template `json:"headers,omitempty" refs:"context,credential" secret:"true" doc:"Sent with each request to the URL."`

	Allow  []string `json:"allow,omitempty" oneOrMany:"true" doc:"The tools to offer, by the server's own names, or globs of them. No other can be called. Default: all."`
	Prefix string   `json:"prefix,omitempty" doc:"Put before each tool's name, such as files_."`

	TrustHints   *bool  `json:"trust_hints,omitempty" default:"true" doc:"Whether a tool that the server calls read-only or idempotent may run again after a crash, with nobody asked."`
	Instructions bool   `json:"instructions,omitempty" doc:"Whether the server's instructions on how to use its tools are quoted in the system prompt."`
	Protocol     string `json:"protocol,omitempty" default:"auto" enum:"auto,2025-11-25" doc:"The newest revision of the protocol to offer. auto begins with 2026-07-28."`

	Timeout      spec.Duration `json:"timeout,omitempty" default:"10m" doc:"The longest that a call may take. 0 is no limit."`
	StartTimeout spec.Duration `json:"start_timeout,omitempty" default:"2m" min:"0.001" doc:"The longest that the server may take to start, and again to list its tools."`
	MaxIdle      *int          `json:"max_idle,omitempty" default:"16" min:"0" doc:"How many connections that no run uses are kept for later ones. There is one for each tenant, and more if ${context.…} or a credential makes them differ."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "mcp", Doc: "The tools of an MCP server.",
		Slots: []compositor.Slot{
			runcontext.Slot(),
			auth.Slot("The credential that goes to the URL as a bearer token, or where ${credential} stands in headers or env."),
		},
		Check: linkPeers,
	}, build)
}

type layer struct {
	name    string
	config  *Config
	context *runcontext.Values
	peers   []*layer // the layers whose servers start with this one's, itself included
	pool    pool

	hasCredential bool

	// These are set for a command. portableDir and envDetail go into the tools' targets.
	line        *argv.Line
	dir         string
	portableDir string
	envDetail   func() string

	endpoint  *endpoint.Endpoint // with transport, for a URL
	transport *http.Transport
}

var _ auth.Resource = (*layer)(nil)

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{name: b.Name, config: config, context: runcontext.Of(b), pool: pool{maxIdle: *config.MaxIdle}}
	l.hasCredential = auth.Of(b) != nil
	switch {
	case config.Command != nil && config.URL != "":
		return nil, errors.New(`give either "command" or "url", not both`)
	case config.Command == nil && config.URL == "":
		b.Errorf(&config.URL, `give either "command" or "url"`) // not reported if the URL is an unset variable
		l.endpoint = new(endpoint.Endpoint)
	case config.Command != nil:
		l.line = argv.New(b, &config.Command)
		l.dir = b.Path(".")
		l.portableDir = b.PortablePath(".")
		l.envDetail = target.Fields(b, &config.Env)
		for i, word := range config.Command {
			l.context.Check(b, &config.Command[i], word.Refs())
		}
		for _, name := range slices.Sorted(maps.Keys(config.Env)) {
			l.context.Check(b, &config.Env, config.Env[name].Refs())
		}
		if !auth.Placed(b, &config.Env) && l.hasCredential {
			b.Errorf(&config.Env, "the server would not get the layer's credential; put ${credential} in its env")
		}
		for _, name := range proc.ProxiesWithPassword() { // the server may print its environment
			b.Secret(name)
		}
		auth.WarnIfInCommand(b, &config.Command)
		if config.Headers != nil {
			b.Errorf(&config.Headers, `only a "url" has headers; a command has "env"`)
		}
	default:
		l.endpoint = endpoint.New(b, &config.URL, &config.Headers)
		l.transport = transport.New()
		inURL, inHeaders := l.endpoint.Refs()
		l.context.Check(b, &config.URL, inURL)
		l.context.Check(b, &config.Headers, inHeaders)
		if config.Env != nil {
			b.Errorf(&config.Env, `only a "command" has variables; a url has "headers"`)
		}
	}
	if config.Allow != nil && len(config.Allow) == 0 {
		b.Errorf(&config.Allow, "this allows no tool; name some, or remove the key to allow all")
	}
	for i, pattern := range config.Allow {
		if err := text.CheckGlob(pattern); err != nil {
			b.Errorf(&config.Allow[i], "%v", err)
		}
	}
	return l, nil
}

// linkPeers gives each mcp layer of a plan the list of all of them, so that the
// first to be entered can start all their servers at once. One with a credential
// has to wait until that is entered, so it starts by itself.
func linkPeers(plan *compositor.Plan, _ *spec.Checker) {
	var peers []*layer
	for _, declared := range plan.Layers {
		l, ok := declared.Value.(*layer)
		if ok && l.hasCredential {
			l.peers = []*layer{l}
		} else if ok {
			peers = append(peers, l)
		}
	}
	for _, l := range peers {
		l.peers = peers
	}
}

func (*layer) DiscoversTools() {}

// Resource implements [auth.Resource]. The query and a user's name are no part of it.
func (l *layer) Resource() string {
	address, err := url.Parse(strings.TrimSpace(string(l.config.URL)))
	if err != nil || l.line != nil {
		return ""
	}
	if strings.Contains(address.Path, "${") { // it differs between sessions
		address.Path = ""
	}
	canonical := url.URL{Scheme: address.Scheme, Host: strings.ToLower(address.Host), Path: address.Path, RawPath: address.RawPath}
	return canonical.String()
}

func (l *layer) Explain() compositor.Explanation {
	offered := "offers all the tools that the server lists when a run starts"
	if l.config.Allow != nil {
		offered = fmt.Sprintf("offers the server's tools that match %q", l.config.Allow)
	}
	if l.line != nil {
		return compositor.Explanation{Notes: []string{fmt.Sprintf("runs %q", l.line.Written), offered}}
	}
	return compositor.Explanation{Hosts: []string{l.endpoint.Host}, Notes: []string{offered}}
}

// Close ends the layer's connections, and the servers that it started.
func (l *layer) Close() error {
	l.pool.close()
	if l.transport != nil {
		l.transport.CloseIdleConnections()
	}
	return nil
}

// withStartTimeout limits ctx to the config's start_timeout, which applies to
// starting the server and again to listing its tools.
func (l *layer) withStartTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := l.config.StartTimeout
	return context.WithTimeoutCause(ctx, time.Duration(limit), fmt.Errorf("no answer within the start_timeout of %s", limit))
}
