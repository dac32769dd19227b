package walk

// branches runs the steps of a parallel side by side. It ends once all have.
type branches struct{ frames []*frame }

func (b *branches) advance(w *walk, f *frame) (result, bool) {
	if b.frames == nil {
		for _, step := range f.step.Steps {
			branch := f.child(step)
			b.frames = append(b.frames, branch)
			w.advance(branch)
		}
	}
	for _, branch := range b.frames {
		if !branch.ended {
			return result{}, false
		}
	}

	var joined result
	values := make(map[string]any, len(b.frames))
	for _, branch := range b.frames {
		joined.join(branch.result)
		values[branch.step.ID] = branch.result.value
	}
	return joined.with(values), true
}

// join takes in how one of several branches or items has ended. The first failure counts.
func (r *result) join(part result) {
	if r.failure == nil {
		r.failure = part.failure
	}
	r.stopped = r.stopped || part.stopped
}

// with gives a joined result its value, unless a part has failed or was stopped.
func (r result) with(value any) result {
	if r.failure != nil {
		return result{failure: r.failure}
	}
	if r.stopped {
		return r
	}
	return result{value: value}
}
