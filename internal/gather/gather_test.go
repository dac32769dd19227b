package gather

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A heldQueue records its groups, and holds each until the test lets it go.
type heldQueue struct {
	Queue[int]
	recording sync.Mutex
	groups    [][]int
	release   chan struct{}
	callers   sync.WaitGroup
}

func newHeldQueue(most int) *heldQueue {
	q := &heldQueue{release: make(chan struct{})}
	q.Max = most
	q.Send = func(_ context.Context, group []int) {
		q.recording.Lock()
		q.groups = append(q.groups, group)
		q.recording.Unlock()
		<-q.release
	}
	return q
}

// call starts a caller, and returns where its error will be once it waits.
func (q *heldQueue) call(ctx context.Context, item int) *error {
	err := new(error)
	q.callers.Go(func() { *err = q.Do(ctx, item) })
	synctest.Wait()
	return err
}

func (q *heldQueue) expect(t *testing.T, want [][]int) {
	t.Helper()
	close(q.release)
	q.callers.Wait()
	if diff := cmp.Diff(want, q.groups); diff != "" {
		t.Error(diff)
	}
}

func TestThoseWhoComeDuringATripGoTogetherInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newHeldQueue(3)
		for item := range 6 {
			q.call(t.Context(), item)
		}
		q.expect(t, [][]int{{0}, {1, 2, 3}, {4, 5}})
	})
}

func TestACallerCanGiveUpOnlyUntilItsItemIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		q := newHeldQueue(3)
		q.call(t.Context(), 0)
		q.call(t.Context(), 1)
		taken := q.call(ctx, 2)
		q.release <- struct{}{}
		synctest.Wait()
		waiting := q.call(ctx, 3)
		q.call(t.Context(), 4)

		cancel()
		synctest.Wait()
		q.expect(t, [][]int{{0}, {1, 2}, {4}})
		if *taken != nil || !errors.Is(*waiting, context.Canceled) {
			t.Errorf("the taken item got %v, and the waiting one %v", *taken, *waiting)
		}
	})
}

func TestAnItemWaitsNoLongerThanMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newHeldQueue(3)
		q.MaxWait = time.Second
		q.call(t.Context(), 0)
		early := q.call(t.Context(), 1)
		time.Sleep(2 * time.Second)
		q.call(t.Context(), 2)

		q.expect(t, [][]int{{0}, {2}})
		if !errors.Is(*early, context.DeadlineExceeded) {
			t.Errorf("got %v", *early)
		}
	})
}

func TestEnoughItemsStartASecondTripAndNoThird(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newHeldQueue(9)
		q.Overlap = 2
		for item := range 6 {
			q.call(t.Context(), item)
		}
		q.release <- struct{}{}
		synctest.Wait()
		q.expect(t, [][]int{{0}, {2, 1}, {3, 4, 5}})
	})
}
