package chatapi

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// A message is one entry of a client's conversation.
type message struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"` // a string, a list of parts, or null
}

// A part is one piece of a message's content.
type part struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
	Image   struct {
		URL string `json:"url"`
	} `json:"image_url"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file"`
}

func (m *message) isInstruction() bool { return m.Role == "system" || m.Role == "developer" }

// readPrompt returns the client's last message, instructions aside, and its index.
func readPrompt(messages []message) (prompt *llm.Message, index int, err error) {
	for i, m := range slices.Backward(messages) {
		if m.isInstruction() {
			continue
		}
		if m.Role != "user" {
			return nil, 0, badParam(messageParam(i, "role"), "the last message must be the user's")
		}
		prompt, err = m.read(i)
		return prompt, i, err
	}
	return nil, 0, badParam("messages", "it needs a message of the user")
}

// precedingReply returns the text of the message just before the prompt, if that is the assistant's.
func precedingReply(messages []message) string {
	said := slices.DeleteFunc(slices.Clone(messages), func(m message) bool { return m.isInstruction() })
	index := len(said) - 2
	if index < 0 || said[index].Role != "assistant" {
		return ""
	}
	reply, err := said[index].read(index)
	if err != nil { // a named session takes nothing from it, so it need not be valid
		return ""
	}
	return reply.Text
}

// readHistory returns what the user and the assistant have said. It leaves out instructions,
// which are the spec's to give, and the calls that another model has made in this chat.
func readHistory(messages []message) ([]*llm.Message, error) {
	var history []*llm.Message
	for i, m := range messages {
		if m.isInstruction() || m.Role == "tool" || m.Role == "function" {
			continue
		}
		if m.Role != "user" && m.Role != "assistant" {
			return nil, badParam(messageParam(i, "role"), "%q is not a role", text.Line(m.Role, 80))
		}
		said, err := m.read(i)
		if err != nil {
			return nil, err
		}
		if said.Role == llm.RoleAssistant {
			said.Attachments = nil // providers take files only from the user
		}
		if strings.TrimSpace(said.Text) != "" || len(said.Attachments) > 0 {
			history = append(history, said)
		}
	}
	return history, nil
}

// read returns the text and the files of the message at an index.
func (m *message) read(index int) (*llm.Message, error) {
	said := &llm.Message{Role: llm.Role(m.Role)}
	if len(m.Content) == 0 || json.Unmarshal(m.Content, &said.Text) == nil {
		return said, nil
	}
	var parts []part
	if err := json.Unmarshal(m.Content, &parts); err != nil {
		return nil, badParam(messageParam(index, "content"), `it must be a string, or a list of parts such as {"type": "text", "text": "Hello"}`)
	}

	var texts []string
	for i, p := range parts {
		switch p.Type {
		case "text":
			texts = append(texts, p.Text)
		case "refusal":
			texts = append(texts, p.Refusal)
		default:
			file, err := p.attachment(len(said.Attachments) + 1)
			if err != nil {
				return nil, badParam(messageParam(index, fmt.Sprintf("content[%d]", i)), "%v", err)
			}
			said.Attachments = append(said.Attachments, file)
		}
	}
	said.Text = strings.Join(texts, "\n")
	return said, nil
}

func messageParam(index int, field string) string {
	return fmt.Sprintf("messages[%d].%s", index, field)
}
