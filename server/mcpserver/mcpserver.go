// Package mcpserver offers a worker's specs as the tools of an MCP server.
//
// [New] returns the protocol that adds /mcp to a [server.Server], and [ServeStdio] serves
// one client on a process's standard streams. Both speak the revision 2026-07-28 and
// the earlier ones.
//
// A call of a tool submits a run and follows it. When the run suspends, the calls that wait
// are put to the client's user as elicitations, and each answer is sent to the session as a
// message. All that matters is in the store, so a call can end at any time, and a later one
// that names the session goes on from there.
package mcpserver

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// The revisions of the protocol that have changed something here. They sort as text.
const (
	revisionWithAudio   = "2025-03-26" // a result can hold a sound
	revisionWithLinks   = "2025-06-18" // a result can link to a resource
	revisionWithTitles  = "2025-11-25" // a choice has its title beside its value
	revisionWithRetries = "2026-07-28" // a client repeats its call with the answers
)

// A Config has what both transports need.
type Config struct {
	// Version is the program's, as clients are told it.
	Version string

	// stateWait is how long a call that only asks about a session waits for a run under way,
	// before it says that the run goes on. Default: 10 seconds.
	stateWait time.Duration

	// Log gets the failures that a client is not told of in full. Default: [slog.Default].
	Log *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Version = cmp.Or(c.Version, "unknown")
	c.stateWait = cmp.Or(c.stateWait, 10*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	return c
}

// A service answers one client's requests.
type service struct {
	Config
	stdio  *StdioConfig   // nil over HTTP
	worker *worker.Worker // it acts for the client's principal

	elicitsApprovals bool
	specPaths        map[string]string // see [StdioConfig.SpecPaths]

	connected context.Context // ends once no result can reach the client
	listening context.Context // ends once no answer can come from the client
}

const instructions = `Each tool is an agent. If a result says that a session is waiting or running, do not repeat the prompt: ` +
	`call the same tool later with only "session". Only a person can answer or approve what waits.`

// newServer returns the SDK's server for the specs that the service's principal may use.
// The id is that of its connection over HTTP, if it has one.
func (s *service) newServer(ctx context.Context, id string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "compose", Version: s.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		GetSessionID: func() string { return id },
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}},
		// Each principal has its own tools and files.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	server.AddReceivingMiddleware(withoutPrompts)

	specs := s.worker.Specs()
	names := toolNames(specs)
	for _, spec := range specs {
		if err := s.addTool(ctx, server, spec, names[spec]); err != nil {
			s.Log.Error("a spec cannot be offered as an MCP tool", "spec", spec, "error", err)
		}
	}
	if s.mayRead() {
		server.AddResourceTemplate(fileTemplate, s.readFile)
	}
	return server
}

// withoutPrompts refuses the methods of prompts. The SDK would answer them, although the
// server does not declare that capability.
func withoutPrompts(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if strings.HasPrefix(method, "prompts/") {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has no prompts"}
		}
		return next(ctx, method, req)
	}
}

func (s *service) principal() *session.Principal { return s.worker.Host().Principal() }

func (s *service) mayRead() bool { return s.principal().May(session.CanRead) }

// endingWith returns a context that also ends when other does.
func endingWith(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
