package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// MaxSize is the size in bytes of the largest snapshot that can be read.
const MaxSize = 512 << 20

const maxAgentDepth = 5

// Marshal returns s as one line of JSON.
func (s *Snapshot) Marshal() ([]byte, error) {
	data, err := schema.Encode(s)
	return append(data, '\n'), err
}

// Parse reads a snapshot and checks that it is whole.
func Parse(data []byte) (*Snapshot, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the snapshot is larger than %d MiB", MaxSize>>20)
	}
	source, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the snapshot %w", err)
	}
	if version := gjson.Get(source, "version").Int(); version > Version { // its shape may be anything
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
	return s, s.Validate()
}

// Validate checks that s is a state that a session can be in.
func (s *Snapshot) Validate() error {
	switch {
	case s.Version > Version:
		return fmt.Errorf("the snapshot has version %d and this program knows %d; upgrade it", s.Version, Version)
	case s.Version < 1 || s.Session == "":
		return errors.New(`this is not a snapshot: it has no "version" or no "session"`)
	case !slices.Contains([]Status{New, Succeeded, Suspended, Failed, Cancelled}, s.Status):
		return fmt.Errorf("the snapshot has the unknown status %q", s.Status)
	case s.Revision < 0:
		return errors.New("the snapshot has a negative revision")
	case s.Usage.Cost != nil && (s.Usage.Cost.Exponent() > 100 || s.Usage.Cost.Exponent() < -100):
		return errors.New("the snapshot's cost is out of range")
	case len(s.Deferred) > 0 && (s.Status == New || s.Status == Succeeded):
		return fmt.Errorf("the snapshot's status is %s, but calls wait in it", s.Status)
	case s.Status == Suspended && len(s.Deferred) == 0:
		return errors.New("the snapshot is suspended, but no call waits in it")
	}
	open := map[string]bool{}
	if err := s.validate(open, 0); err != nil {
		return fmt.Errorf("the snapshot is damaged: %w", err)
	}
	for _, call := range s.Deferred {
		if !open[call.ID] {
			return fmt.Errorf("the snapshot is damaged: the deferred call %q is listed twice, or is not among the last message's calls", call.ID)
		}
		if !slices.Contains([]Kind{KindResult, KindApproval, KindUncertain}, call.Kind) || !isObject(call.Args) {
			return fmt.Errorf("the snapshot is damaged: the deferred call %q has an unknown kind or no object of arguments", call.ID)
		}
		delete(open, call.ID)
	}
	return nil
}

func isObject(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '{' }

// validate adds the ids of the last message's calls to open.
func (c *Conversation) validate(open map[string]bool, depth int) error {
	if c == nil || depth > maxAgentDepth || c.Turns < 0 || c.Calls < 0 {
		return errors.New("a conversation is missing, nested too deeply or has a negative count")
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
