package spectest

import (
	"slices"
	"sync"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// liveAnswers are the answers of one session under a [Shield]. Each is used once, so a model
// that keeps asking comes to an end. The methods are safe for concurrent use.
type liveAnswers struct {
	mu      sync.Mutex
	unused  []Answer
	waiting map[string]runner.DeferredCall // by id, those that this process has not answered
}

func newLiveAnswers(all []Answer) *liveAnswers {
	return &liveAnswers{unused: slices.Clone(all), waiting: map[string]runner.DeferredCall{}}
}

// isCut reports whether a call waits because a crash has left its outcome unknown.
func isCut(call runner.DeferredCall) bool { return call.Kind == snapshot.KindUncertain }

// give answers the calls that an answer fits. One that was cut gets none, or a real tool could run twice.
func (l *liveAnswers) give(waiting []runner.DeferredCall) runner.Answers {
	l.mu.Lock()
	defer l.mu.Unlock()
	var given runner.Answers
	given, l.unused = answer(slices.DeleteFunc(slices.Clone(waiting), isCut), l.unused)
	for _, id := range given.IDs() {
		delete(l.waiting, id)
	}
	return given
}

// follow uses up the answers that an earlier process has given.
func (l *liveAnswers) follow(e runner.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch data := e.Data.(type) {
	case *runner.ToolDeferred:
		l.waiting[data.ID] = data.DeferredCall
	case *runner.ToolAnswered:
		if call, ok := l.waiting[data.ID]; ok && !isCut(call) {
			_, l.unused = answer([]runner.DeferredCall{call}, l.unused)
		}
		delete(l.waiting, data.ID)
	}
}
