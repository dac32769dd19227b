package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// A Body is a request in pieces, which are sent one after another. No piece
// is ever written to again: the transport may still be reading after a reply.
type Body struct {
	head   []byte
	Groups [][]byte // shared with later requests, so only to be resliced
	Tail   [][]byte
}

func (b *Body) size() int64 {
	n := len(b.head)
	for _, pieces := range [][][]byte{b.Groups, b.Tail} {
		for _, piece := range pieces {
			n += len(piece)
		}
	}
	return int64(n)
}

func (b *Body) open() (io.ReadCloser, error) { return &bodyReader{*b}, nil }

// A bodyReader has the piece that it is at in head.
type bodyReader struct{ Body }

func (r *bodyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		switch {
		case len(r.head) > 0:
			copied := copy(p[n:], r.head)
			n, r.head = n+copied, r.head[copied:]
		case len(r.Groups) > 0:
			r.head, r.Groups = r.Groups[0], r.Groups[1:]
		case len(r.Tail) > 0:
			r.head, r.Tail = r.Tail[0], r.Tail[1:]
		default:
			return n, io.EOF
		}
	}
	return n, nil
}

func (*bodyReader) Close() error { return nil }

// A head is the encoded start of a request, with what it was made from.
type head struct {
	system string
	tools  []llm.Tool
	bytes  []byte
}

func (h *head) fits(req *llm.Request) bool {
	return h != nil && h.system == req.System && slices.EqualFunc(h.tools, req.Tools, func(a, b llm.Tool) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
	})
}

// A conversation is what has been encoded for earlier requests.
type conversation struct {
	head     *head
	messages []*llm.Message
	groups   [][]byte
	ends     []int // where each group ends in messages
}

func (c *Client) encode(req *llm.Request) *Body {
	kept := llm.Cached[conversation](req.Cache, c)
	if !kept.head.fits(req) {
		if kept.head = c.head.Load(); !kept.head.fits(req) {
			kept.head = &head{req.System, slices.Clone(req.Tools), c.format.Head(slices.Clip(c.fixed), req.System, req.Tools)}
			c.head.Store(kept.head)
		}
	}
	kept.update(req.Messages, c.format)
	body := &Body{head: kept.head.bytes, Groups: kept.groups}
	c.format.Tail(body, req)
	return body
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// update encodes the groups that are new or have changed.
func (c *conversation) update(messages []*llm.Message, format Format) {
	startsGroup := func(i int) bool {
		return i == len(messages) || (messages[i].Role == llm.RoleAssistant) != (messages[i-1].Role == llm.RoleAssistant)
	}
	same := 0
	for same < min(len(messages), len(c.messages)) && messages[same] == c.messages[same] {
		same++
	}
	n := len(c.ends)
	for n > 0 && (c.ends[n-1] > same || !startsGroup(c.ends[n-1])) {
		n--
	}
	if n < len(c.ends) {
		c.groups, c.ends = slices.Clone(c.groups[:n]), c.ends[:n]
	}
	clear(c.messages[same:])
	c.messages = append(c.messages[:same], messages[same:]...)

	start := 0
	if n > 0 {
		start = c.ends[n-1]
	}
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	for end := start + 1; end <= len(messages); end++ {
		if !startsGroup(end) {
			continue
		}
		*buf = format.Group((*buf)[:0], messages[start:end])
		group := *buf
		if start == 0 {
			group = group[1:] // the comma
		}
		c.groups, c.ends, start = append(c.groups, bytes.Clone(group)), append(c.ends, end), end
	}
}

// fixedKeys opens the request's object with the adapter's keys and the user's.
func fixedKeys(c provider.Config, own map[string]any) ([]byte, error) {
	keys := map[string]any{"model": c.Model, "stream": !c.NoStream}
	maps.Copy(keys, own)
	for key, value := range c.ExtraBody {
		if slices.Contains([]string{"messages", "input", "system", "instructions", "tools", "stream"}, key) {
			return nil, fmt.Errorf("extra_body cannot set %q, which the adapter writes", key)
		}
		keys[key] = value
	}
	var b []byte
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value, err := json.Marshal(keys[key])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		if string(value) != "null" {
			b = append(append(String(append(b, ','), key), ':'), value...)
		}
	}
	b[0] = '{'
	return b, nil
}

// Key appends a top-level key and its JSON value, unless the value is empty or
// the user's extra body has the key.
func (c *Client) Key(b []byte, key, value string) []byte {
	if _, taken := c.ExtraBody[key]; taken || value == "" {
		return b
	}
	return append(append(String(append(b, ','), key), ':'), value...)
}

// Cap returns the most tokens of the answer to req in JSON, or "" for no cap.
func (c *Client) Cap(req *llm.Request) string {
	if n := cmp.Or(req.MaxTokens, c.Settings.MaxTokens); n > 0 {
		return strconv.Itoa(n)
	}
	return ""
}

// Choice returns the tool choice of req: the mode "", "auto", "none" or
// "required", or else the name of a tool.
func (c *Client) Choice(req *llm.Request) (mode, tool string) {
	switch set := c.Settings.ToolChoice; {
	case len(req.Tools) == 0:
		return "", ""
	case req.ToolChoice == llm.NoTool:
		return "none", ""
	case req.ToolChoice != "":
		return "", req.ToolChoice
	case set == "", set == "auto", set == "none", set == "required":
		return set, ""
	case req.Messages[len(req.Messages)-1].Role == llm.RoleUser:
		return "", set
	}
	return "", "" // a tool that is forced on every turn never lets the run end
}
