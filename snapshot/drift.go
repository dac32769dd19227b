package snapshot

import "fmt"

// Drift compares the layers that a snapshot saved with those of today's spec.
// A session can go on over the changes. Over the losses it would drop state.
func Drift(saved, today []Layer) (changes, losses []string) {
	if len(saved) == 0 {
		return nil, nil
	}
	position := make(map[string]int, len(today))
	for i, l := range today {
		position[l.Name] = i
	}
	previous, reordered := -1, false
	for _, old := range saved {
		i, kept := position[old.Name]
		delete(position, old.Name)
		var gone string
		switch {
		case !kept:
			gone = fmt.Sprintf("the layer %q was removed", old.Name)
		case today[i].Type != old.Type:
			gone = fmt.Sprintf("the layer %q had the type %s and now has %s", old.Name, old.Type, today[i].Type)
		case today[i].Digest != old.Digest:
			changes = append(changes, fmt.Sprintf("the layer %q changed", old.Name))
		}
		if gone != "" && old.HoldsState() {
			losses = append(losses, gone+", and it holds state")
		} else if gone != "" {
			changes = append(changes, gone)
		}
		if kept {
			previous, reordered = i, reordered || i < previous
		}
	}
	for _, l := range today {
		if _, added := position[l.Name]; added {
			changes = append(changes, fmt.Sprintf("the layer %q is new", l.Name))
		}
	}
	if reordered {
		changes = append(changes, "the layers are in another order")
	}
	return changes, losses
}
