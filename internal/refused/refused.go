// Package refused names the messages and files that a provider has refused, and
// gives the notes that stand for them. The adapters put those names into a
// session's adaptations, and compaction keeps what they name out of a summary.
package refused

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
)

// Prefix and a digest make the word of an adaptation that withholds a message or
// a file. Sessions store such words, so neither part ever changes.
const Prefix = "note:"

// What a model reads in place of a message that its provider refused.
const (
	resultNote = "[The call has ended, but its result is not shown because the provider refused it. Calling again will not help.]"
	textNote   = "[This message is not shown because the provider refused it.]"
)

// Digest identifies a message in every process, wherever it stands.
func Digest(m *llm.Message) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%s %q %s", m.Role, m.CallID, m.Text)
	for _, call := range m.Calls {
		fmt.Fprintf(sum, " %q", call.ID)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}

// FileDigest identifies a file by its content.
func FileDigest(data []byte) string { return fmt.Sprintf("%.6x", sha256.Sum256(data)) }

// Note returns the note that stands for m. Calls stay, so that their results
// still belong to something.
func Note(m *llm.Message) *llm.Message {
	note := &llm.Message{Role: m.Role, Kind: m.Kind, CallID: m.CallID, IsError: m.IsError, Text: textNote}
	if m.Role == llm.RoleTool {
		note.Text = resultNote
	}
	for _, call := range m.Calls {
		note.Calls = append(note.Calls, llm.Call{ID: call.ID, Name: call.Name, Args: json.RawMessage("{}")})
	}
	return note
}

// Without returns messages without what the adaptations withhold from any model.
// A message becomes its note, and a file keeps only its name and type. The
// messages that were passed in do not change.
func Without(adaptations []string, messages []*llm.Message) []*llm.Message {
	digests := map[string]bool{}
	for _, key := range adaptations {
		for word := range strings.FieldsSeq(key) {
			if digest, ok := strings.CutPrefix(word, Prefix); ok {
				digests[digest] = true
			}
		}
	}
	if len(digests) == 0 {
		return messages
	}

	shown := make([]*llm.Message, len(messages))
	for i, m := range messages {
		if digests[Digest(m)] {
			shown[i] = Note(m)
			continue
		}
		shown[i] = new(*m)
		shown[i].Attachments = slices.Clone(m.Attachments)
		for j, a := range m.Attachments {
			if digests[FileDigest(a.Data)] {
				shown[i].Attachments[j].Data = nil
			}
		}
	}
	return shown
}
