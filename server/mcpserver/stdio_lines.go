package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

// lines is a client's streams as the SDK gets them. It answers a line that is no message
// with an error, where the SDK would end the connection and all of its open calls.
type lines struct {
	in     *bufio.Reader
	number int    // of the last line that was read
	unread []byte // what is left of that line

	mu  sync.Mutex
	out io.Writer
}

func (l *lines) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		line, err := l.readLine()
		if len(line) == 0 && err != nil {
			return 0, err
		}
		l.number++
		if err := checkSize(withoutEnding(line)); err != nil {
			l.refuse(requestID(line), jsonrpc.CodeInvalidRequest, err)
			continue
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		if code, err := checkLine(line); err != nil {
			l.refuse(nil, code, err)
			continue
		}
		l.unread = line
		l.unread = append(l.unread, '\n')
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

// readLine reads a whole line, and keeps little more of it than maxInput.
func (l *lines) readLine() ([]byte, error) {
	var line []byte
	for {
		part, err := l.in.ReadSlice('\n')
		if len(line) <= maxInput+len("\r\n") {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func withoutEnding(line []byte) []byte {
	line = bytes.TrimSuffix(line, []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r"))
}

// checkLine returns an error, with its code, unless a line is a message or a batch of them.
func checkLine(line []byte) (int64, error) {
	if !json.Valid(line) {
		return jsonrpc.CodeParseError, errors.New("it is not JSON; each message takes one line")
	}
	messages := gjson.ParseBytes(line).Array() // one that is no array stands for itself
	if len(messages) == 0 {
		return jsonrpc.CodeInvalidRequest, errors.New("it has no message")
	}
	for _, message := range messages {
		if _, err := jsonrpc.DecodeMessage([]byte(message.Raw)); err != nil {
			return jsonrpc.CodeInvalidRequest, err
		}
	}
	return 0, nil
}

// requestID returns the id of the request on a line, which may be cut short, or nil.
// A client would wait for ever for a request whose refusal lacks that.
func requestID(line []byte) any {
	id := gjson.GetBytes(line, "id")
	isID := id.Type == gjson.String || id.Type == gjson.Number
	if !isID || !gjson.Valid(id.Raw) || !gjson.GetBytes(line, "method").Exists() {
		return nil
	}
	return json.RawMessage(id.Raw)
}

func (l *lines) refuse(id any, code int64, cause error) {
	message := fmt.Sprintf("line %d of the input: %v", l.number, cause)
	_, _ = l.Write(errorMessage(id, code, message)) // the SDK's next write finds a failure too
}

// Write takes one whole message.
func (l *lines) Write(message []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(message)
}

// Close leaves the streams open, since they are the caller's.
func (l *lines) Close() error { return nil }

// errorMessage returns the line with an error. The id is nil if that belongs to no request.
func errorMessage(id any, code int64, message string) []byte {
	reply := map[string]any{"jsonrpc": "2.0", "id": id, "error": &jsonrpc.Error{Code: code, Message: message}}
	encoded, _ := json.Marshal(reply) // plain values always encode
	return append(encoded, '\n')
}
