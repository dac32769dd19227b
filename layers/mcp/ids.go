package mcp

import (
	"encoding/json"
	"math/rand/v2"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// An idOffset is added to the ids of a connection's requests. The SDK counts from 1 on each
// connection, but a call's next round must have another id than its last, also in a new process.
type idOffset int64

// newIDOffset leaves room below 2^31, for servers that keep an id in 32 bits.
func newIDOffset() idOffset { return rand.N(idOffset(1 << 30)) }

func (o idOffset) addTo(id jsonrpc.ID) jsonrpc.ID {
	number, isNumber := id.Raw().(int64)
	if !isNumber {
		return id
	}
	moved, _ := jsonrpc.MakeID(float64(number + int64(o))) // it takes any number
	return moved
}

// outgoing returns one of the SDK's requests or notifications as the server gets it.
func (o idOffset) outgoing(req *jsonrpc.Request) *jsonrpc.Request {
	sent := *req
	sent.ID = o.addTo(req.ID)
	var params map[string]any
	if req.Method != "notifications/cancelled" || json.Unmarshal(req.Params, &params) != nil {
		return &sent
	}
	if number, isNumber := params["requestId"].(float64); isNumber {
		params["requestId"] = int64(number) + int64(o)
		sent.Params, _ = json.Marshal(params) // it has just been decoded
	}
	return &sent
}

// incoming returns a server's reply with the id that the SDK knows.
func (o idOffset) incoming(reply *jsonrpc.Response) *jsonrpc.Response {
	received := *reply
	received.ID = (-o).addTo(reply.ID)
	return &received
}
