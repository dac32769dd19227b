package snapshot

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// MaxSize is the size in bytes of the largest snapshot that can be read or written.
const MaxSize = 512 << 20

// ErrTooLarge is wrapped by the error of [Snapshot.Marshal] for a snapshot past [MaxSize].
var ErrTooLarge = fmt.Errorf("the snapshot is larger than %d MiB", MaxSize>>20)

// maxAgentDepth allows for five sub-agents, and a generation in the last.
const maxAgentDepth = 6

// Marshal returns s as one line of JSON. It refuses a snapshot that would be too
// large for [Parse] to read back.
func (s *Snapshot) Marshal() ([]byte, error) { return s.marshal(MaxSize) }

func (s *Snapshot) marshal(limit int) ([]byte, error) {
	if s == nil {
		return []byte("null\n"), nil
	}
	if s.leastSize() > int64(limit) {
		return nil, tooLarge()
	}
	var deposit blobs.Deposit
	light := *s
	light.Deferred = s.Waiting()
	light.Messages = depositAttachments(&deposit, s.Messages)
	data, err := schema.Encode(&light)
	if err != nil {
		return nil, err
	}
	// The encoder copies raw JSON, such as a layer's state, without checking its bytes.
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	data = deposit.Expand(append(data, '\n'))
	if len(data) > limit {
		return nil, tooLarge()
	}
	return data, nil
}

// depositAttachments returns a copy of messages whose attachments the deposit holds.
func depositAttachments(deposit *blobs.Deposit, messages []*llm.Message) []*llm.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if m == nil || len(m.Attachments) == 0 {
			continue
		}
		light := *m
		light.Attachments = slices.Clone(m.Attachments)
		for j, a := range m.Attachments {
			light.Attachments[j].Data = deposit.Hold(a.Data)
		}
		messages[i] = &light
	}
	return messages
}

func tooLarge() error {
	return fmt.Errorf("%w and could not be read back; keep this session in a store, or start a new one with fewer or smaller attachments", ErrTooLarge)
}

// leastSize returns a lower bound on the size of the JSON, so that most
// snapshots that are too large are refused without being encoded.
func (s *Snapshot) leastSize() int64 {
	var size int64
	for _, m := range s.Messages {
		if m == nil {
			continue
		}
		size += int64(len(m.Text))
		for _, a := range m.Attachments {
			size += int64(base64.StdEncoding.EncodedLen(len(a.Data)))
		}
	}
	return size
}

// Parse reads a snapshot and checks that it is whole.
func Parse(data []byte) (*Snapshot, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	return blobs.Decode(data, parse)
}

func parse(data []byte) (*Snapshot, error) {
	source, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the snapshot %w", err)
	}
	if version := gjson.Get(source, "version").Int(); version > version2 { // its shape may be anything
		return nil, (&Snapshot{Version: int(version)}).Validate()
	}
	s := new(Snapshot)
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	switch err := decoder.Decode(s); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the snapshot is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the snapshot is cut short")
	case err != nil:
		return nil, fmt.Errorf("this is not a snapshot: %w", err)
	case strings.TrimSpace(source[decoder.InputOffset():]) != "":
		return nil, errors.New("this is not a snapshot: more follows its JSON")
	}
	if err := s.Validate(); err != nil {
		return s, err
	}
	s.Deferred = s.Waiting()
	return s, nil
}

// Validate checks that s is a state that a session can be in.
func (s *Snapshot) Validate() error {
	switch {
	case s.Version > version2:
		return fmt.Errorf("the snapshot has version %d and this program knows %d; upgrade it", s.Version, version2)
	case s.Version < 1 || s.Session == "":
		return errors.New(`this is not a snapshot: it has no "version" or no "session"`)
	case !slices.Contains([]Status{New, Succeeded, Suspended, Failed, Cancelled}, s.Status):
		return fmt.Errorf("the snapshot has the unknown status %q", s.Status)
	case s.Revision < 0:
		return errors.New("the snapshot has a negative revision")
	case costOutOfRange(s.Usage):
		return errors.New("the snapshot's cost is out of range")
	}
	for _, cut := range s.Cut {
		if _, err := hex.DecodeString(cut.Key); err != nil || len(cut.Key) > 64 { // it goes into a header or a variable
			return errors.New("the snapshot is damaged: the key of a cut call is not one that a run makes")
		}
	}
	for _, allowed := range s.AllowancesUsed {
		if !allowed.isPossible() {
			return errors.New("the snapshot is damaged: a count of allowed calls is negative or out of range")
		}
	}
	open := map[string]bool{}
	if err := s.validate(open, 0); err != nil {
		return fmt.Errorf("the snapshot is damaged: %w", err)
	}
	if err := s.validateBackground(); err != nil {
		return err
	}
	return s.validateWaiting(open)
}

