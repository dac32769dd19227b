package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// postTimeout bounds the sending of a reply that no call waits for.
const postTimeout = 5 * time.Second

// A wire is a connection that fills in the exchanges that pass through it. It also takes
// the server's own requests and notifications, which the SDK cannot tie to a call.
type wire struct {
	sdk.Connection
	toolsChanged func()
	ids          idOffset
	waiting      sync.Map // exchanges by the ids of their requests
	feeds        sync.Map // the progress feeds of those exchanges, by their tokens
}

func newWire(conn sdk.Connection, toolsChanged func()) *wire {
	w := &wire{Connection: conn, toolsChanged: toolsChanged, ids: newIDOffset()}
	if remote, ok := conn.(*remoteConnection); ok {
		remote.unrelated = w.take
	}
	return w
}

func (w *wire) Connect(context.Context) (sdk.Connection, error) { return w, nil }

func (w *wire) Write(ctx context.Context, message jsonrpc.Message) error {
	req, isRequest := message.(*jsonrpc.Request)
	if !isRequest {
		return w.Connection.Write(ctx, message)
	}
	if req.IsCall() {
		x := exchangeOf(ctx)
		x.id.Store(req.ID)
		x.reply.Store(nil)
		w.waiting.Store(req.ID, x)
		if x.call != nil {
			w.feeds.Store(x.call.progress.token, x.call.progress)
		}
		if remote, ok := w.Connection.(*remoteConnection); ok && x.call != nil {
			remote.listen()
		}
	}
	return w.Connection.Write(ctx, w.ids.outgoing(req))
}

// Read passes only replies on to the SDK.
func (w *wire) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := w.Connection.Read(ctx)
		if req, ok := message.(*jsonrpc.Request); ok {
			w.take(req)
			continue
		}
		reply, isReply := message.(*jsonrpc.Response)
		if !isReply {
			return message, err
		}
		reply = w.ids.incoming(reply)
		if x, ok := w.waiting.LoadAndDelete(reply.ID); ok {
			x.(*exchange).reply.Store(reply)
		}
		return reply, err
	}
}

// take deals with a request or a notification of the server. It waits for nothing.
func (w *wire) take(req *jsonrpc.Request) {
	switch {
	case req.Method == "notifications/progress":
		params := gjson.ParseBytes(req.Params)
		if feed, ok := w.feeds.Load(params.Get("progressToken").Str); ok {
			feed.(*progressFeed).add(params)
		}
	case req.Method == "notifications/tools/list_changed":
		w.toolsChanged()
	case !req.IsCall():
		return
	case req.Method == elicitMethod:
		w.route(&openQuestion{wire: w, id: req.ID, params: req.Params})
	case req.Method == "ping":
		go w.post(&jsonrpc.Response{ID: req.ID, Result: json.RawMessage("{}")})
	default:
		go w.post(&jsonrpc.Response{ID: req.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}})
	}
}

// post sends a reply whose failure nobody would act on.
func (w *wire) post(reply *jsonrpc.Response) {
	ctx, cancel := context.WithTimeout(context.Background(), postTimeout)
	defer cancel()
	_ = w.Connection.Write(ctx, reply)
}

// route gives a question to the call that it belongs to. Sessions share a connection, so
// if that is not certain, the question is declined: it might reach the wrong person.
func (w *wire) route(q *openQuestion) {
	if remote, ok := w.Connection.(*remoteConnection); ok {
		if call, isKnown := remote.askedIn.LoadAndDelete(q.id); isKnown {
			call.(*openCall).receive(q)
			return
		}
	}
	var calls []*openCall
	for _, waiting := range w.waiting.Range {
		if call := waiting.(*exchange).call; call != nil {
			calls = append(calls, call)
		}
	}
	if len(calls) == 1 {
		calls[0].receive(q)
		return
	}
	for _, call := range calls {
		call.note("the server asked a question while it had several calls, and did not say for which; it was declined")
	}
	go q.dismiss(actionDecline)
}

// forget drops what the wire holds of an exchange that is over.
func (w *wire) forget(x *exchange) {
	w.waiting.Delete(x.id.Load())
	if x.call != nil {
		w.feeds.Delete(x.call.progress.token)
	}
}

// explain adds to an error what the server's process has said.
func (w *wire) explain(err error) error {
	// The SDK's parser quotes 32 bytes of what it cannot read, which may be a part of a secret.
	if start, _, quotes := strings.Cut(err.Error(), "unmarshaling jsonrpc message: "); quotes {
		err = errors.New(start + "it is not valid JSON, or no JSON-RPC message")
	}
	if p, ok := w.Connection.(*process); ok {
		return p.explain(err)
	}
	return err
}
