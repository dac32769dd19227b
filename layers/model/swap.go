package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Swap replaces the main model of a spec, and of its sub-agents. The choice is
// the name of another model layer, or PROVIDER/NAME; "" changes nothing. A flow
// with no main model stays as it is, and only its sub-agents change.
//
// With PROVIDER/NAME the layer keeps its settings. Any change drops its price,
// its window and what it accepts, and a change of provider also its address,
// key, credential, headers, extra body and fallback.
func Swap(choice string) spec.Option {
	return spec.Edit(func(s *spec.Spec) error {
		if choice == "" {
			return nil
		}
		s.ModelChoice = choice
		if find(s, runner.MainModel) == nil {
			if slices.ContainsFunc(s.Layers, isFlow) {
				return nil
			}
			s.Layers = append(s.Layers, spec.Layer{Type: typeName})
		}
		main := find(s, runner.MainModel)
		main.Deps = maps.Clone(main.Deps)
		if provider, name, ok := strings.Cut(choice, "/"); ok {
			return rename(main, provider, name)
		}
		return replace(s, main, choice)
	})
}

func isFlow(l spec.Layer) bool { return l.Type == drive.TypeName }

func nameOf(l *spec.Layer) string { return cmp.Or(l.Name, runner.MainModel) }

// find returns the model layer with a name, or nil. Of several, it returns the one
// that overrides the others.
func find(s *spec.Spec, name string) (found *spec.Layer) {
	for i := range s.Layers {
		if l := &s.Layers[i]; l.Type == typeName && nameOf(l) == name && (found == nil || l.Overrides(found)) {
			found = l
		}
	}
	return found
}

// rename points the main layer at another model, and removes the keys that
// described the old one.
func rename(main *spec.Layer, provider, name string) error {
	if provider == "" || name == "" {
		return fmt.Errorf("cannot swap in the model %q; write PROVIDER/NAME, such as openai/gpt-6-luna", provider+"/"+name)
	}
	stale := []string{"price", "context_window", "accepts"}
	if main.Get("provider") != provider {
		stale = append(stale, "base_url", "api_key_env", "headers", "extra_body", "script")
		delete(main.Deps, fallbackSlot)
		delete(main.Deps, auth.SlotName)
	} else if main.Get("model") == name {
		return nil
	}
	if err := main.Set("provider", provider); err != nil {
		return err
	}
	if err := main.Set("model", name); err != nil {
		return err
	}
	for _, key := range stale {
		if err := main.Set(key, nil); err != nil {
			return err
		}
	}
	return nil
}

// replace gives the main layer the config of the model layer with a name. A
// sub-agent's spec that has no such layer gets the one that its caller chose.
func replace(s *spec.Spec, main *spec.Layer, name string) error {
	chosen := find(s, name)
	inherited := chosenAbove(s, name)
	switch {
	case chosen != nil:
		main.Config = chosen.Config
		main.Deps = maps.Clone(chosen.Deps)
		// A chain that led back to the old main model would now be a cycle.
		// Counting the steps ends the walk if the spec has a cycle of its own.
		l := main
		for steps := 0; l != nil && steps <= len(s.Layers); steps++ {
			if l.Deps[fallbackSlot] == runner.MainModel {
				l.Deps = maps.Clone(l.Deps)
				delete(l.Deps, fallbackSlot)
			}
			l = find(s, l.Deps[fallbackSlot])
		}
	case inherited != nil && inherited.Deps[auth.SlotName] != "":
		return fmt.Errorf("cannot swap in the model %q, whose credential is a layer of another spec; declare both in this one", name)
	case inherited != nil:
		main.Config = inherited.Config
		main.Deps = nil
	default:
		var names []string
		for i := range s.Layers {
			if s.Layers[i].Type == typeName {
				names = append(names, nameOf(&s.Layers[i]))
			}
		}
		return fmt.Errorf("cannot swap in the model %q, which is neither PROVIDER/NAME, such as openai/gpt-6-luna, nor a model layer%s", name, text.Hint(name, names))
	}
	return nil
}

// chosenAbove returns the layer that a name has come to mean in the nearest spec above
// s, or nil. That is its main model, which is swapped already, unless it has none.
func chosenAbove(s *spec.Spec, name string) *spec.Layer {
	for above := s.Parent(); above != nil; above = above.Parent() {
		chosen := cmp.Or(find(above, runner.MainModel), find(above, name))
		if chosen != nil {
			return chosen
		}
	}
	return nil
}
