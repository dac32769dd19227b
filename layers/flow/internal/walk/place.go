package walk

// A for_each has as many places as its concurrency. An item has a place while any
// call inside it is being made, so an item that only waits for people has none. A
// call needs a place in each loop around it, and takes them from the inside out.

// request takes the places for a call, from that of one item outwards, and then
// releases it. Where a loop has no place, the call waits in that loop's queue.
func (w *walk) request(c *call, from *item) {
	for it := from; it != nil; it = it.outer() {
		if it.calls == 0 && (it.loop.free == 0 || len(it.queued) > 0) {
			it.enqueue(c)
			return
		}
		if it.calls == 0 {
			it.loop.free--
		}
		it.calls++
	}
	w.log.Release(c.released())
}

// outer returns the item that the item's loop is inside of, or nil.
func (it *item) outer() *item { return it.loop.frame.item }

func (it *item) enqueue(c *call) {
	if len(it.queued) == 0 {
		it.loop.queued = append(it.loop.queued, it)
	}
	it.queued = append(it.queued, c)
}

// freePlaces gives back the places of a call that has ended or begun to wait. An
// inner loop goes on before the item around it can lose its own place.
func (w *walk) freePlaces(innermost *item) {
	for it := innermost; it != nil; it = it.outer() {
		it.calls--
		if it.calls == 0 {
			it.loop.free++
			w.passOnPlace(it.loop)
		}
	}
}

// passOnPlace gives a free place to an item that has calls to make, or else to a new one.
func (w *walk) passOnPlace(l *loop) {
	if len(l.queued) == 0 {
		w.resume(l.frame)
		return
	}
	next := l.queued[0]
	l.queued = l.queued[1:]
	calls := next.queued
	next.queued = nil
	for _, c := range calls {
		w.request(c, next)
	}
}
