package chatapi

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/http"
	"testing"

	"github.com/compose/compose/llm"
)

// readChat reads a body as far as its conversation.
func readChat(body []byte) ([]*llm.Message, error) {
	req, err := parseRequest(body)
	if err != nil {
		return nil, err
	}
	if err := req.check(); err != nil {
		return nil, err
	}
	prompt, index, err := readPrompt(req.Messages)
	if err != nil {
		return nil, err
	}
	history, err := readHistory(req.Messages[:index])
	return append(history, prompt), err
}

func FuzzARequestIsAConversationOrABadRequest(f *testing.F) {
	f.Add([]byte(`{"model":"a","n":1,"tool_choice":"auto","messages":[{"role":"system","content":"s"},{"role":"user","content":"u"},
		{"role":"assistant","content":[{"type":"refusal","refusal":"r"}]},{"role":"tool","content":null},{"role":"user","content":"v"}]}`))
	f.Add([]byte(`{"model":"a","messages":[{"role":"user","content":[{"type":"text","text":"t"},
		{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0K"}},{"type":"file","file":{"filename":"a.txt","file_data":"YQ=="}}]}]}`))
	f.Add([]byte(`{"model":"a","function_call":{"name":"f"},"metadata":{"a":[1]},"response_format":{"type":"json_object"},"stream":1}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		messages, err := readChat(body)
		if err != nil {
			if refusal, ok := errors.AsType[*apiError](err); !ok || refusal.Status != http.StatusBadRequest {
				t.Errorf("the error is no 400: %v", err)
			}
			return
		}
		for _, m := range messages {
			if m.Role != llm.RoleUser && (m.Role != llm.RoleAssistant || len(m.Attachments) > 0) {
				t.Errorf("a client has given the message %+v", m)
			}
			for _, file := range m.Attachments {
				_, data, err := parseDataURL("data:;base64," + base64.StdEncoding.EncodeToString(file.Data))
				if file.Name == "" || file.MediaType == "" || err != nil || !bytes.Equal(data, file.Data) {
					t.Errorf("the file %+v is sent again as %q, %v", file, data, err)
				}
			}
		}
	})
}