// validateWaiting is given the ids of the open calls.
func (s *Snapshot) validateWaiting(open map[string]bool) error {
	waiting := s.Waiting()
	switch {
	case len(waiting) > 0 && (s.Status == New || s.Status == Succeeded):
		return fmt.Errorf("the snapshot's status is %s, but calls wait in it", s.Status)
	case s.Flow != nil && (s.Status == New || s.Status == Succeeded):
		return fmt.Errorf("the snapshot's status is %s, but its flow is unfinished", s.Status)
	case s.Status == Suspended && len(waiting) == 0:
		return errors.New("the snapshot is suspended, but no call waits in it")
	}
	for _, call := range waiting {
		if !open[call.ID] {
			return fmt.Errorf("the snapshot is damaged: the deferred call %q is listed twice, or is not among the last message's calls", call.ID)
		}
		if err := call.validate(); err != nil || call.Background {
			return fmt.Errorf("the snapshot is damaged: the deferred call %q %w", call.ID, cmp.Or(err, errors.New("belongs in the background")))
		}
		delete(open, call.ID)
	}
	return nil
}

func (s *Snapshot) validateBackground() error {
	if len(s.BackgroundCalls) == 0 {
		return nil
	}
	// A call that has just left its batch is still among the last message's, with a result.
	seen := map[string]bool{}
	for _, call := range s.Waiting() {
		seen[call.ID] = true
	}
	for id := range s.Agents {
		seen[id] = true
	}
	for _, call := range s.BackgroundCalls {
		err := call.validate()
		if call.ID == "" || seen[call.ID] { // one approval would run both
			err = errors.New("has no id of its own")
		}
		if !call.Background || len(call.Path) > 0 || call.Step != "" {
			err = errors.New("is not one of the conversation's own")
		}
		if err != nil {
			return fmt.Errorf("the snapshot is damaged: the background call %q %w", call.ID, err)
		}
		seen[call.ID] = true
	}
	return nil
}

// costOutOfRange reports whether a cost would make every sum with it huge.
func costOutOfRange(u llm.Usage) bool {
	return u.Cost != nil && (u.Cost.Exponent() > 100 || u.Cost.Exponent() < -100)
}

func isObject(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '{' }

// validate adds the ids of the last message's calls to open.
func (c *Conversation) validate(open map[string]bool, depth int) error {
	if c == nil || depth > maxAgentDepth || c.Turns < 0 || c.Calls < 0 {
		return errors.New("a conversation is missing, nested too deeply or has a negative count")
	}
	if costOutOfRange(c.Spent.Run) || costOutOfRange(c.Spent.Prompt) {
		return errors.New("the cost that a conversation has spent is out of range")
	}
	for i, m := range slices.Concat(c.Messages, c.Results, c.Queued) {
		if err := validateMessage(m); err != nil {
			return fmt.Errorf("message %d %w", i+1, err)
		}
	}
	if slices.ContainsFunc(c.Queued, func(m *llm.Message) bool { return m.Role != llm.RoleUser }) {
		return errors.New("a queued message is not the user's")
	}
	names := map[string]bool{}
	for _, l := range c.Layers {
		if names[l.Name] || l.StateVersion < 0 || l.Lifecycle != LayerSuspended && l.Lifecycle != LayerClosed {
			return fmt.Errorf("the layer %q is listed twice or has an impossible lifecycle_state or state_version", l.Name)
		}
		names[l.Name] = true
	}
	if c.Flow != nil {
		return c.Flow.validate(open, depth)
	}
	if len(c.Messages) == 0 {
		return nil
	}
	for _, call := range c.Messages[len(c.Messages)-1].Calls {
		if open[call.ID] { // one approval would run both
			return fmt.Errorf("two open calls have the id %q", call.ID)
		}
		open[call.ID] = true
		if agent, ok := c.Agents[call.ID]; ok {
			if err := agent.validate(open, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func validateMessage(m *llm.Message) error {
	if m == nil || !slices.Contains([]llm.Role{llm.RoleUser, llm.RoleAssistant, llm.RoleTool}, m.Role) {
		return errors.New("has no role, or one other than user, assistant or tool")
	}
	for _, call := range m.Calls {
		if m.Role != llm.RoleAssistant || call.ID == "" || !isObject(call.Args) {
			return errors.New("has a call that is not an assistant's, or lacks an id or an object of arguments")
		}
	}
	return nil
}
