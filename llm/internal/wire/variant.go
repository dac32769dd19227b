package wire

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/picture"
	"github.com/compose/compose/llm/provider"
)

// A Variant is a client under one set of adaptations. It is immutable, so the
// conversations that have learned nothing share one.
type Variant struct {
	*Client
	// Set holds the adaptations in force, both known and learned.
	Set Set
	// Settings are the client's, without those that the model refuses.
	Settings provider.Settings
	// Origin marks what only this model at this host, in this API, may be sent
	// back.
	Origin string

	api     API
	learned Set              // the part of Set that came from refusals
	notices []llm.Adaptation // the changes to Settings that no refusal has explained
	url     *url.URL
	fixed   []byte               // the opening brace and the keys that never change
	head    atomic.Pointer[head] // the latest, which other conversations are likely to share

	outputLimit int // the model's own cap on output, or 0
	mostImages  int // in one request, or 0
	imageLimits picture.Limits
	hasDigests  bool // Set names single messages or files
}

// API is how an adapter writes requests under one set of adaptations.
type API struct {
	// Name is part of [Variant.Origin].
	Name string
	Path string
	// Beta is added to the header Anthropic-Beta.
	Beta string
	// Fixed has the keys of every request. Those that encode as null are left out.
	Fixed map[string]any
	// MostTools is how many tools the host takes, or 0.
	MostTools int
	Native    Native
	Format    Format
}

// variant returns the client under what it knows and what has been learned.
func (c *Client) variant(learned Set, withTools bool) (*Variant, error) {
	set := Set{}
	c.addKnown(set)
	c.adapter.Adapt(c, set, learned, withTools)
	maps.Copy(set, learned)
	c.applyAccepts(set)
	c.addConflicts(set)

	v := &Variant{Client: c, Set: set, Settings: c.Settings, learned: learned}
	v.outputLimit = set.least(mostOutput)
	v.mostImages = set.least(mostImages)
	v.imageLimits.Side = min(cmp.Or(set.least(mostSide), defaultSide), defaultSide)
	v.imageLimits.Bytes = cmp.Or(set.least(mostBytes), defaultBytes)
	v.hasDigests = set.hasPrefix(asNote) || set.hasPrefix(asText) || set.hasPrefix(noThoughts)
	v.fitSettings()
	v.api = c.adapter.API(v)
	v.Origin = v.api.Name + ":" + c.originSum
	v.url = c.URL(v.api.Path)

	var err error
	v.fixed, err = v.fixedKeys()
	return v, err
}

// Streams reports whether answers are asked for piece by piece.
func (v *Variant) Streams() bool { return !v.NoStream && !v.Set[NoStream] }

func (v *Variant) fitSettings() {
	s := &v.Settings
	leaveOut(v, "temperature", &s.Temperature)
	leaveOut(v, "top_p", &s.TopP)
	leaveOut(v, "top_k", &s.TopK)
	leaveOut(v, "seed", &s.Seed)
	leaveOut(v, "presence_penalty", &s.PresencePenalty)
	leaveOut(v, "frequency_penalty", &s.FrequencyPenalty)
	leaveOut(v, "parallel_tool_calls", &s.ParallelToolCalls)
	if s.Stop != nil && v.Set[Without("stop")] {
		s.Stop = nil
		v.noteLeftOut("stop")
	}

	asked := s.Reasoning
	s.Reasoning = v.Set.Level(asked)
	if s.Reasoning != asked && v.learned.Level(asked) == asked {
		v.notices = append(v.notices, v.notice(noLevel+asked,
			fmt.Sprintf("reasoning is %s, because the model does not take %s", cmp.Or(s.Reasoning, "left out"), asked)))
	}
	if v.outputLimit > 0 && s.MaxTokens > v.outputLimit && v.learned.least(mostOutput) == 0 {
		v.notices = append(v.notices, v.notice(mostOutput,
			fmt.Sprintf("max_tokens is %d, which is the most that the model gives", v.outputLimit)))
	}
}

func leaveOut[T any](v *Variant, name string, setting **T) {
	if *setting != nil && v.Set[Without(name)] {
		*setting = nil
		v.noteLeftOut(name)
	}
}

// noteLeftOut tells of a setting, unless a refusal or the check of the spec has.
func (v *Variant) noteLeftOut(name string) {
	if v.learned[Without(name)] || slices.Contains(v.adapter.Ignores, name) {
		return
	}
	v.notices = append(v.notices, v.notice(Without(name), name+" is left out, because the model would refuse it in this request"))
}

// notice returns the warning of an adaptation that no refusal asked for.
func (v *Variant) notice(subject, message string) llm.Adaptation {
	return llm.Adaptation{Key: v.key(told + subject), Message: message}
}
