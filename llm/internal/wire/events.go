package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
)

// A Decoder reads one API's replies into an [Answer].
type Decoder interface {
	// Whole reads a reply that is not a stream.
	Whole(reply gjson.Result) error
	// Event reads one event of a stream.
	Event(event gjson.Result) error
	// Close adds what has been held back, once the reply has ended well.
	Close()
}

var lineBuffers = sync.Pool{New: func() any { return new([4096]byte) }}

// A reply is the reading of one body. Servers mislabel their bodies, so the
// first line tells a stream of events from a single JSON value.
type reply struct {
	decoder Decoder
	answer  *Answer

	lineCount         int
	started, streamed bool
	failing           bool            // the event is named "error"
	held              strings.Builder // a body that is no stream, or an event of several lines
}

// read decodes body until the answer ends. It returns body's error as it is.
func (r *reply) read(body io.Reader) error {
	pooled := lineBuffers.Get().(*[4096]byte)
	defer lineBuffers.Put(pooled)
	buf := pooled[:0]
	total := 0
	for {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, len(buf))
		}
		n, err := body.Read(buf[len(buf):cap(buf)])
		old := len(buf)
		buf = buf[:old+n]
		total += n
		bounds := &r.answer.bounds
		if len(buf)+r.held.Len() > bounds.event || total > bounds.reply {
			return bounds.exceeded()
		}

		end := 0
		lastBreak := bytes.LastIndexByte(buf[old:], '\n')
		if err == io.EOF {
			end = len(buf)
		} else if lastBreak >= 0 {
			end = old + lastBreak + 1
		}
		if err := r.lines(string(buf[:end])); err != nil || r.answer.Ended {
			return err
		}
		if end > 0 {
			buf = buf[:copy(buf, buf[end:])]
		}
		if err == io.EOF {
			return r.end()
		} else if err != nil {
			return err
		}
	}
}

// lines decodes whole lines until the answer ends.
func (r *reply) lines(text string) error {
	bounds := &r.answer.bounds
	for line := range strings.Lines(text) {
		if r.streamed || !r.started {
			r.lineCount++
		}
		err := r.line(line)
		if r.lineCount > bounds.lines {
			return bounds.exceeded()
		}
		err = cmp.Or(r.answer.checkBounds(), err)
		if err != nil || r.answer.Ended {
			return err
		}
	}
	return nil
}

func (r *reply) line(line string) error {
	if !r.started {
		line = strings.TrimPrefix(line, "\uFEFF")
		if strings.TrimSpace(line) == "" || line[0] == ':' {
			return nil
		}
		field, _, _ := strings.Cut(line, ":")
		r.started = true
		r.streamed = slices.Contains([]string{"data", "event", "id", "retry", "error"}, field)
	}
	if !r.streamed {
		r.held.WriteString(line)
		return nil
	}
	field, value, _ := strings.Cut(line, ":")
	value = strings.TrimSpace(value)
	switch {
	case strings.TrimSpace(line) == "":
		return r.flush()
	case field == "event":
		r.failing = value == "error"
	case field == "error":
		return Failure(http.StatusOK, value)
	case field == "data":
		return r.data(value)
	case line[0] == '{': // a gateway's error, written into the stream bare
		return r.data(strings.TrimSpace(line))
	}
	return nil
}

// data does not wait for the blank line after a whole value: some servers send
// none.
func (r *reply) data(value string) error {
	switch {
	case value == "":
		return nil
	case r.held.Len() == 0 && value == "[DONE]":
		r.answer.Ended = true
	case r.held.Len() == 0 && valid(value):
		return r.event(value)
	default:
		r.held.WriteString(value)
		r.held.WriteByte('\n')
	}
	return nil
}

func (r *reply) event(data string) error {
	if r.failing {
		return Failure(http.StatusOK, data)
	}
	return r.decoder.Event(gjson.Parse(data))
}

// flush ends an event. Words that are not JSON are taken for a ping, but a
// broken object may have held a piece of the answer.
func (r *reply) flush() (err error) {
	data := r.held.String()
	switch {
	case data == "": // the event had no data, or it was handled line by line
	case r.failing || valid(data):
		err = r.event(data)
	case data[0] == '{':
		err = Broken("bad_reply", "the stream has an event that is not valid JSON")
	}
	r.held.Reset()
	r.failing = false
	return err
}

func (r *reply) end() error {
	if r.streamed {
		if err := r.flush(); err != nil || r.answer.Ended || r.answer.Finish != "" {
			return err
		}
		return io.ErrUnexpectedEOF
	}
	body := strings.TrimSpace(r.held.String())
	switch {
	case valid(body):
		return r.decoder.Whole(gjson.Parse(body))
	case body == "" || body[0] == '{':
		return io.ErrUnexpectedEOF
	default:
		failure := Failure(http.StatusOK, body)
		failure.Retryable = false
		failure.Detail = "that is not a model's reply; check the base URL"
		return failure
	}
}

// Decode reads a reply's body into the answer, through d.
func Decode(body io.Reader, d Decoder, a *Answer) error {
	r := reply{decoder: d, answer: a}
	err := r.read(body)
	if err := a.checkBounds(); err != nil {
		return err
	}
	// All that can be lost after the reason for finishing is the usage.
	_, reported := errors.AsType[*llm.Error](err)
	if err == nil || !reported && a.Finish != "" {
		d.Close()
		return nil
	}
	return err
}

// valid reports whether s is JSON. Only the slower check bounds the nesting.
func valid(s string) bool {
	if len(s) > 10_000 {
		return json.Valid([]byte(s))
	}
	return gjson.Valid(s)
}
